//! What a compile of about 10 s costs to profile and to read, and the size of a steady minute.

use anyhow::Result;

use super::measure::Cost;
use super::programs::COMPILE;
use super::shell::{Bench, PERF_RECORD, PERF_REPORT};
use super::table::{Target, print_heading, print_row};

/// A round takes half a minute, and its ratios vary little.
const MOST_ROUNDS: u32 = 3;

struct Round {
    profile: Cost,
    perf_record: Cost,
    perf_report: Cost,
    bytes: [f64; 2],
    /// Of rperf's recording, the same with trees, and of perf's.
    reports: [Cost; 3],
}

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let report = |flags: &str| bench.cost(&format!("\"$RPERF\" report --stdio {flags}"));
    let round = |_| {
        Ok(Round {
            profile: bench.cost_on("\"$RPERF\" profile --", COMPILE.line)?,
            perf_record: bench.cost_on(PERF_RECORD, COMPILE.line)?,
            perf_report: bench.cost(PERF_REPORT)?,
            bytes: [bench.size("rperf.data")?, bench.size("perf.data")?],
            reports: [
                report("-i rperf.data")?,
                report("-g -i rperf.data")?,
                report("-g -i perf.data")?,
            ],
        })
    };
    let rounds: Vec<Round> = (0..rounds.min(MOST_ROUNDS)).map(round).collect::<Result<_>>()?;
    let row = |figure: &str, unit: &str, most: Option<f64>, of: &dyn Fn(&Round) -> [f64; 2]| {
        let pairs: Vec<[f64; 2]> = rounds.iter().map(of).collect();
        print_row(figure, unit, &pairs, &most.map_or(Target::None, Target::RatioAtMost));
    };
    println!("\nThe compile, in {} rounds:\n", rounds.len());
    print_heading("perf");
    row("CPU time, report included", " ms", Some(1.0 / 3.0), &|it| {
        [it.profile.cpu_seconds, it.perf_record.cpu_seconds + it.perf_report.cpu_seconds]
            .map(|it| it * 1e3)
    });
    row("peak memory", " MB", Some(1.0 / 3.0), &|it| {
        [it.profile.bytes, it.perf_record.bytes.max(it.perf_report.bytes)].map(|it| it as f64 / 1e6)
    });
    row("the recording", " kB", Some(1.0 / 190.0), &|it| it.bytes.map(|bytes| bytes / 1e3));
    // perf prints each row's tree by default, and rperf only with `-g`.
    let reports =
        [("`report`", Some(0.1)), ("`report -g`", None), ("`report -g` on perf's file", Some(1.0))];
    for (index, (name, most)) in reports.into_iter().enumerate() {
        row(name, " ms", most, &|it| {
            [&it.reports[index], &it.perf_report].map(|it| it.wall_seconds * 1e3)
        });
    }
    row("`report`'s memory", " MB", Some(0.25), &|it| {
        [&it.reports[0], &it.perf_report].map(|it| it.bytes as f64 / 1e6)
    });
    println!("\nIn rperf's last run: {}", quality(bench)?);

    let steady = "./deep 30 60";
    bench.shell(&format!("\"$RPERF\" record -- {steady} & {PERF_RECORD} {steady} && wait $!"))?;
    println!("\n60 s of a steady workload: {}\n", quality(bench)?);
    print_heading("perf");
    let sizes = [bench.size("rperf.data")? / 1e3, bench.size("perf.data")? / 1e3];
    print_row("the recording", " kB", &[sizes], &Target::RatioAtMost(0.0005));
    Ok(())
}

/// What a low cost must not be bought with, in the last recording.
pub fn quality(bench: &Bench) -> Result<String> {
    let report = bench.shell("\"$RPERF\" report --format json -i rperf.data")?;
    let report: serde_json::Value = serde_json::from_slice(&report.stdout)?;
    let figure = |value: &serde_json::Value| value.as_f64().unwrap_or(f64::NAN);
    let lost: f64 =
        report["lost"].as_object().into_iter().flat_map(|it| it.values()).map(figure).sum();
    let (whole, samples) = (figure(&report["whole_stacks"]), figure(&report["samples"]));
    Ok(format!("{:.1}% whole, {:.2}% lost", 100.0 * whole, 100.0 * lost / (samples + lost)))
}
