//! What `rperf hist func:` adds to a call of a small function, beside bpftrace's probes.

use anyhow::Result;

use super::shell::{Bench, in_turn};
use super::table::{Target, print_heading, print_row};

/// A build of `small`, its function, and the calls that take some 20 ms under a probe.
const FUNCTIONS: [(&str, &str, &str, u32); 5] = [
    ("small", "pushes", "it starts with a `push`", 10_000),
    ("small", "checks", "with a test and a branch", 2000),
    ("small", "adds", "it has no instruction that the kernel emulates", 2000),
    ("handler", "pushes", "a `push`, in a program that may have signal handlers", 2000),
    ("handler", "checks", "a test and a branch, in such a program", 2000),
];

/// A try is the quickest of some runs.
const RUNS: u32 = 5;
const TRIES: u32 = 2;

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    bench.compile("tests/workloads/small.c", "-o handler -Wl,-u,sigaction")?;
    println!("\nA call of a small function, by the workload's clock:\n");
    print_heading("bpftrace");
    for (program, name, figure, calls) in FUNCTIONS {
        let rperf = format!("exec \"$RPERF\" hist -v func:./{program}:{name} 2>&1");
        let bpftrace = format!(
            "exec bpftrace -B line -e 'i:ms:100 /!@up/ {{ @up = 1; printf(\"attached\\n\"); }} \
             uprobe:./{program}:{name} {{ @since[tid] = nsecs; }} \
             uretprobe:./{program}:{name} {{ @times = hist(nsecs - @since[tid]); delete(@since[tid]); }}'"
        );
        let tools = [(&*rperf, "rperf: tracing"), (&*bpftrace, "attached")];
        let quickest = || {
            let mut times = (0..RUNS).map(|_| bench.number(&format!("./{program} {name} {calls}")));
            times.try_fold(f64::INFINITY, |least, time| Ok(least.min(time?)))
        };
        let round = |round| in_turn(round, |tool| bench.during(tools[tool], quickest));
        let times: Vec<[f64; 2]> = (0..rounds * TRIES).map(round).collect::<Result<_>>()?;
        print_row(figure, " ns", &times, &Target::RatioAtMost(1.0));
    }
    Ok(())
}
