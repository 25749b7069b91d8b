//! What `--timeline` adds to a run and to its file, and how quick the page of a long one is.

use anyhow::{Context, Result, ensure};

use super::page::times_of;
use super::programs::COMPILE;
use super::sample::{HIGH_RATE, slowdown};
use super::shell::{Bench, figure_before, in_turn};
use super::table::{Series, Target, print_heading, print_row, verdict};

const FLAGS: [&str; 2] = ["--timeline", ""];
const A_FIFTH_MORE: Target = Target::RatioAtMost(1.2);
const MOST_BYTES: f64 = 4.0;

const SAMPLES: f64 = 1e6;
const MOST_MILLISECONDS: [f64; 2] = [2000.0, 100.0];

#[derive(Default)]
struct Run {
    /// In the eBPF program and in rperf.
    milliseconds: f64,
    samples: f64,
    bytes: f64,
}

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    bench.shell("make -sf $WORKLOADS/Makefile stalls")?;
    bench.compile("xtask/workloads/throng.c", "-o throng")?;
    println!("\n`rperf record --timeline`:\n");
    print_heading("without it");
    let slowed = |tool: usize| {
        slowdown(bench, &format!("\"$RPERF\" record {} -F {HIGH_RATE} ./gaps 30 1", FLAGS[tool]))
    };
    let slowdowns: Vec<[f64; 2]> =
        (0..rounds).map(|round| in_turn(round, slowed)).collect::<Result<_>>()?;
    print_row("slowdown of a workload 30 frames deep", "%", &slowdowns, &A_FIFTH_MORE);
    let mut sizes = Vec::new();
    for (name, flags, line) in [
        ("one stack for 5 s", "", "./deep 30 5"),
        ("a compile", "", COMPILE.line),
        ("`--wall` on a server for 5 s", "--wall", "./stalls 5"),
        ("`--wall` on 200,000 switches", "--wall", "./volley 100000"),
    ] {
        let record = |tool: usize| record(bench, &format!("{flags} {}", FLAGS[tool]), line);
        let runs: Vec<[Run; 2]> =
            (0..rounds).map(|round| in_turn(round, record)).collect::<Result<_>>()?;
        let times: Vec<[f64; 2]> =
            runs.iter().map(|it| it.each_ref().map(|run| run.milliseconds)).collect();
        print_row(&format!("rperf's CPU time: {name}"), " ms", &times, &A_FIFTH_MORE);
        let added = runs
            .iter()
            .map(|[with, without]| with.bytes / with.samples - without.bytes / without.samples);
        sizes.push((name, added.collect::<Series>()));
    }
    println!("\n| bytes added for each sample | rperf | target |\n|---|---|---|");
    for (name, added) in sizes {
        let is_met = verdict(added.median() <= MOST_BYTES);
        println!("| {name} | {} | at most {MOST_BYTES}: {is_met} |", added.show("", 1));
    }
    large_page(bench, rounds)
}

fn record(bench: &Bench, flags: &str, line: &str) -> Result<Run> {
    let cost =
        bench.cost(&format!("\"$RPERF\" record -v {flags} -- ./timed used {line} 2> told"))?;
    let told = bench.read("told")?;
    let (_, written) = told.rsplit_once("Wrote ").context("nothing was written")?;
    let samples = figure_before(&written.replace(',', ""), " samples")?;
    // Tracing programs are not timed.
    let in_program = if flags.contains("--wall") {
        0.0
    } else {
        samples * figure_before(&told, " ns a sample")?
    };
    let used = bench.read("used")?.parse::<f64>()? / 1e6;
    let milliseconds = cost.cpu_seconds * 1e3 + in_program / 1e6 - used;
    Ok(Run { milliseconds, samples, bytes: bench.size("rperf.data")? })
}

fn large_page(bench: &Bench, rounds: u32) -> Result<()> {
    let Run { samples, .. } = record(bench, "--timeline -F 20000", "./throng 2000 56")?;
    ensure!(samples >= SAMPLES, "the recording has only {samples} samples");
    bench.shell("\"$RPERF\" report -i rperf.data -o page.html")?;
    let times: Vec<Vec<f64>> =
        (0..rounds).map(|_| times_of(&bench.folder.join("page.html"))).collect::<Result<_>>()?;
    let megabytes = bench.size("page.html")? / 1e6;
    println!("\nA page of {samples} samples on 2,000 threads, in {megabytes:.1} MB:\n");
    println!("| figure | rperf | target |\n|---|---|---|");
    for (index, figure) in ["drawn after", "the slowest of five drags"].into_iter().enumerate() {
        let (times, most): (Series, _) =
            (times.iter().map(|it| it[index]).collect(), MOST_MILLISECONDS[index]);
        println!(
            "| {figure} | {} | {most} ms: {} |",
            times.show(" ms", 0),
            verdict(times.median() < most)
        );
    }
    Ok(())
}
