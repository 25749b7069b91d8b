//! The memory of `--wall` and of its report, on many threads.

use anyhow::Result;

use super::report::quality;
use super::shell::{BOTH, Bench};
use super::table::{Target, print_heading, print_row};

const SECONDS: u32 = 30;

/// Memory hardly varies, so there is one round.
pub fn run(bench: &Bench, _: u32) -> Result<()> {
    bench.compile("xtask/workloads/nappers.c", "-o nappers")?;
    println!("\nPeak memory on threads that each wake once a second, for {SECONDS} s:\n");
    print_heading("first release");
    for (threads, target) in [(1000, Target::None), (10_000, Target::AtMost(150.0))] {
        let workload = format!("echo $$ > nappers.pid; exec ./nappers {threads}");
        let measure = |tool: &str| -> Result<[f64; 2]> {
            let capture =
                bench.cost(&format!("{tool} profile --wall -p $(cat nappers.pid) {SECONDS}"))?;
            let report = bench.cost(&format!("{tool} report --stdio -i rperf.data"))?;
            Ok([capture.bytes, report.bytes].map(|bytes| bytes as f64 / 1e6))
        };
        let (first, own) =
            bench.during((&workload, "started"), || Ok((measure(BOTH[1])?, measure(BOTH[0])?)))?;
        let figure = format!("`profile --wall`, {threads} threads; {}", quality(bench)?);
        print_row(&figure, " MB", &[[own[0], first[0]]], &target);
        print_row("its `report`", " MB", &[[own[1], first[1]]], &target);
    }
    Ok(())
}
