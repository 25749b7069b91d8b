//! `rperf profile` beside `perf record` and `perf report`, on commands of 1 to 2 seconds.

use anyhow::Result;

use super::sample::{HIGH_RATE, slowdown};
use super::shell::{BOTH, Bench, PERF_RECORD, PERF_REPORT, in_turn};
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

/// The processes of `brief`, and the seconds of each.
const BRIEF: (f64, f64) = (100.0, 0.02);

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    bench.compile("xtask/workloads/count.c", "-o count")?;
    bench.compile("xtask/workloads/elapsed.c", "-o elapsed")?;
    let watch = format!("-F {HIGH_RATE} ./gaps 30 0.5");
    let watched = [
        format!("\"$RPERF\" record {watch}"),
        format!("{} {watch}", PERF_RECORD.replace("-F 999 ", "").trim_end_matches("--")),
    ];
    let round = |round| in_turn(round, |tool| slowdown(bench, &watched[tool]));
    let slowdowns: Vec<[f64; 2]> = (0..rounds).map(round).collect::<Result<_>>()?;
    println!("\nWall time added to commands of 1 to 2 s:\n");
    print_heading("perf");
    for workload in &WORKLOADS {
        // This also brings every file into the page cache.
        let trial = (workload.command)(workload.trial);
        around(bench, &trial, 0)?;
        around(bench, &trial, 1)?;
        let per_second = workload.trial / bench.cost(&trial)?.wall_seconds;
        let round = |(round, slowdowns): (u32, &[f64; 2])| {
            let seconds = 1.0 + (f64::from(round) + 0.5) / f64::from(rounds);
            let line = (workload.command)(per_second * seconds);
            in_turn(round, |tool| {
                Ok((around(bench, &line, tool)? + seconds * slowdowns[tool] / 100.0) * 1e3)
            })
        };
        let added: Vec<[f64; 2]> = (0..).zip(&slowdowns).map(round).collect::<Result<_>>()?;
        print_row(workload.name, " ms", &added, &Target::RatioAtMost(0.2));
    }
    print_row("of that, the command's slowdown", "%", &slowdowns, &Target::None);
    beside_first_release(bench, rounds)
}

/// The seconds that rperf or perf takes before and after the command, which times itself. Its time
/// varies from run to run by more than a tool adds to it.
fn around(bench: &Bench, line: &str, tool: usize) -> Result<f64> {
    let seconds = |line: &str| bench.cost(line).map(|cost| cost.wall_seconds);
    let all = match tool {
        0 => seconds(&format!("\"$RPERF\" profile -- ./elapsed {line}"))?,
        _ => seconds(&format!("{PERF_RECORD} ./elapsed {line}"))? + seconds(PERF_REPORT)?,
    };
    Ok(all - bench.read("seconds")?.parse::<f64>()?)
}

/// What every run pays, and what a low cost could be bought with.
fn beside_first_release(bench: &Bench, rounds: u32) -> Result<()> {
    let fixed = |tool: usize| {
        let cost = bench.cost(&format!("{} profile true", BOTH[tool]))?;
        Ok([cost.wall_seconds * 1e3, cost.cpu_seconds * 1e3])
    };
    let costs: Vec<[[f64; 2]; 2]> =
        (0..4 * rounds).map(|round| in_turn(round, fixed)).collect::<Result<_>>()?;
    println!();
    print_heading("first release");
    for (index, figure) in
        ["`profile true`: wall time", "`profile true`: CPU time"].into_iter().enumerate()
    {
        let pairs: Vec<[f64; 2]> = costs.iter().map(|it| it.map(|it| it[index])).collect();
        print_row(figure, " ms", &pairs, &Target::RatioAtMost(1.0));
    }
    let sampled = |tool: usize| {
        let line = format!(
            "{} profile --format json ./timed used ./brief {} {}",
            BOTH[tool], BRIEF.0, BRIEF.1
        );
        let report: serde_json::Value = serde_json::from_slice(&bench.shell(&line)?.stdout)?;
        Ok(100.0 * report["weight"].as_f64().unwrap_or(f64::NAN)
            / bench.read("used")?.parse::<f64>()?)
    };
    let shares: Vec<[f64; 2]> =
        (0..rounds).map(|round| in_turn(round, sampled)).collect::<Result<_>>()?;
    print_row("100 processes of 20 ms: the share that is sampled", "%", &shares, &Target::None);
    Ok(())
}
