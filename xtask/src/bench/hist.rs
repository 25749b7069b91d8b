//! What `rperf hist runq` adds to a context switch, beside `runqlat` and a bpftrace script.

use std::process::Command;

use anyhow::Result;

use super::shell::{Bench, in_turn};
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

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    std::fs::write(bench.folder.join("runq.bt"), SCRIPT)?;
    // Each with what it prints once it has attached.
    let tools = [
        ("exec \"$RPERF\" hist runq -v 2>&1", "rperf: tracing"),
        ("PATH=$PATH:/usr/sbin exec stdbuf -oL runqlat", "Tracing"),
        ("exec bpftrace -B line runq.bt", "attached"),
    ];
    let mut alone = Vec::new();
    let round = |round| {
        in_turn(round, |tool| {
            let before = per_switch(bench)?;
            alone.push(before);
            Ok(bench.during(tools[tool], || per_switch(bench))? - before)
        })
    };
    let added: Vec<[f64; 3]> = (0..rounds * TRIES).map(round).collect::<Result<_>>()?;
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
fn per_switch(bench: &Bench) -> Result<f64> {
    let mut volley = Command::new("taskset");
    volley.args(["-c", "0", "./volley", &TURNS.to_string()]).current_dir(bench.folder);
    let times = (0..RUNS).map(|_| Ok(shell::read(&mut volley)?.parse::<f64>()?));
    let quickest = times.collect::<Result<Vec<f64>>>()?.into_iter().fold(f64::INFINITY, f64::min);
    Ok(quickest / f64::from(2 * TURNS))
}
