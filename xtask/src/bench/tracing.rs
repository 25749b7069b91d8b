//! What `rperf trace`, a USDT histogram and `rperf lock` add to their workloads, by the workloads' own clocks.

use anyhow::{Result, ensure};

use super::shell::{Bench, in_turn};
use super::table::{Series, Target, print_heading, print_row};

const CALLS: u32 = 100_000;
const HITS: u32 = 20_000;

/// A figure is the quickest of some runs, or else each round has several tries.
const RUNS: u32 = 5;
const TRIES: u32 = 3;

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    bench.compile("xtask/workloads/caller.c", "-o caller")?;
    bench.shell("make -sf $WORKLOADS/Makefile probed locks")?;
    system_calls(bench, rounds)?;
    markers(bench, rounds)?;
    locks(bench, rounds)
}

fn quickest(bench: &Bench, line: &str) -> Result<f64> {
    (0..RUNS).try_fold(f64::INFINITY, |least, _| Ok(least.min(bench.number(line)?)))
}

fn system_calls(bench: &Bench, rounds: u32) -> Result<()> {
    let tools = ["", "\"$RPERF\" trace -o own", "strace -o lines", "perf trace -o lines"];
    let round = |round| {
        let times =
            in_turn(round, |tool| bench.number(&format!("{} ./caller {CALLS}", tools[tool])))?;
        ensure!(!bench.read("own")?.contains("LOST"), "rperf lost lines, and so did less work");
        Ok(times)
    };
    let times: Vec<[f64; 4]> = (0..rounds).map(round).collect::<Result<_>>()?;
    let alone: Series = times.iter().map(|times| times[0]).collect();
    println!("\nA system call, alone {}:\n", alone.show(" ns", 0));
    print_heading("peer");
    for (index, peer, most) in [(2, "strace", 0.1), (3, "`perf trace`", 1.0)] {
        let added: Vec<[f64; 2]> =
            times.iter().map(|it| [it[1] - it[0], it[index] - it[0]]).collect();
        print_row(
            &format!("time added by `trace`; {peer}"),
            " ns",
            &added,
            &Target::RatioAtMost(most),
        );
    }
    Ok(())
}

fn markers(bench: &Bench, rounds: u32) -> Result<()> {
    let tools = [
        ("exec \"$RPERF\" hist -v usdt:./probed:demo:tick --value arg0 2>&1", "rperf: tracing"),
        (
            "exec bpftrace -B line -e 'i:ms:100 /!@up/ { @up = 1; printf(\"attached\\n\"); } \
             usdt:./copy:demo:tick { @values = hist(arg0); }'",
            "attached",
        ),
    ];
    bench.shell("cp probed copy")?;
    let loops = ["probed", "copy"].map(|name| format!("./{name} {}", 10 * HITS));
    let pair = |_| bench.side_by_side("", [&loops[0], &loops[1]]);
    let all = || (0..rounds * TRIES).map(pair).collect::<Result<Vec<[f64; 2]>>>();
    let times = bench.during(tools[0], || bench.during(tools[1], all))?;
    print_row(
        "a hit of a USDT probe, for a histogram; bpftrace",
        "%",
        &times,
        &Target::RatioAtMost(1.0),
    );
    Ok(())
}

fn locks(bench: &Bench, rounds: u32) -> Result<()> {
    let pair = |_| bench.side_by_side("\"$RPERF\" lock", ["./locks alone"; 2]);
    let times: Vec<[f64; 2]> = (0..rounds * TRIES).map(pair).collect::<Result<_>>()?;
    let figure = "a loop on a free mutex, under `lock`; alone";
    print_row(figure, "%", &times, &Target::RatioAtMost(1.01));

    let tools = ["\"$RPERF\" lock", ""];
    let call = |tool: usize| quickest(bench, &format!("{} ./caller {HITS}", tools[tool]));
    let times: Vec<[f64; 2]> =
        (0..rounds).map(|round| in_turn(round, call)).collect::<Result<_>>()?;
    print_row("a system call other than `futex`, likewise", " ns", &times, &Target::None);
    Ok(())
}
