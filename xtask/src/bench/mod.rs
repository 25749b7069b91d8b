//! Measures rperf beside its peers. `docs/benchmarks.md` tells the method.

mod hist;
mod measure;
mod page;
mod profile;
#[path = "../../../tests/harness/programs.rs"]
mod programs;
mod report;
mod stacks;
mod stat;
mod table;
mod top;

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
    /// How many stacks are whole
    Stacks,
    /// Reading the recordings of a compile
    Report,
    /// `top` on a busy machine, for some 15 minutes
    Top,
    /// The page of a large profile
    Page,
    /// What `hist runq` adds to a context switch
    Hist,
    /// `stat` and `list`
    Stat,
}

pub fn run(args: &Args) -> Result<()> {
    let tools = [
        install::CHROMIUM,
        install::GCC,
        install::GXX,
        install::MAKE,
        install::PERF,
        install::RUNQLAT,
        hist::BPFTRACE,
    ];
    install::packages(&[&tools, install::PROFILED].concat())?;
    install::node_packages()?;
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
    let is_wanted = |part: Part| args.only.is_none_or(|only| only == part);
    if is_wanted(Part::Profile) {
        profile::run(&rperf, folder.path(), args.rounds)?;
    }
    if is_wanted(Part::Stacks) {
        stacks::run(&rperf, folder.path(), args.rounds)?;
    }
    if is_wanted(Part::Report) {
        report::run(&rperf, folder.path(), args.rounds)?;
    }
    if is_wanted(Part::Top) {
        top::run(&rperf, folder.path(), args.rounds)?;
    }
    if is_wanted(Part::Page) {
        page::run(&rperf, folder.path(), args.rounds)?;
    }
    if is_wanted(Part::Hist) {
        hist::run(&rperf, folder.path(), args.rounds)?;
    }
    if is_wanted(Part::Stat) {
        stat::run(&rperf, args.rounds)?;
    }
    Ok(())
}

/// Builds a C program of the repository into `folder`, as the tests build theirs.
fn compile(folder: &Path, source: &str) -> Result<()> {
    let source = root().join(source);
    let program = source.file_stem().unwrap_or_default().display();
    shell::run(
        Command::new("make")
            .args(["--silent", "custom", "--file"])
            .arg(root().join("tests/workloads/Makefile"))
            .args([format!("SOURCE={}", source.display()), format!("FLAGS=-o {program}")])
            .current_dir(folder),
    )
}
