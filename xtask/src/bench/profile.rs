//! `rperf profile` beside `perf record` and `perf report`, on commands of 1 to 2 seconds.

use anyhow::Result;

use super::shell::{Bench, PERF_RECORD, PERF_REPORT};
use super::table::{Target, print_heading, print_row};

/// A command whose work grows with a number.
struct Workload {
    name: &'static str,
    /// A number that gives a run long enough to scale from.
    trial: f64,
    command: fn(f64) -> String,
}

const WORKLOADS: [Workload; 3] = [
    Workload { name: "a loop", trial: 1e9, command: |turns| format!("./count {turns:.0}") },
    Workload {
        name: "`dd` from /dev/urandom",
        trial: 200.0,
        command: |blocks| format!("dd if=/dev/urandom of=/dev/null bs=1M count={blocks:.0}"),
    },
    Workload {
        name: "a `g++` compile",
        trial: 20.0,
        command: |types| {
            format!(
                "g++ -O2 -g -c -DTYPES={types:.0} $WORKLOADS/../../xtask/workloads/templates.cpp"
            )
        },
    },
];

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    bench.compile("xtask/workloads/count.c", "-o count")?;
    println!("\nWall time added to commands of 1 to 2 s:\n");
    print_heading("perf");
    for workload in &WORKLOADS {
        // This also brings every file into the page cache.
        let trial = (workload.command)(workload.trial);
        round(bench, &trial, 0)?;
        let per_second = workload.trial / bench.cost(&trial)?.wall_seconds;
        let rounds = (0..rounds).map(|turn| {
            let seconds = 1.0 + (f64::from(turn) + 0.5) / f64::from(rounds);
            round(bench, &(workload.command)(per_second * seconds), turn)
        });
        let rounds: Vec<[f64; 2]> = rounds.collect::<Result<_>>()?;
        print_row(workload.name, " ms", &rounds, &Target::RatioAtMost(1.0 / 3.0));
    }
    Ok(())
}

/// Gives the milliseconds that rperf and perf add. They take turns at going first.
fn round(bench: &Bench, line: &str, turn: u32) -> Result<[f64; 2]> {
    let seconds = |line: &str| bench.cost(line).map(|cost| cost.wall_seconds);
    let under = |tool: u32| match tool % 2 {
        0 => seconds(&format!("\"$RPERF\" profile -- {line}")),
        _ => Ok(seconds(&format!("{PERF_RECORD} {line}"))? + seconds(PERF_REPORT)?),
    };
    let (before, alone, after) = (under(turn)?, seconds(line)?, under(turn + 1)?);
    let totals = if turn.is_multiple_of(2) { [before, after] } else { [after, before] };
    Ok(totals.map(|total| (total - alone) * 1e3))
}
