//! `rperf profile` beside `perf record` and `perf report`, on commands of 1 to 2 seconds.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::measure::{Cost, measure};
use super::table::{Series, Target, print_heading, print_row};

const PERF_RECORD: &str = "record --no-bpf-event -g -e cpu-clock -F 999 -o perf.data --";

/// A command whose work grows with a number.
struct Workload {
    name: &'static str,
    /// A number that gives a run long enough to scale from.
    trial: f64,
    command: fn(u64) -> String,
}

const WORKLOADS: [Workload; 3] = [
    Workload { name: "A loop", trial: 1e9, command: |turns| format!("./count {turns}") },
    Workload {
        name: "dd from /dev/urandom",
        trial: 200.0,
        command: |blocks| format!("dd if=/dev/urandom of=/dev/null bs=1M count={blocks}"),
    },
    Workload {
        name: "A g++ compile",
        trial: 20.0,
        command: |types| format!("g++ -O2 -g -c -DTYPES={types} templates.cpp"),
    },
];

/// What a profiler adds to a command.
struct Overhead {
    wall_seconds: f64,
    cpu_seconds: f64,
    memory: u64,
    written: u64,
}

struct Bench<'a> {
    rperf: &'a Path,
    folder: &'a Path,
}

#[expect(clippy::cast_sign_loss, reason = "amounts of work are positive")]
pub fn run(rperf: &Path, folder: &Path, rounds: u32) -> Result<()> {
    super::compile(folder, "xtask/workloads/count.c")?;
    fs::copy(
        crate::shell::root().join("xtask/workloads/templates.cpp"),
        folder.join("templates.cpp"),
    )?;
    let bench = Bench { rperf, folder };
    for workload in &WORKLOADS {
        // This also brings every file into the page cache.
        let trial = format!("./timed used {}", (workload.command)(workload.trial as u64));
        bench.with_rperf(&trial)?;
        bench.with_perf(&trial)?;
        let per_second = workload.trial / bench.alone(&trial)?;

        let (mut alone, mut overheads) = (Vec::new(), Vec::new());
        for round in 0..rounds {
            let seconds = 1.0 + (f64::from(round) + 0.5) / f64::from(rounds);
            let line =
                format!("./timed used {}", (workload.command)((per_second * seconds) as u64));
            let (seconds, overhead) = bench.round(&line, round)?;
            alone.push(seconds);
            overheads.push(overhead);
        }
        println!("\n{}, alone {}:\n", workload.name, Series::from_iter(alone).show(" s", 2));
        print_table(&overheads);
    }
    Ok(())
}

fn print_table(rounds: &[[Overhead; 2]]) {
    let figure = |of: fn(&Overhead) -> f64| -> Vec<[f64; 2]> {
        rounds.iter().map(|tools| tools.each_ref().map(of)).collect()
    };
    print_heading("perf");
    print_row(
        "Wall time added",
        " ms",
        &figure(|it| it.wall_seconds * 1e3),
        &Target::RatioAtMost(0.5),
    );
    print_row("Tool's CPU time", " ms", &figure(|it| it.cpu_seconds * 1e3), &Target::None);
    print_row("Peak memory", " MB", &figure(|it| it.memory as f64 / 1e6), &Target::Under(100.0));
    print_row("Bytes written", " kB", &figure(|it| it.written as f64 / 1e3), &Target::None);
}

impl Bench<'_> {
    /// Gives the command's time alone, and what rperf and perf add. They take turns at going first.
    fn round(&self, line: &str, round: u32) -> Result<(f64, [Overhead; 2])> {
        let tools = [Self::with_rperf, Self::with_perf];
        let first = round as usize % 2;
        let (before, alone, after) =
            (tools[first](self, line)?, self.alone(line)?, tools[1 - first](self, line)?);
        let totals = if first == 0 { [before, after] } else { [after, before] };
        Ok((
            alone,
            totals.map(|total| Overhead { wall_seconds: total.wall_seconds - alone, ..total }),
        ))
    }

    fn alone(&self, line: &str) -> Result<f64> {
        let (program, args) = line.split_once(' ').unwrap_or((line, ""));
        Ok(self.step(&self.folder.join(program), args)?.wall_seconds)
    }

    fn with_rperf(&self, line: &str) -> Result<Overhead> {
        self.total(&[self.step(self.rperf, &format!("profile -- {line}"))?], "rperf.data")
    }

    fn with_perf(&self, line: &str) -> Result<Overhead> {
        let perf = Path::new("perf");
        let record = self.step(perf, &format!("{PERF_RECORD} {line}"))?;
        self.total(&[record, self.step(perf, "report -i perf.data --stdio")?], "perf.data")
    }

    fn step(&self, program: &Path, args: &str) -> Result<Cost> {
        let mut command = Command::new(program);
        // perf keeps a cache below the home folder, and would ask a server for debug files.
        command.env("HOME", self.folder).env_remove("DEBUGINFOD_URLS");
        measure(command.args(args.split(' ')).current_dir(self.folder))
    }

    /// Adds up a profiler's steps. The wall time still has the command's in it.
    fn total(&self, steps: &[Cost], recording: &str) -> Result<Overhead> {
        let command_cpu = fs::read_to_string(self.folder.join("used"))?.parse::<f64>()? / 1e9;
        Ok(Overhead {
            wall_seconds: steps.iter().map(|step| step.wall_seconds).sum(),
            cpu_seconds: steps.iter().map(|step| step.cpu_seconds).sum::<f64>() - command_cpu,
            memory: steps.iter().map(|step| step.bytes).max().unwrap_or(0),
            written: fs::metadata(self.folder.join(recording))?.len(),
        })
    }
}
