//! What each sample costs the workload, and how rperf's costs grow.

use anyhow::Result;

use super::report::quality;
use super::shell::{Bench, figure_before};
use super::table::{Series, Target, print_heading, print_row};

/// Slowdowns are measured at this rate, and scaled down.
pub const HIGH_RATE: f64 = 9999.0;
const RATE: f64 = 999.0;

const GROWTH: [(&str, &str); 13] = [
    ("30 frames, 999 Hz, 2 s", "-- ./timed used ./deep 30 2"),
    ("3 frames", "-- ./timed used ./deep 3 2"),
    ("300 frames", "-- ./timed used ./deep 300 2"),
    ("3,000 frames", "-- ./timed used ./deep 3000 2"),
    ("99 Hz", "-F 99 -- ./timed used ./deep 30 2"),
    ("9,999 Hz", "-F 9999 -- ./timed used ./deep 30 2"),
    ("20 s", "-- ./timed used ./deep 30 20"),
    ("2,000 distinct stacks", "-- ./timed used ./horde paths 2"),
    ("20,000 distinct stacks", "-- ./timed used ./horde paths 20"),
    ("500 processes", "-- ./timed used ./horde processes 500"),
    ("5,000 processes", "-- ./timed used ./horde processes 5000"),
    ("500 threads", "-- ./timed used ./horde threads 500"),
    ("5,000 threads", "-- ./timed used ./horde threads 5000"),
];

/// The percent of a CPU that an interrupt alone takes at 1 Hz, as the median of some tries.
pub fn interrupt(bench: &Bench) -> Result<f64> {
    let tries = (0..5).map(|_| Ok(slowdown(bench, &without_stacks())? / RATE));
    Ok(tries.collect::<Result<Series>>()?.median())
}

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    bench.compile("xtask/workloads/gaps.c", "-o gaps-fp -fno-omit-frame-pointer")?;
    bench.compile("xtask/workloads/getstack.c", "-o getstack")?;
    bench.compile("tests/workloads/deep.c", "-o deep-fp -fno-omit-frame-pointer")?;
    let bpftrace = format!(
        "bpftrace -q -e 'profile:hz:{HIGH_RATE} /pid == cpid/ {{ @[ustack] = count(); }} END {{ clear(@); }}' \
         -c \"$PWD/gaps-fp 30 1\""
    );
    let tools =
        [format!("\"$RPERF\" record -F {HIGH_RATE} ./gaps 30 1"), without_stacks(), bpftrace];
    let round = |_| {
        Ok([slowdown(bench, &tools[0])?, slowdown(bench, &tools[1])?, slowdown(bench, &tools[2])?])
    };
    let slowdowns: Vec<[f64; 3]> = (0..rounds).map(round).collect::<Result<_>>()?;
    println!("\nA workload 30 frames deep: {}\n", quality(bench)?);
    print_heading("peer");
    let beside =
        |peer: usize| slowdowns.iter().map(|it| [it[0], it[peer]]).collect::<Vec<[f64; 2]>>();
    print_row("slowdown; perf with no stacks", "%", &beside(1), &Target::AtMostMore(1.0));
    print_row("slowdown; bpftrace's `ustack`", "%", &beside(2), &Target::None);
    let round = |_| {
        let told = bench.shell("\"$RPERF\" record -v ./deep 30 2")?.stderr;
        let own = figure_before(&String::from_utf8_lossy(&told), " ns a sample")?;
        Ok([own, bench.number("./getstack ./deep-fp 30 2")?])
    };
    let times: Vec<[f64; 2]> = (0..rounds).map(round).collect::<Result<_>>()?;
    print_row("in the program; `bpf_get_stack`", " ns", &times, &Target::RatioAtMost(3.0));

    println!("\nHow the cost of `rperf record` grows, in one round:\n");
    println!("| run | in the program | CPU time | peak memory | recording | stacks and losses |");
    println!("|{}", "---|".repeat(6));
    for (name, args) in GROWTH {
        let cost = bench.cost(&format!("\"$RPERF\" record -v {args} 2> told"))?;
        println!(
            "| {name} | {:.1} µs | {:.0} ms | {:.0} MB | {:.0} kB | {} |",
            figure_before(&bench.read("told")?, " ns a sample")? / 1e3,
            cost.cpu_seconds * 1e3 - bench.read("used")?.parse::<f64>()? / 1e6,
            cost.bytes as f64 / 1e6,
            bench.size("rperf.data")? / 1e3,
            quality(bench)?
        );
    }
    Ok(())
}

fn without_stacks() -> String {
    format!("perf record -q --no-bpf-event -e cpu-clock -F {HIGH_RATE} -o perf.data ./gaps 30 1")
}

/// In percent at the usual rate, beyond what the workload loses alone just before.
pub fn slowdown(bench: &Bench, line: &str) -> Result<f64> {
    let alone = bench.number("./gaps 30 0.3")?;
    Ok((bench.number(line)? - alone) * RATE / HIGH_RATE)
}
