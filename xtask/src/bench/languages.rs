//! What a language's frames cost.

use anyhow::{Context, Result};

use super::sample::HIGH_RATE;
use super::shell::{Bench, figure_before, in_turn};
use super::table::{Target, print_heading, print_row};
use crate::install;

const PYTHON: &str = "/usr/bin/python3";
const SCRIPT: &str = "$WORKLOADS/../../xtask/workloads/frames.py";

/// py-spy keeps up with no higher rate.
const PEERS_RATE: u32 = 250;

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let peer = install::peer("py-spy")?.context("install py-spy, or micromamba to get it")?;
    let in_program = |workload: &str| {
        let told = bench.shell(&format!("\"$RPERF\" record -v {workload}"))?.stderr;
        figure_before(&String::from_utf8_lossy(&told), " ns a sample")
    };
    let newest = install::new_python()?.context("install Python 3.15, or micromamba to get it")?;
    println!("\nPython, 30 frames deep:\n");
    print_heading("peer");
    for (version, python) in
        [("3.15", newest.display().to_string()), ("Debian's", PYTHON.to_owned())]
    {
        let workloads = [format!("{python} {SCRIPT} 30 2"), "./deep 30 2".to_owned()];
        let round = |round| in_turn(round, |side| in_program(&workloads[side]));
        let times: Vec<[f64; 2]> = (0..rounds).map(round).collect::<Result<_>>()?;
        let figure = format!("in the program, on {version}; 30 native frames");
        print_row(&figure, " ns", &times, &Target::RatioAtMost(2.0));
    }

    // rperf's share at that rate would drown in the noise, so it is measured at a higher one.
    let tools = [
        (format!("\"$RPERF\" record -F {HIGH_RATE}"), f64::from(PEERS_RATE) / HIGH_RATE),
        (format!("{} record --native -r {PEERS_RATE} -f raw -o spied --", peer.display()), 1.0),
    ];
    let slowdown = |side: usize| {
        let (tool, scale) = &tools[side];
        let alone = bench.number(&format!("{PYTHON} {SCRIPT} 30 0.5"))?;
        // py-spy may fail once its target has gone.
        Ok((bench.number(&format!("{tool} {PYTHON} {SCRIPT} 30 1; true"))? - alone) * scale)
    };
    let lost: Vec<[f64; 2]> =
        (0..rounds).map(|round| in_turn(round, slowdown)).collect::<Result<_>>()?;
    let figure = format!("slowdown at {PEERS_RATE} Hz; `py-spy record --native`");
    print_row(&figure, "%", &lost, &Target::RatioAtMost(0.2));
    Ok(())
}
