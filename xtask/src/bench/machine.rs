//! `rperf profile -a` on a machine with 500 idle processes and a compile on each CPU.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::report::quality;
use super::shell::{Bench, figure_before};
use super::table::{Series, verdict};
use super::{sample, top};
use crate::shell::Background;

const SECONDS: f64 = 30.0;
const SHORT_RUN: f64 = 5.0;
const MOST_LONG_ROUNDS: u32 = 2;

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let interrupt = sample::interrupt(bench, rounds)?.median();
    let _idle =
        Background::start(&mut bench.command("for it in $(seq 500); do sleep 9999 & done; wait"))?;
    let _load = top::keep_busy(bench)?;
    thread::sleep(Duration::from_secs(2));
    let machine = SECONDS * thread::available_parallelism()?.get() as f64;
    println!("\n`profile -a` on a busy machine:\n\n| figure | rperf | target |\n|---|---|---|");
    for (rate, most) in [(999.0, 3.0), (99.0, 1.0)] {
        let mut drains = Vec::new();
        let round = |_| {
            let cost =
                bench.cost(&format!("\"$RPERF\" profile -v -a -F {rate} {SECONDS} 2> told"))?;
            let told = bench.read("told")?;
            let samples = figure_before(&told, " samples reached")?;
            let program = figure_before(&told, " ns a sample")? * samples;
            drains.push(figure_before(&told, " ms to drain")? * 1e3 / samples);
            Ok([
                100.0 * cost.cpu_seconds / machine,
                100.0 * program / 1e9 / machine,
                interrupt * rate,
            ])
        };
        let rounds: Vec<[f64; 3]> =
            (0..rounds.min(MOST_LONG_ROUNDS)).map(round).collect::<Result<_>>()?;
        let all: Series = rounds.iter().map(|parts| parts.iter().sum()).collect();
        let [process, program, interrupts] =
            [0, 1, 2].map(|part| rounds.iter().map(|it| it[part]).collect::<Series>().median());
        println!(
            "| all costs at {rate} Hz | {}: process {process:.2}, program {program:.2}, \
             interrupts {interrupts:.2}; {} | under {most}%: {} |",
            all.show("%", 2),
            quality(bench)?,
            verdict(all.median() < most)
        );
        println!(
            "| draining a sample at {rate} Hz | {} | |",
            Series::from_iter(drains).show(" µs", 1)
        );
    }
    let waits: Vec<[f64; 2]> = (0..rounds).map(|_| waits(bench)).collect::<Result<_>>()?;
    for (index, figure, most) in
        [(0, "until it samples", 300.0), (1, "from the end to the report", 1000.0)]
    {
        let times: Series = waits.iter().map(|it| it[index] * 1e3).collect();
        println!(
            "| {figure} | {} | within {most} ms: {} |",
            times.show(" ms", 0),
            verdict(times.median() <= most)
        );
    }
    Ok(())
}

/// The seconds before a short run and after it.
fn waits(bench: &Bench) -> Result<[f64; 2]> {
    let mut command = bench.command(&format!("exec \"$RPERF\" profile -v -a {SHORT_RUN}"));
    let start = Instant::now();
    let mut rperf = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(rperf.stderr.take().context("it has no output")?).lines();
    lines.any(|line| line.is_ok_and(|line| line == "rperf: sampling"));
    let before = start.elapsed().as_secs_f64();
    lines.for_each(drop);
    ensure!(rperf.wait()?.success(), "rperf failed");
    Ok([before, start.elapsed().as_secs_f64() - before - SHORT_RUN])
}
