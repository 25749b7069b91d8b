//! The `rperf` command.

fn main() -> std::process::ExitCode {
    rperf::run(std::env::args_os().collect())
}
