//! `rperf top -a` beside `perf top -g`, each on a terminal, while every CPU compiles.

use std::fs::{self, File};
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::pty::{Winsize, openpty};

use super::measure::{children_cpu_seconds, field};
use super::programs::COMPILE;
use super::shell::Bench;
use super::table::{Target, print_heading, print_row, verdict};
use crate::shell::Background;

const RPERF: &str = "\"$RPERF\" top -a";
const PERF: &str = "perf top -g";
const PERF_AT_THAT_RATE: &str = "perf top -g -e cpu-clock -F 999";

const MOST_ROUNDS: u32 = 3;
const SHORT_RUN: u64 = 30;
const LONG_RUN: u64 = 600;

/// Memory is flat if the peak of the last two minutes is within this factor of that of the first two.
const FLAT: f64 = 1.1;

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let _load = keep_busy(bench)?;
    let round = |_| {
        let cost = |tool: &str| watch(bench, tool, SHORT_RUN).map(|(seconds, _)| seconds);
        Ok([cost(RPERF)?, cost(PERF)?, cost(PERF_AT_THAT_RATE)?])
    };
    let rounds: Vec<[f64; 3]> = (0..rounds.min(MOST_ROUNDS)).map(round).collect::<Result<_>>()?;
    for (index, peer, target) in
        [(1, PERF, Target::RatioAtMost(0.5)), (2, PERF_AT_THAT_RATE, Target::None)]
    {
        println!("\n`top -a` for {SHORT_RUN} s, beside `{peer}`:\n");
        print_heading("perf");
        let pairs: Vec<[f64; 2]> = rounds.iter().map(|it| [it[0] * 1e3, it[index] * 1e3]).collect();
        print_row("CPU time", " ms", &pairs, &target);
    }

    let (_, sizes) = watch(bench, RPERF, LONG_RUN)?;
    let peaks = sizes.chunks(120).map(|part| part.iter().copied().fold(0.0, f64::max));
    let peaks: Vec<f64> = peaks.collect();
    let shown: Vec<String> = peaks.iter().map(|bytes| format!("{:.0}", bytes / 1e6)).collect();
    let is_flat = verdict(peaks[peaks.len() - 1] <= peaks[0] * FLAT);
    println!("\nPeak resident MB in each two minutes: {}; flat: {is_flat}", shown.join(", "));
    Ok(())
}

/// Starts a compile on each CPU, over and over.
pub fn keep_busy(bench: &Bench) -> Result<Vec<Background>> {
    let line = format!("while TMPDIR=. {} -o /dev/null; do :; done", COMPILE.line);
    let cpus = thread::available_parallelism()?.get();
    (0..cpus).map(|_| Background::start(&mut bench.command(&line))).collect()
}

/// Gives the tool's CPU seconds, and its resident bytes at each second.
fn watch(bench: &Bench, tool: &str, seconds: u64) -> Result<(f64, Vec<f64>)> {
    let pair = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
    let cpu_before = children_cpu_seconds()?;
    let mut child = (bench.command(&format!("exec setsid -c {tool}")).env("TERM", "xterm"))
        .stdin(pair.slave.try_clone()?)
        .stdout(pair.slave.try_clone()?)
        .stderr(pair.slave)
        .spawn()?;
    let mut keys = File::from(pair.master);
    let mut screen = keys.try_clone()?;
    thread::spawn(move || io::copy(&mut screen, &mut io::sink()));
    let sizes = (0..seconds).map(|_| {
        thread::sleep(Duration::from_secs(1));
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        Ok(field(&status, "VmRSS:").with_context(|| format!("{tool} ended early"))? as f64 * 1024.0)
    });
    let sizes = sizes.collect::<Result<_>>()?;
    keys.write_all(b"q")?;
    ensure!(child.wait()?.success(), "{tool} failed");
    Ok((children_cpu_seconds()? - cpu_before, sizes))
}
