//! What Python's frames cost.

use anyhow::{Context, Result};

use super::sample::HIGH_RATE;
use super::shell::{Bench, figure_before, in_turn};
use super::table::{Target, print_heading, print_row};
use crate::install;

const PYTHON: &str = "/usr/bin/python3";
const SCRIPT: &str = "$WORKLOADS/../../xtask/workloads/frames.py";

/// py-spy keeps up with no higher rate.
const PEERS_RATE: u32 = 250;

/// Sets a workload of 30 functions beside one of 30 native frames.
pub fn print_program_time(
    bench: &Bench,
    rounds: u32,
    figure: &str,
    workload: &str,
    most: f64,
) -> Result<()> {
    let in_program = |side: usize| {
        let workload = [workload, "./deep 30 2"][side];
        let told = bench.shell(&format!("\"$RPERF\" record -v {workload}"))?.stderr;
        figure_before(&String::from_utf8_lossy(&told), " ns a sample")
    };
    let times: Vec<[f64; 2]> =
        (0..rounds).map(|round| in_turn(round, in_program)).collect::<Result<_>>()?;
    print_row(figure, " ns", &times, &Target::RatioAtMost(most));
    Ok(())
}

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let peer = install::peer("py-spy")?.context("install py-spy, or micromamba to get it")?;
    let newest = install::new_python()?.context("install Python 3.15, or micromamba to get it")?;
    println!("\nA workload 30 Python functions deep:\n");
    print_heading("peer");
    for (version, python) in [("3.15", newest.display().to_string()), ("3.11", PYTHON.to_owned())] {
        let figure = format!("in the program, on {version}; 30 native frames");
        print_program_time(bench, rounds, &figure, &format!("{python} {SCRIPT} 30 2"), 2.0)?;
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
