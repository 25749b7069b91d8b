//! The command line: one file for each command, and one for each group of flags that they share.

mod accepted;
mod annotations;
pub mod commands;
pub mod flags;
pub mod output;
mod perf_syntax;
pub mod session;
mod terminal_files;
mod unsupported;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use self::commands::{
    annotate, cargo, completions, diff, doctor, hist, list, lock, manual, profile, push, record,
    report, sched, script, stat, top, trace,
};
use self::flags::operands;
use crate::base::diagnostics;
use crate::base::error::Result;

/// A Linux profiler for people who know perf, which adds up its samples in the kernel
#[derive(Parser)]
#[command(name = "rperf", version, args_override_self = true, defer = true)]
#[command(after_help = "\
Examples:
  sudo rperf profile -a 5     where the whole machine's time goes
  sudo rperf top              the same, live
  rperf profile --help        a command's flags")]
enum Cli {
    /// Sample call stacks, print a report and keep the recording
    Profile(Box<profile::Args>),
    /// Show a live profile
    Top(Box<top::Args>),
    /// Sample call stacks into a recording
    Record(Box<record::Args>),
    /// Show where a recording's time went
    Report(Box<report::Args>),
    /// Show a function's instructions, each with its share of the samples
    Annotate(Box<annotate::Args>),
    /// Compare two recordings
    Diff(Box<diff::Args>),
    /// Print a recording's samples, as `perf script` does
    Script(Box<script::Args>),
    /// Send a recording to a profile store, such as Pyroscope
    Push(Box<push::Args>),
    /// Make histograms of waits, of system calls, of a function or of any tracepoint
    Hist(Box<hist::Args>),
    /// Rank locks by the time waited for them, with who waited and who held them
    Lock(Box<lock::Args>),
    /// Print a line for each system call, tracepoint or probe, as `perf trace` does
    Trace(Box<trace::Args>),
    /// Record the scheduler's switches, and show who waited for a CPU, as `perf sched` does
    Sched(Box<sched::Args>),
    /// Count events, as `perf stat` does
    Stat(Box<stat::Args>),
    /// Build a Rust program, test or benchmark, and profile it; also run as `cargo rperf`
    Cargo(Box<cargo::Args>),
    /// List the events that this machine has
    List(list::Args),
    /// Check what works on this machine, and how to fix what does not
    Doctor(doctor::Args),
    /// Print a shell completion script
    Completions(completions::Args),
    /// Write a man page for each command
    Manual(manual::Args),
}

/// Runs rperf on a command line, the program's name first, and gives its exit status.
///
/// It takes the process over, so call it once, while there is only one thread. It forks to launch a
/// command, catches signals, sets the logger and the panic hook, and raises the limit on open files.
#[must_use]
pub fn run(words: Vec<OsString>) -> ExitCode {
    ExitCode::from(dispatch(words).unwrap_or_else(|error| {
        diagnostics::report(&error);
        error.status
    }))
}

fn dispatch(words: Vec<OsString>) -> Result<u8> {
    let words = cargo::arranged::<Cli>(words);
    let command = words.get(1).map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
    let has_command = Cli::has_subcommand(&command);
    let parsed = operands::parse(words.clone(), perf_syntax::parse, |cli| match cli {
        Cli::Profile(args) => Some(&mut args.capture.operands),
        Cli::Top(args) => Some(&mut args.capture.operands),
        Cli::Record(args) => Some(&mut args.capture.operands),
        Cli::Hist(args) => {
            args.operands.takes_subject = args.takes_subject();
            Some(&mut args.operands)
        }
        Cli::Lock(args) => Some(args.operands()),
        Cli::Trace(args) => Some(&mut args.operands),
        Cli::Sched(args) => args.operands(),
        Cli::Stat(args) => Some(&mut args.operands),
        _ => None,
    });
    match parsed {
        Ok(Cli::Profile(args)) => profile::run(&args),
        Ok(Cli::Top(args)) => top::run(&args),
        Ok(Cli::Record(args)) => record::run(&args),
        Ok(Cli::Report(args)) => report::run(&args),
        Ok(Cli::Annotate(args)) => annotate::run(&args),
        Ok(Cli::Diff(args)) => diff::run(&args),
        Ok(Cli::Script(args)) => script::run(&args),
        Ok(Cli::Push(args)) => push::run(&args),
        Ok(Cli::Hist(args)) => hist::run(&args),
        Ok(Cli::Lock(args)) => lock::run(&args),
        Ok(Cli::Trace(args)) => trace::run(&args),
        Ok(Cli::Sched(args)) => sched::run(&args),
        Ok(Cli::Stat(args)) => stat::run(&args),
        Ok(Cli::Cargo(args)) => cargo::run(&args),
        Ok(Cli::List(args)) => list::run(&args),
        Ok(Cli::Doctor(args)) => doctor::run(&args),
        Ok(Cli::Completions(args)) => completions::run(&args, Cli::command()),
        Ok(Cli::Manual(args)) => manual::run(&args, Cli::command()),
        Err(mut message) => {
            let unsupported_error = match (message.kind(), message.get(ContextKind::InvalidArg)) {
                _ if command == "sched" => sched::refusal(&words, &message),
                (ErrorKind::InvalidSubcommand, _) => unsupported::command(&command),
                (ErrorKind::UnknownArgument, Some(ContextValue::String(flag))) => {
                    unsupported::flag(&command, flag)
                }
                (ErrorKind::InvalidValue, Some(ContextValue::String(usage))) => {
                    let value = message.get(ContextKind::InvalidValue).map(ToString::to_string);
                    unsupported::value(&command, usage, &value.unwrap_or_default())
                }
                _ => None,
            };
            unsupported_error.map_or(Ok(()), Err)?;
            // clap would suggest `-- --flag`, which runs the flag as a command.
            message.remove(ContextKind::Suggested);
            if matches!(message.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument)
                && !has_command
            {
                let tip =
                    "`profile` samples and reports; `rperf --help` lists the other commands".into();
                message.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
            }
            // A closed pipe needs no help text or error.
            let _ = message.print();
            Ok(message.exit_code().cast_unsigned() as u8)
        }
    }
}
