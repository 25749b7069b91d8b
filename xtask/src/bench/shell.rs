//! Runs the benchmark's lines in its folder.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::measure::{Cost, measure};
use crate::shell::root;

/// The only way in which perf gives whole stacks without frame pointers.
pub const PERF_RECORD: &str =
    "perf record -q --no-bpf-event --call-graph dwarf -e cpu-clock -F 999 -o perf.data --";
pub const PERF_REPORT: &str = "perf report --no-inline --stdio -i perf.data";

/// This build and the first release, in a line.
pub const BOTH: [&str; 2] = ["\"$RPERF\"", "\"$FIRST\""];

/// With this much work for it, the compile takes about 10 s.
const KINDS: &str = "3";

pub struct Bench<'a> {
    pub rperf: &'a Path,
    /// The first release's binary.
    pub first: &'a Path,
    pub folder: &'a Path,
}

impl Bench<'_> {
    pub fn shell(&self, line: &str) -> Result<Output> {
        let output = self.command(line).output()?;
        ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(output)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(self.folder)
            .env("RPERF", self.rperf)
            .env("FIRST", self.first)
            .env("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"))
            .env("WORKLOADS", root().join("tests/workloads"))
            .env("KINDS", KINDS)
            // perf keeps a cache below the home folder, and would ask a server for debug files.
            .env("HOME", self.folder)
            .env_remove("DEBUGINFOD_URLS");
        command
    }

    /// The line is one program, which takes the shell's place.
    pub fn cost(&self, line: &str) -> Result<Cost> {
        measure(&mut self.command(&format!("exec {line}")))
    }

    /// The same for a tool on a workload, whose own CPU time is taken off.
    pub fn cost_on(&self, tool: &str, workload: &str) -> Result<Cost> {
        let cost = self.cost(&format!("{tool} ./timed used {workload}"))?;
        Ok(Cost {
            cpu_seconds: cost.cpu_seconds - self.read("used")?.parse::<f64>()? / 1e9,
            ..cost
        })
    }

    /// The first line of the output that is a number.
    pub fn number(&self, line: &str) -> Result<f64> {
        let text = String::from_utf8(self.shell(line)?.stdout)?;
        text.lines()
            .find_map(|line| line.parse().ok())
            .with_context(|| format!("no figure from {line}"))
    }

    /// Measures while a tool runs, from when it has printed its `greeting`.
    pub fn during<T>(
        &self,
        (line, greeting): (&str, &str),
        measure: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut tool = self.command(line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut lines = BufReader::new(tool.stdout.take().context("it has no output")?).lines();
        let is_ready = lines.any(|said| said.is_ok_and(|said| said.starts_with(greeting)));
        let result = measure();
        kill(Pid::from_raw(tool.id().cast_signed()), Signal::SIGTERM)?;
        lines.for_each(drop);
        let status = tool.wait()?;
        ensure!(
            is_ready && (status.success() || status.signal() == Some(Signal::SIGTERM as i32)),
            "`{line}` failed"
        );
        result
    }

    /// The CPU time of the first workload under `tool`, in percent of that of the second, and then 100.
    ///
    /// The machine's speed drifts by far more than a percent, so the two share one CPU at one time.
    pub fn side_by_side(&self, tool: &str, [first, second]: [&str; 2]) -> Result<[f64; 2]> {
        self.shell(&format!(
            "rm -f go; mkfifo go; \
             {tool} taskset -c 0 sh -c ': > go; exec ./timed first \"$@\"' - {first} & \
             cat go; taskset -c 0 ./timed second {second} && wait $!"
        ))?;
        Ok([
            100.0 * self.read("first")?.parse::<f64>()? / self.read("second")?.parse::<f64>()?,
            100.0,
        ])
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.folder.join(name))?)
    }

    pub fn size(&self, name: &str) -> Result<f64> {
        Ok(fs::metadata(self.folder.join(name))?.len() as f64)
    }

    /// Builds a C program of the repository, as the tests build theirs. `flags` name the result.
    pub fn compile(&self, source: &str, flags: &str) -> Result<()> {
        let choices = format!("SOURCE=$WORKLOADS/../../{source} FLAGS='{flags}'");
        self.shell(&format!("make -sf $WORKLOADS/Makefile custom {choices}")).map(drop)
    }
}

/// The number that `text` has before `words`.
pub fn figure_before(text: &str, words: &str) -> Result<f64> {
    let (before, _) = text.split_once(words).with_context(|| format!("no `{words}` in: {text}"))?;
    Ok(before.rsplit([' ', '(', '\n']).next().unwrap_or_default().parse()?)
}

/// Measures each of some tools in one round. They take turns at going first.
pub fn in_turn<T: Default, const N: usize>(
    round: u32,
    mut measure: impl FnMut(usize) -> Result<T>,
) -> Result<[T; N]> {
    let mut results: [T; N] = std::array::from_fn(|_| T::default());
    for tool in (0..N).map(|turn| (round as usize + turn) % N) {
        results[tool] = measure(tool)?;
    }
    Ok(results)
}
