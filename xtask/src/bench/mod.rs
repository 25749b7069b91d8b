//! Measures rperf beside its peers. `docs/benchmarks.md` tells the method.

mod measure;
mod profile;
mod stat;
mod table;

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::install;
use crate::shell::{self, as_root, is_root, root};

#[derive(clap::Args)]
pub struct Args {
    /// Measure only this
    only: Option<Part>,

    /// How many times to run each command
    #[arg(long, default_value = "7", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH", overrides_with = "rperf")]
    rperf: Option<std::path::PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Profile,
    /// `stat` and `list`
    Stat,
}

pub fn run(args: &Args) -> Result<()> {
    install::packages(&[install::GCC, install::GXX, install::PERF])?;
    let rperf =
        args.rperf.as_ref().map_or_else(shell::build_rperf, |path| Ok(path.canonicalize()?))?;
    if !is_root() {
        let mut again = as_root(env::current_exe()?);
        return shell::run(again.args(env::args_os().skip(1)).arg("--rperf").arg(rperf));
    }
    let folder = tempfile::tempdir()?;
    compile(folder.path(), "tests/workloads/timed.c")?;
    println!("{}", shell::read(Command::new("uname").arg("-srm"))?);
    println!("{}", shell::read(Command::new("perf").arg("--version"))?);
    println!("Medians of {} rounds, with the least and the most.", args.rounds);
    if args.only != Some(Part::Stat) {
        profile::run(&rperf, folder.path(), args.rounds)?;
    }
    if args.only != Some(Part::Profile) {
        stat::run(&rperf, args.rounds)?;
    }
    Ok(())
}

/// Builds a C program of the repository into `folder`.
fn compile(folder: &Path, source: &str) -> Result<()> {
    let source = root().join(source);
    let program = folder.join(source.file_stem().unwrap_or_default());
    let flags = ["-O2", "-g", "-fno-omit-frame-pointer", "-Wall", "-Wextra", "-Werror", "-o"];
    shell::run(Command::new("gcc").args(flags).arg(program).arg(source))
}
