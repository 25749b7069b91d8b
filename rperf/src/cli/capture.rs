//! The capture that `profile` and `record` share: its flags, and its course.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::course::{Course, impatience};
use super::operands::Operands;
use super::sampling::SamplingArgs;
use super::target::{Purpose, TargetArgs};
use crate::capture::{Capture, Sampling};
use crate::diagnostics;
use crate::error::Result;
use crate::profile::{CallGraph, Profile};
use crate::symbol::Symbolizer;
use crate::target::{Command, Scope, Target};

#[derive(clap::Args)]
pub struct CaptureArgs {
    #[command(flatten)]
    pub operands: Operands,

    /// Tell of rperf's own work, and print the verifier's log if it refuses
    #[arg(short, long)]
    verbose: bool,

    /// Print no warnings, hints or progress
    #[arg(short, long)]
    quiet: bool,

    /// Leave the code of the hottest functions out of the recording
    #[arg(long)]
    no_code: bool,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    sampling: SamplingArgs,
}

/// What only `record` has flags for.
pub struct Extras {
    /// Whether the target includes what it starts.
    pub inherits: bool,
    pub delay: Duration,
}

impl Default for Extras {
    fn default() -> Self {
        Self { inherits: true, delay: Duration::ZERO }
    }
}

/// A capture whose flags have been checked.
pub struct Plan<'a> {
    args: &'a CaptureArgs,
    duration: Option<Duration>,
    samplings: Vec<Sampling>,
}

impl CaptureArgs {
    pub fn plan(&self) -> Result<Plan<'_>> {
        diagnostics::init(self.verbose, self.quiet);
        self.target.check_for_stray_ids(&self.operands)?;
        Ok(Plan {
            args: self,
            duration: self.operands.duration()?,
            samplings: self.sampling.resolve()?,
        })
    }
}

impl Plan<'_> {
    /// Gives the command's exit status too. With `owns_stdout`, the command may not write there.
    pub fn measure(self, extras: &Extras, owns_stdout: bool) -> Result<(Profile, u8)> {
        let words = &self.args.operands.command;
        let command =
            (!words.is_empty()).then(|| Command::prepare(words, owns_stdout)).transpose()?;
        let program = command.as_ref().map(|command| command.program.as_str());
        let is_timed = self.duration.is_some() || command.is_some();
        let parts = self.samplings.into_iter().map(|sampling| {
            let mut target = self.args.target.resolve(program, is_timed, Purpose::Sampling)?;
            if !extras.inherits {
                target.scope.disinherit(command.as_ref().map(Command::pid));
            }
            Ok((target, sampling))
        });
        let parts = parts.collect::<Result<_>>()?;

        let (profile, status) = super::block_on(measure(
            parts,
            extras.delay,
            self.duration,
            command,
            !self.args.no_code,
        ))?;
        diagnostics::clear_progress();
        if profile.samples().next().is_none() {
            diagnostics::hint(if profile.events[0].rate.is_some() {
                "no sample hit the target: it was idle or waiting, or ran too briefly for this `-F`"
            } else {
                "no such event came in the target"
            });
        }
        Ok((profile, status))
    }
}

/// Each event has a capture of its own, and so a target.
async fn measure(
    parts: Vec<(Target, Sampling)>,
    delay: Duration,
    duration: Option<Duration>,
    command: Option<Command>,
    keeps_code: bool,
) -> Result<(Profile, u8)> {
    let mut course = Course::new(duration, command)?;
    let progress = course.progress("Profiling", &parts[0].0);
    let is_sampled = matches!(parts[0].0.scope, Scope::Everything);
    let (symbolizer, sightings) = Symbolizer::start(is_sampled)?;
    let launched = course.launched();
    let captures = (parts.into_iter()).map(move |(target, sampling)| {
        Capture::prepare(target, launched, sampling, sightings.clone())
    });
    let mut captures: Vec<Capture> = captures.collect::<Result<_>>()?;
    // On a quiet machine, rperf's own start would head the report.
    while is_sampled && !symbolizer.is_ready() {
        sleep(Duration::from_millis(1)).await;
    }

    if delay.is_zero() {
        captures.iter_mut().try_for_each(Capture::start)?;
    }
    course.release()?;
    {
        let end = course.end(delay).shared();
        let runs = captures.iter_mut().map(async |capture| {
            if !delay.is_zero() {
                capture.start_after(delay, end.clone()).await?;
            }
            capture.run_until(end.clone(), &progress).await;
            capture.stop()
        });
        join_all(runs).await.into_iter().collect::<Result<()>>()?;
    }
    let results = captures.into_iter().map(Capture::finish).collect::<Result<_>>()?;
    let status = course.stop().await?;

    let mut profile = symbolizer.finish(results, keeps_code, impatience()).await;
    profile.remove_tracing_frames();
    if !profile.header.with_idle {
        profile.remove_idle_loop();
    }
    // Only now, since the kernel's callers tell the idle loop from the work that interrupts it.
    if profile.header.call_graph == Some(CallGraph::None) {
        profile.remove_callers();
    }
    Ok((profile, status))
}
