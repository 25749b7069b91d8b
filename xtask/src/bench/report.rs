//! `rperf report` beside `perf report --no-inline`, on the recordings of a compile.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::measure::{Cost, measure};
use super::programs::COMPILE;
use super::stacks::{Bench, PERF_RECORD};
use super::table::{Target, print_heading, print_row};

pub fn run(rperf: &Path, folder: &Path, rounds: u32) -> Result<()> {
    let bench = Bench { rperf, folder };
    for tool in ["\"$RPERF\" record --", PERF_RECORD] {
        bench.shell(&format!("{tool} {}", COMPILE.line))?;
    }
    let report = |tool: &Path, flags: &str| {
        let mut command = Command::new(tool);
        command.env("HOME", folder).env_remove("DEBUGINFOD_URLS").current_dir(folder);
        measure(command.args(["report", "--stdio"]).args(flags.split(' ')))
    };
    let round = || {
        Ok([
            report(rperf, "-i rperf.data")?,
            report(rperf, "-g -i rperf.data")?,
            report(rperf, "-g -i perf.data")?,
            report(Path::new("perf"), "--no-inline -i perf.data")?,
        ])
    };
    let rounds: Vec<[Cost; 4]> = (0..rounds).map(|_| round()).collect::<Result<_>>()?;
    // perf prints each row's tree by default, and rperf only with `-g`.
    let parts = [
        ("`report` on its own recording", Target::RatioAtMost(0.1), Target::RatioAtMost(0.25)),
        ("`report -g` on its own recording", Target::None, Target::None),
        ("`report -g` on perf's recording", Target::RatioAtMost(1.0), Target::None),
    ];
    for (index, (input, time, memory)) in parts.into_iter().enumerate() {
        let figure = |of: fn(&Cost) -> f64| -> Vec<[f64; 2]> {
            rounds.iter().map(|costs| [of(&costs[index]), of(&costs[3])]).collect()
        };
        println!("\n{input}:\n");
        print_heading("perf");
        print_row("Wall time", " ms", &figure(|it| it.wall_seconds * 1e3), &time);
        print_row("Peak memory", " MB", &figure(|it| it.bytes as f64 / 1e6), &memory);
    }
    Ok(())
}
