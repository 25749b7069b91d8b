//! Runs libFuzzer on rperf's parsers.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::install::{self, Package};
use crate::shell::{cargo, root, run, target_dir};

const TARGETS: [&str; 6] = ["arguments", "recording", "perf-data", "elf", "kernel", "runtime"];

const LIBRARY: &str = "/usr/lib/llvm-14/lib/libFuzzer.a";
const LIBFUZZER: Package =
    Package { name: "libfuzzer-14-dev", check: "test -e /usr/lib/llvm-14/lib/libFuzzer.a" };

const BUILD: &str = "rustc --profile fuzzed --locked --package rperf --lib --crate-type staticlib";
/// The libraries are instrumented too, since they do much of the parsing.
const FLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub struct Args {
    /// Run only these targets
    #[arg(value_parser = TARGETS)]
    targets: Vec<String>,

    /// How long each runs
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

pub fn fuzz(args: &Args) -> Result<()> {
    install::packages(&[install::GXX, install::MAKE, install::PERF, install::SDT, LIBFUZZER])?;
    let folder = target_dir().join("fuzz");
    fs::create_dir_all(&folder)?;
    let rules = root().join("tests/workloads/Makefile");
    run(Command::new("make").arg("-sf").arg(rules).arg("seeds").current_dir(&folder))?;
    // With a target named, build scripts go without the flags.
    let host = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    run(cargo(BUILD).args(["--target", &host]).env("RUSTFLAGS", FLAGS))?;
    let (rperf, fuzzer) =
        (target_dir().join(host).join("fuzzed/librperf.a"), folder.join("fuzzer"));
    run(Command::new("g++").arg(LIBRARY).arg(rperf).arg("-o").arg(&fuzzer))?;

    let mut failed = Vec::new();
    for target in TARGETS
        .into_iter()
        .filter(|&it| args.targets.is_empty() || args.targets.iter().any(|own| own == it))
    {
        let mut command = Command::new(&fuzzer);
        command
            .args(["-timeout=10", "-rss_limit_mb=3000", "-verbosity=0", "-print_final_stats=1"])
            .args([
                format!("-max_total_time={}", args.seconds),
                format!("-artifact_prefix={target}-"),
            ])
            .arg(format!("seeds/{target}"));
        eprintln!("xtask: fuzzing {target}");
        if run(command.env("RPERF_FUZZ", target).current_dir(&folder)).is_err() {
            failed.push(target);
        }
    }
    ensure!(
        failed.is_empty(),
        "{} has the inputs that broke {}",
        folder.display(),
        failed.join(", ")
    );
    Ok(())
}
