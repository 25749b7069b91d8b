//! `cargo rperf`. It hands over to the `rperf` beside it, so that an install links that code only once.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let rperf =
        env::current_exe().map_or_else(|_| "rperf".into(), |own| own.with_file_name("rperf"));
    let cause = Command::new(&rperf).arg0("cargo-rperf").args(env::args_os().skip(1)).exec();
    eprintln!("error: cannot run {}: {cause}\n hint: install rperf again", rperf.display());
    ExitCode::FAILURE
}
