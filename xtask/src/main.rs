//! rperf's development tasks: `cargo xtask --help`.

mod bench;
mod dist;
mod ebpf;
mod fuzz;
mod install;
mod layout;
mod offsets;
mod runtimes;
mod shell;
mod test;
mod vm;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "rperf's development tasks")]
enum Task {
    /// Measure rperf beside its peers, installing them
    Bench(bench::Args),
    /// Rebuild the committed eBPF objects, installing the tools that this needs
    BuildEbpf,
    /// Check the layout, formats and lints, of the eBPF programs too, and run no tests
    Check,
    /// Make a static binary and a Debian package for each architecture, in target/packages
    Dist {
        /// Only for this one
        #[arg(long)]
        arch: Option<vm::Guest>,
    },
    /// Fuzz each of rperf's parsers, for ten minutes
    Fuzz(fuzz::Args),
    /// Add a version to a runtime's table of offsets, from its headers
    Offsets(offsets::Args),
    /// Build rperf and run it, through sudo when not root
    #[command(disable_help_flag = true)]
    Run {
        /// rperf's arguments
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Run the tests of the languages' frames on every version that conda-forge has
    Runtimes {
        /// Run only the versions whose names start with one of these, such as ruby or python=3.13
        filters: Vec<String>,
    },
    /// Run the long tests of heavy loads, kills and faults, and print their figures
    Stress {
        /// Run only those whose names hold this
        filter: Option<String>,
    },
    /// Run every check and test, installing what they need
    Test {
        /// Run only the tests whose names hold this, and no checks
        filter: Option<String>,
    },
    /// Run the end-to-end tests in QEMU guests: x86-64 on Linux 6.1, and arm64 with a PMU
    Vm {
        /// Boot only this guest
        #[arg(long)]
        arch: Option<vm::Guest>,
        /// Run only the tests whose names hold one of these
        filters: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::BuildEbpf => ebpf::rebuild(),
        Task::Check => test::check(),
        Task::Dist { arch } => dist::run_for(&chosen(arch)),
        Task::Fuzz(args) => fuzz::fuzz(&args),
        Task::Offsets(args) => offsets::run(&args),
        Task::Runtimes { filters } => runtimes::run(&filters),
        Task::Stress { filter } => test::stress(filter.as_deref()),
        Task::Run { args } => {
            let error = shell::as_root(shell::build_rperf()?).args(args).exec();
            Err(error).context("cannot start rperf as root; is sudo installed?")
        }
        Task::Test { filter } => test::run(filter.as_deref()),
        Task::Vm { arch, filters } => {
            let machines = chosen(arch).into_iter().map(|guest| vm::prepare(guest, &filters));
            vm::run(&machines.collect::<Result<Vec<_>>>()?)
        }
    }
}

fn chosen(only: Option<vm::Guest>) -> Vec<vm::Guest> {
    only.map_or(vm::Guest::ALL.into(), |only| vec![only])
}
