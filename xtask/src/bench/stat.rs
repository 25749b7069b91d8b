//! `rperf stat` and `rperf list` beside `perf`'s.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Result;

use super::table::{Series, Target, print_heading, print_row};
use crate::shell;

/// These are short, so a round is the median of this many runs.
const RUNS: usize = 15;

pub fn run(rperf: &Path, rounds: u32) -> Result<()> {
    let alone =
        (0..RUNS).map(|_| milliseconds(Path::new("true"), "")).collect::<Result<Series>>()?;
    println!("\nWall time, where `true` alone takes {}:\n", alone.show(" ms", 1));
    print_heading("perf");
    for (args, target) in [("stat true", 1.0 / 3.0), ("list", 1.0)] {
        let round = |_| {
            let pair = |_| Ok([milliseconds(rperf, args)?, milliseconds(Path::new("perf"), args)?]);
            let pairs: Vec<[f64; 2]> = (0..RUNS).map(pair).collect::<Result<_>>()?;
            Ok([0, 1].map(|tool| pairs.iter().map(|pair| pair[tool]).collect::<Series>().median()))
        };
        let rounds: Vec<[f64; 2]> = (0..rounds).map(round).collect::<Result<_>>()?;
        print_row(&format!("`{args}`"), " ms", &rounds, &Target::RatioAtMost(target));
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
