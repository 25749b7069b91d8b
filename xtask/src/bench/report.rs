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
    // perf prints each row's tree by default, so both do.
    let round = || {
        Ok([
            report(rperf, "-g --children -i rperf.data")?,
            report(rperf, "-g --children -i perf.data")?,
            report(Path::new("perf"), "--no-inline -i perf.data")?,
        ])
    };
    let rounds: Vec<[Cost; 3]> = (0..rounds).map(|_| round()).collect::<Result<_>>()?;
    let parts = [
        ("its own recording", Target::RatioAtMost(0.1), Target::RatioAtMost(0.25)),
        ("perf's recording", Target::RatioAtMost(1.0), Target::None),
    ];
    for (index, (input, time, memory)) in parts.into_iter().enumerate() {
        let figure = |of: fn(&Cost) -> f64| -> Vec<[f64; 2]> {
            rounds.iter().map(|costs| [of(&costs[index]), of(&costs[2])]).collect()
        };
        println!("\nA report of the compile, where rperf reads {input}:\n");
        print_heading("perf");
        print_row("Wall time", " ms", &figure(|it| it.wall_seconds * 1e3), &time);
        print_row("Peak memory", " MB", &figure(|it| it.bytes as f64 / 1e6), &memory);
    }
    Ok(())
}
