//! `rperf profile`.

use std::future::pending;
use std::time::Duration;

use log::info;
use tokio::time::sleep;

use super::operands::Operands;
use super::output::OutputArgs;
use super::sampling::SamplingArgs;
use super::target::{Purpose, TargetArgs};
use crate::capture::{Capture, Sampling};
use crate::diagnostics;
use crate::error::Result;
use crate::profile::query::Summary;
use crate::profile::{CallGraph, Profile};
use crate::signals::Interrupts;
use crate::symbol::Symbolizer;
use crate::target::{Command, Scope, Target};

const EXAMPLES: &str = "\
Examples:
  sudo rperf profile -a 5                   the whole machine, for 5 seconds
  sudo rperf profile -p 1234                a process, until it ends or Ctrl-C
  sudo rperf profile make -j8               a command and all that it starts
  sudo rperf profile -a 5 -o out.folded     stacks for a flame graph";

/// One Ctrl-C or `timeout` can arrive as two signals, so those that follow so soon mean nothing.
const ECHO_TIME: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    pub operands: Operands,

    /// Tell of rperf's own work, and print the verifier's log if it refuses
    #[arg(short, long)]
    verbose: bool,

    /// Print no warnings, hints or progress
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    sampling: SamplingArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    args.target.check_for_stray_ids(&args.operands)?;
    let duration = args.operands.duration()?;
    let sampling = args.sampling.resolve()?;
    let outputs = args.output.resolve()?;
    let words = &args.operands.command;
    let command =
        (!words.is_empty()).then(|| Command::prepare(words, outputs.owns_stdout())).transpose()?;
    let program = command.as_ref().map(|command| command.program.as_str());
    let is_timed = duration.is_some() || command.is_some();
    let target = args.target.resolve(program, is_timed, Purpose::Sampling)?;

    let (profile, status) = super::block_on(measure(target, sampling, duration, command))?;
    diagnostics::clear_progress();
    let summary = Summary::of(&profile);
    if summary.total.samples == 0 {
        diagnostics::hint(
            "no sample hit the target: it was idle or waiting, or ran too briefly for this `-F`",
        );
    }
    outputs.write(&summary)?;
    Ok(status)
}

async fn measure(
    target: Target,
    sampling: Sampling,
    duration: Option<Duration>,
    mut command: Option<Command>,
) -> Result<(Profile, u8)> {
    let mut interrupts = Interrupts::catch()?;
    let progress = progress(&target, duration, command.is_some());
    let is_sampled = matches!(target.scope, Scope::Everything);
    let (symbolizer, sightings) = Symbolizer::start(is_sampled)?;
    let mut capture =
        Capture::prepare(target, command.as_ref().map(Command::pid), sampling, sightings)?;
    // On a quiet machine, rperf's own start would head the report.
    while is_sampled && !symbolizer.is_ready() {
        sleep(Duration::from_millis(1)).await;
    }

    capture.start()?;
    command.as_mut().map(Command::release).transpose()?;
    let mut was_interrupted = false;
    let end = async {
        tokio::select! {
            biased;
            () = interrupts.next() => was_interrupted = true,
            Some(()) = async { sleep(duration?).await; Some(()) } => {}
            Some(_) = async { Some(command.as_mut()?.exited().await) } => {}
        }
    };
    capture.run_until(end, progress).await;
    let (header, stacks) = capture.finish()?;
    let status = match &mut command {
        Some(command) => command.stop(was_interrupted).await?,
        None => 0,
    };

    let mut profile = symbolizer.finish(header, stacks, impatience()).await;
    if !profile.header.with_idle {
        profile.remove_idle_loop();
    }
    // Only now, since the kernel's callers tell the idle loop from the work that interrupts it.
    if profile.header.call_graph == CallGraph::None {
        profile.remove_callers();
    }
    Ok((profile, status))
}

/// Gives what redraws the progress line. A command shares the terminal, so it gets one fixed line.
fn progress(
    target: &Target,
    duration: Option<Duration>,
    has_command: bool,
) -> impl FnMut(Duration) + use<> {
    let start = format!("Profiling {}", target.description);
    if has_command && diagnostics::shows_progress() {
        info!("{start}; Ctrl-C ends early");
    }
    let total =
        duration.map(|duration| format!(" of {:.1} s", duration.as_secs_f64())).unwrap_or_default();
    move |elapsed| {
        if !has_command {
            diagnostics::progress(&format!(
                "{start}: {:.1} s{total}; Ctrl-C ends it",
                elapsed.as_secs_f64()
            ));
        }
    }
}

/// Ready once the user has tired of waiting for debug information.
async fn impatience() {
    sleep(ECHO_TIME).await;
    diagnostics::progress("Reading debug information; Ctrl-C skips it");
    match Interrupts::catch() {
        Ok(mut interrupts) => interrupts.next().await,
        Err(_) => pending().await,
    }
}
