//! `rperf profile -a` on a machine with 500 idle processes and a compile on each CPU.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::report::quality;
use super::shell::{BOTH, Bench, figure_before, in_turn};
use super::table::{Target, print_heading, print_row};
use super::{sample, top};
use crate::shell::Background;

const RATES: [f64; 2] = [999.0, 99.0];
const SECONDS: f64 = 30.0;
const SHORT_RUN: f64 = 5.0;
const MOST_LONG_ROUNDS: u32 = 3;

/// One run's costs. The first three are in percent of the machine.
#[derive(Default)]
struct Run {
    process: f64,
    program: f64,
    interrupts: f64,
    /// The microseconds of the draining thread for each sample with a new stack.
    drain: f64,
    quality: String,
}

impl Run {
    fn all(&self) -> f64 {
        self.process + self.program + self.interrupts
    }
}

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let _idle =
        Background::start(&mut bench.command("for it in $(seq 500); do sleep 9999 & done; wait"))?;
    // By rate, and then this build and the first release.
    let round = |round| -> Result<[[Run; 2]; 2]> {
        // The machine's speed drifts, so each round has its own figure.
        let interrupt = sample::interrupt(bench)?;
        let _load = busy(bench)?;
        in_turn(round, |rate| {
            in_turn(round, |tool| measure(bench, BOTH[tool], (RATES[rate], SECONDS), interrupt))
        })
    };
    let long: Vec<[[Run; 2]; 2]> =
        (0..rounds.min(MOST_LONG_ROUNDS)).map(round).collect::<Result<_>>()?;
    let pairs = |rate: usize, of: fn(&Run) -> f64| -> Vec<[f64; 2]> {
        long.iter().map(|it| it[rate].each_ref().map(of)).collect()
    };
    println!("\n`profile -a` on a busy machine:\n");
    print_heading("first release");
    print_row(
        "999 Hz: all costs over the interrupts",
        "",
        &pairs(0, |it| it.all() / it.interrupts),
        &Target::AtMost(2.0),
    );
    for (rate, target) in [(0, Target::None), (1, Target::RatioAtMost(0.5))] {
        print_row(&format!("{} Hz: all costs", RATES[rate]), "%", &pairs(rate, Run::all), &target);
        print_row("of that, the process", "%", &pairs(rate, |it| it.process), &Target::None);
        print_row("the program", "%", &pairs(rate, |it| it.program), &Target::None);
        print_row("the interrupts", "%", &pairs(rate, |it| it.interrupts), &Target::None);
    }
    print_row(
        "999 Hz: draining, for each new stack",
        " µs",
        &pairs(0, |it| it.drain),
        &Target::RatioAtMost(1.0 / 3.0),
    );

    let _load = busy(bench)?;
    // As many samples as ten times the CPUs give, among which the cost of waking is shared.
    let drain = |tool: usize| Ok(measure(bench, BOTH[tool], (sample::HIGH_RATE, 3.0), 0.0)?.drain);
    let drains: Vec<[f64; 2]> = (0..rounds.min(MOST_LONG_ROUNDS))
        .map(|round| in_turn(round, drain))
        .collect::<Result<_>>()?;
    print_row("9,999 Hz: draining, for each new stack", " µs", &drains, &Target::None);
    let round = |round| in_turn(round, |tool| waits(bench, BOTH[tool]));
    let waits: Vec<[[f64; 2]; 2]> =
        (0..rounds.min(MOST_LONG_ROUNDS)).map(round).collect::<Result<_>>()?;
    for (index, figure, most) in
        [(0, "until it samples", 300.0), (1, "from the end to the report", 1000.0)]
    {
        let times: Vec<[f64; 2]> = waits.iter().map(|it| it.map(|it| it[index] * 1e3)).collect();
        print_row(figure, " ms", &times, &Target::AtMost(most));
    }
    for (rate, [own, first]) in RATES.iter().zip(&long[long.len() - 1]) {
        println!(
            "\nIn the last round at {rate} Hz: {}; the first release: {}.",
            own.quality, first.quality
        );
    }
    Ok(())
}

fn busy(bench: &Bench) -> Result<Vec<Background>> {
    top::keep_busy(bench).inspect(|_| thread::sleep(Duration::from_secs(2)))
}

/// `interrupt` is the percent of a CPU that the interrupts take at 1 Hz.
fn measure(bench: &Bench, tool: &str, (rate, seconds): (f64, f64), interrupt: f64) -> Result<Run> {
    let machine = seconds * thread::available_parallelism()?.get() as f64;
    let cost = bench.cost(&format!("{tool} profile -v -a -F {rate} {seconds} 2> told"))?;
    let told = bench.read("told")?;
    let samples = figure_before(&told, " samples reached")?;
    let new_stacks = samples * figure_before(&told, "%) crossed")? / 100.0;
    Ok(Run {
        process: 100.0 * cost.cpu_seconds / machine,
        program: 100.0 * figure_before(&told, " ns a sample")? * samples / 1e9 / machine,
        interrupts: interrupt * rate,
        drain: figure_before(&told, " ms to drain")? * 1e3 / new_stacks,
        quality: quality(bench)?,
    })
}

/// The seconds before a short run and after it.
fn waits(bench: &Bench, tool: &str) -> Result<[f64; 2]> {
    let mut command = bench.command(&format!("exec {tool} profile -v -a {SHORT_RUN}"));
    let start = Instant::now();
    let mut rperf = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(rperf.stderr.take().context("it has no output")?).lines();
    lines.any(|line| line.is_ok_and(|line| line == "rperf: sampling"));
    let before = start.elapsed().as_secs_f64();
    lines.for_each(drop);
    ensure!(rperf.wait()?.success(), "rperf failed");
    Ok([before, start.elapsed().as_secs_f64() - before - SHORT_RUN])
}
