//! What a busy task loses while another, which sleeps, is profiled.

use anyhow::Result;

use super::shell::{Bench, in_turn};
use super::table::{Target, print_heading, print_row};
use crate::shell::Background;

/// From the start of sampling, so that it includes the time until rperf sees that the target sleeps.
const WATCH: &str = "./gaps 30 2";

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let sleeper = Background::start(&mut bench.command("exec sleep 9999"))?;
    let pid = sleeper.0.id();
    let [rperf, first] =
        ["RPERF", "FIRST"].map(|tool| format!("exec \"${tool}\" profile -v -p {pid} 2>&1"));
    let perf = format!(
        "exec perf record --no-bpf-event -D 1 --call-graph dwarf -e cpu-clock -F 999 -p {pid} 2>&1"
    );
    let tools =
        [(&*rperf, "rperf: sampling"), (&*perf, "Events enabled"), (&*first, "rperf: sampling")];
    let round = |round| {
        in_turn(round, |tool| {
            tools.get(tool).map_or_else(
                || bench.number(WATCH),
                |&tool| bench.during(tool, || bench.number(WATCH)),
            )
        })
    };
    let lost: Vec<[f64; 4]> = (0..2 * rounds).map(round).collect::<Result<_>>()?;
    println!("\nThe time that interrupts take from a busy bystander, while the target sleeps:\n");
    print_heading("with no tool");
    for (tool, figure) in
        ["under rperf", "under perf", "under the first release"].into_iter().enumerate()
    {
        let pairs: Vec<[f64; 2]> = lost.iter().map(|it| [it[tool], it[3]]).collect();
        print_row(figure, "%", &pairs, &Target::AtMostMore(0.3));
    }
    Ok(())
}
