//! What `rperf hist runq` adds to a context switch, beside `runqlat` and a bpftrace script.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::shell::Bench;
use super::table::{Series, Target, print_heading, print_row};
use crate::install::Package;
use crate::shell;

pub const BPFTRACE: Package = Package { name: "bpftrace", check: "bpftrace --version" };

/// A turn is two switches. A machine's speed drifts from second to second, so each round has several
/// tries, and each of those compares the quickest of a few short runs with the same just before.
const TURNS: u32 = 2000;
const RUNS: u32 = 6;
const TRIES: u32 = 6;

const SCRIPT: &str = "
    BEGIN { printf(\"attached\\n\"); }
    tracepoint:sched:sched_wakeup, tracepoint:sched:sched_wakeup_new { @since[args->pid] = nsecs; }
    tracepoint:sched:sched_switch {
        if ((args->prev_state & 0xff) == 0 && args->prev_pid) { @since[args->prev_pid] = nsecs; }
        $since = @since[args->next_pid];
        if ($since) { @waits = hist(nsecs - $since); delete(@since[args->next_pid]); }
    }
    END { clear(@since); }";

pub fn run(&Bench { rperf, folder }: &Bench, rounds: u32) -> Result<()> {
    // Each with what it prints once it has attached.
    let tools = [
        ("exec \"$RPERF\" hist runq -v 2>&1", "rperf: tracing"),
        ("PATH=$PATH:/usr/sbin exec stdbuf -oL runqlat", "Tracing"),
        ("exec bpftrace -B line -e \"$SCRIPT\"", "attached"),
    ];
    let (mut alone, mut added) = (Vec::new(), Vec::new());
    for round in 0..(rounds * TRIES) as usize {
        let mut times = [0.0; 3];
        for index in (0..tools.len()).map(|turn| (round + turn) % tools.len()) {
            let ((line, greeting), base) = (tools[index], per_switch(folder)?);
            alone.push(base);
            let mut tool = Command::new("sh");
            tool.args(["-c", line])
                .env("RPERF", rperf)
                .env("SCRIPT", SCRIPT)
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let mut tool = tool.spawn()?;
            let mut lines = BufReader::new(tool.stdout.take().context("it has no output")?).lines();
            let is_attached = lines.any(|said| said.is_ok_and(|said| said.starts_with(greeting)));
            let time = per_switch(folder);
            kill(Pid::from_raw(tool.id().cast_signed()), Signal::SIGINT)?;
            lines.for_each(drop);
            anyhow::ensure!(tool.wait()?.success() && is_attached, "`{line}` failed");
            times[index] = time? - base;
        }
        added.push(times);
    }
    println!("\nA context switch, alone {}:", Series::from_iter(alone).show(" ns", 0));
    println!();
    print_heading("peer");
    for (index, peer, target) in
        [(1, "runqlat", Target::RatioAtMost(0.8)), (2, "bpftrace", Target::None)]
    {
        let pairs: Vec<[f64; 2]> = added.iter().map(|times| [times[0], times[index]]).collect();
        print_row(&format!("time added; {peer}"), " ns", &pairs, &target);
    }
    Ok(())
}

/// In nanoseconds, with both processes on one CPU.
fn per_switch(folder: &Path) -> Result<f64> {
    let mut volley = Command::new("taskset");
    volley.args(["-c", "0", "./volley", &TURNS.to_string()]).current_dir(folder);
    let times = (0..RUNS).map(|_| Ok(shell::read(&mut volley)?.parse::<f64>()?));
    let quickest = times.collect::<Result<Vec<f64>>>()?.into_iter().fold(f64::INFINITY, f64::min);
    Ok(quickest / f64::from(2 * TURNS))
}
