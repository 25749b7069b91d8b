//! Runs the benchmark's lines in its folder.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

use super::measure::{Cost, measure};
use crate::shell::root;

/// The only way in which perf gives whole stacks without frame pointers.
pub const PERF_RECORD: &str =
    "perf record -q --no-bpf-event --call-graph dwarf -e cpu-clock -F 999 -o perf.data --";
pub const PERF_REPORT: &str = "perf report --no-inline --stdio -i perf.data";

/// With this much work for it, the compile takes about 10 s.
const KINDS: &str = "3";

pub struct Bench<'a> {
    pub rperf: &'a Path,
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
