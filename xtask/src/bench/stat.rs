//! `rperf stat` and `rperf list` beside `perf`'s.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Result;

use super::shell::Bench;
use super::table::{Series, Target, print_heading, print_row};
use crate::shell;

/// These are short, so a round is the median of this many runs.
const RUNS: usize = 15;

pub fn run(&Bench { rperf, .. }: &Bench, rounds: u32) -> Result<()> {
    println!("\nWall time, beyond that of `true`:\n");
    print_heading("perf");
    for (args, target) in [("stat true", Target::None), ("list", Target::RatioAtMost(1.0))] {
        let programs = [(rperf, args), (Path::new("perf"), args), (Path::new("true"), "")];
        let round = |_| {
            let turn =
                |_| programs.iter().map(|(program, args)| milliseconds(program, args)).collect();
            let turns: Vec<Vec<f64>> = (0..RUNS).map(turn).collect::<Result<_>>()?;
            Ok([0, 1]
                .map(|tool| turns.iter().map(|it| it[tool] - it[2]).collect::<Series>().median()))
        };
        let rounds: Vec<[f64; 2]> = (0..rounds).map(round).collect::<Result<_>>()?;
        print_row(&format!("`{args}`"), " ms", &rounds, &target);
    }
    Ok(())
}

fn milliseconds(program: &Path, args: &str) -> Result<f64> {
    let mut command = Command::new(program);
    command.args(args.split_whitespace()).stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    shell::run(&mut command)?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}
