//! The command line: one file for each command, and one for each group of flags that they share.

mod duration;
mod operands;
mod output;
mod profile;
mod sampling;
mod target;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand};

use crate::diagnostics;
use crate::error::Result;

/// A Linux profiler with perf's flags that adds up its samples in the kernel
#[derive(Parser)]
#[command(name = "rperf", version, args_override_self = true)]
enum Cli {
    /// Sample call stacks, print a report and keep the recording
    Profile(profile::Args),
}

/// Runs rperf on a command line, the program's name first, and gives its exit status.
///
/// It catches signals and, to launch a command, forks: call it from a process with one thread.
#[must_use]
pub fn run(words: Vec<OsString>) -> ExitCode {
    ExitCode::from(dispatch(words).unwrap_or_else(|error| {
        diagnostics::report(&error);
        error.status
    }))
}

fn dispatch(words: Vec<OsString>) -> Result<u8> {
    let has_command =
        words.get(1).is_some_and(|word| word.to_str().is_some_and(Cli::has_subcommand));
    let parsed = operands::parse(words, |Cli::Profile(args)| &mut args.operands);
    match parsed {
        Ok(Cli::Profile(args)) => profile::run(&args),
        Err(mut message) => {
            // clap would suggest `-- --flag`, which runs the flag as a command.
            message.remove(ContextKind::Suggested);
            if matches!(message.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument)
                && !has_command
            {
                let tip = "to sample and report, use `rperf profile`".into();
                message.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
            }
            // It is the help or a mistake, and whoever closed the pipe wants no more of either.
            let _ = message.print();
            Ok(message.exit_code().cast_unsigned() as u8)
        }
    }
}
