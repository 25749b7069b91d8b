//! Reading the text of `perf script`, beside inferno's collapser.

use anyhow::Result;

use super::programs::COMPILE;
use super::shell::{Bench, PERF_RECORD, in_turn};
use super::table::{Target, print_heading, print_row};
use crate::install;

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let collapser = install::inferno()?;
    bench.shell(&format!(
        "{PERF_RECORD} {} && perf script --no-inline -i perf.data > once",
        COMPILE.line
    ))?;
    let copies = (1e9 / bench.size("once")?).ceil();
    bench.shell(&format!("for copy in $(seq {copies}); do cat once; done > text"))?;
    let lines = [
        "\"$RPERF\" report --format folded -i text".into(),
        format!("'{}' text", collapser.display()),
    ];
    let read =
        |tool: usize| bench.cost(&lines[tool]).map(|it| [it.wall_seconds, it.bytes as f64 / 1e6]);
    let costs: Vec<[[f64; 2]; 2]> =
        (0..rounds).map(|round| in_turn(round, read)).collect::<Result<_>>()?;
    let column =
        |index: usize| costs.iter().map(|it| it.map(|cost| cost[index])).collect::<Vec<_>>();
    println!("\nFolding 1 GB of text, which is a compile's {copies} times over:\n");
    print_heading("inferno-collapse-perf");
    print_row("wall time", " s", &column(0), &Target::RatioAtMost(1.0));
    print_row("peak memory", " MB", &column(1), &Target::None);
    bench.shell("rm text").map(drop)
}
