//! Measures rperf beside its peers. `docs/benchmarks.md` tells the method.

mod agent;
mod bystander;
mod function;
mod hist;
mod jits;
mod languages;
mod machine;
mod measure;
mod memory;
mod page;
mod profile;
#[path = "../../../tests/harness/programs.rs"]
mod programs;
mod report;
mod sample;
mod script;
mod shell;
mod stacks;
mod stat;
mod table;
mod timeline;
mod top;
mod tracing;
mod waits;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use self::shell::Bench;
use crate::install;
use crate::shell::{as_root, build_rperf, cargo, is_root, read, root, target_dir};

/// The commit of the first release.
const FIRST_RELEASE: &str = "7f42ab5";

#[derive(clap::Args)]
pub struct Args {
    /// Measure only these
    only: Vec<Part>,

    /// How many times to run each command
    #[arg(long, default_value = "7", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH", overrides_with = "rperf")]
    rperf: Option<PathBuf>,

    /// Set this binary of the first release beside it, and build none
    #[arg(long, value_name = "PATH", overrides_with = "first")]
    first: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// The wall time added to short commands
    Profile,
    /// What a sample costs, and how costs grow
    Sample,
    /// What Python's frames cost
    Languages,
    /// What Java's and Node's frames cost
    Jits,
    /// `profile -a` on a busy machine
    Machine,
    /// `record --push` on a busy machine, for some 6 minutes
    Agent,
    /// What a task that is not the target loses
    Bystander,
    /// How many stacks are whole
    Stacks,
    /// Profiling a compile, and reading its recordings
    Report,
    /// Reading a gigabyte of `perf script` text
    Script,
    /// `top` on a busy machine, for some 15 minutes
    Top,
    /// The page of a large profile
    Page,
    /// What `--timeline` adds, and the page of a million samples
    Timeline,
    /// What `hist runq` adds to a context switch
    Hist,
    /// What `hist func:` adds to a call
    Function,
    /// The memory of `--wall` on many threads
    Waits,
    /// What `trace`, a USDT histogram and `lock` add
    Tracing,
    /// What `--memory` adds to allocations
    Memory,
    /// `stat` and `list`
    Stat,
}

pub fn run(args: &Args) -> Result<()> {
    let tools = [
        install::CHROMIUM,
        install::GCC,
        install::GXX,
        install::HEAPTRACK,
        install::JQ,
        install::MAKE,
        install::PERF,
        install::RUNQLAT,
        install::SDT,
        install::STRACE,
        hist::BPFTRACE,
    ];
    install::packages(&[&tools, install::PROFILED].concat())?;
    install::node_packages()?;
    let rperf = args.rperf.as_ref().map_or_else(build_rperf, |path| Ok(path.canonicalize()?))?;
    let first =
        args.first.as_ref().map_or_else(build_first_release, |path| Ok(path.canonicalize()?))?;
    if !is_root() {
        let mut again = as_root(env::current_exe()?);
        again.args(env::args_os().skip(1)).arg("--rperf").arg(rperf).arg("--first").arg(first);
        return crate::shell::run(&mut again);
    }
    let folder = tempfile::tempdir()?;
    let bench = &Bench { rperf: &rperf, first: &first, folder: folder.path() };
    bench.shell("make -sf $WORKLOADS/Makefile timed deep horde volley brief small")?;
    bench.compile("xtask/workloads/gaps.c", "-o gaps")?;
    println!("{}", read(Command::new("uname").arg("-srm"))?);
    println!("{}", read(Command::new("perf").arg("--version"))?);
    println!(
        "Medians of {} rounds, with the least and the most, and 95% confidence intervals in brackets.",
        args.rounds
    );
    for part in
        Part::value_variants().iter().filter(|it| args.only.is_empty() || args.only.contains(it))
    {
        let run = match part {
            Part::Profile => profile::run,
            Part::Sample => sample::run,
            Part::Languages => languages::run,
            Part::Jits => jits::run,
            Part::Machine => machine::run,
            Part::Agent => agent::run,
            Part::Stacks => stacks::run,
            Part::Report => report::run,
            Part::Script => script::run,
            Part::Top => top::run,
            Part::Page => page::run,
            Part::Timeline => timeline::run,
            Part::Hist => hist::run,
            Part::Function => function::run,
            Part::Waits => waits::run,
            Part::Tracing => tracing::run,
            Part::Memory => memory::run,
            Part::Bystander => bystander::run,
            Part::Stat => stat::run,
        };
        run(bench, args.rounds)?;
    }
    Ok(())
}

fn build_first_release() -> Result<PathBuf> {
    let folder = target_dir().join("first-release");
    let binary = folder.join("target/release/rperf");
    if !binary.exists() {
        let unpack = format!("mkdir -p \"$0\" && git archive {FIRST_RELEASE} | tar -xC \"$0\"");
        crate::shell::run(
            Command::new("sh").args(["-c", &unpack]).arg(&folder).current_dir(root()),
        )?;
        let mut build = cargo("build --release --locked --package rperf");
        crate::shell::run(
            build.current_dir(&folder).env("CARGO_TARGET_DIR", folder.join("target")),
        )?;
    }
    Ok(binary)
}
