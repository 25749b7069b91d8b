//! The flags of the capture that `profile`, `record` and `top` share.

use std::time::Duration;

use super::operands::Operands;
use super::output::Outputs;
use super::sampling::SamplingArgs;
use super::target::{Purpose, TargetArgs};
use crate::base::diagnostics;
use crate::base::error::Result;
use crate::base::event_loop::block_on;
use crate::cli::session::{Session, Setup};
use crate::collect::sampling::Sampling;
use crate::measure::event::RateLimitGuard;
use crate::measure::target::{Command, Streams};
use crate::model::profile::Profile;
use crate::model::query::key::SortKey;
use crate::runtime::expectation::likely_runtime;
use crate::symbol::{Detail, Search};

#[derive(clap::Args)]
pub struct CaptureArgs {
    #[command(flatten)]
    pub operands: Operands,

    /// Log what rperf is doing, and why the verifier refuses
    #[arg(short, long)]
    verbose: bool,

    /// Print no warnings, hints or progress
    #[arg(short, long)]
    quiet: bool,

    /// Do not embed the code of the hottest functions in the recording
    #[arg(long)]
    pub no_code: bool,

    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    sampling: SamplingArgs,
}

/// The capture options that differ between commands.
pub struct CaptureOptions {
    /// Whether the target includes what it starts.
    pub inherits: bool,
    pub delay: Duration,
    pub detail: Detail,
}

impl Default for CaptureOptions {
    fn default() -> Self {
        Self { inherits: true, delay: Duration::ZERO, detail: Detail::Code }
    }
}

/// A capture whose flags have been checked.
pub struct CapturePlan<'a> {
    args: &'a CaptureArgs,
    duration: Option<Duration>,
    samplings: Vec<Sampling>,
}

impl CaptureArgs {
    pub fn plan(&self) -> Result<CapturePlan<'_>> {
        diagnostics::init(self.verbose, self.quiet);
        self.target.check_for_stray_ids(&self.operands)?;
        Ok(CapturePlan {
            args: self,
            duration: self.operands.duration()?,
            samplings: self
                .sampling
                .resolve(&|| self.target.programs(&self.operands), self.target.is_of_cpus())?,
        })
    }
}

impl CapturePlan<'_> {
    /// Whether it has more events than there can be captures.
    pub fn has_many_tracepoints(&self) -> bool {
        self.samplings.iter().any(|it| it.tracepoints().is_some())
    }

    /// Whether a thread may be in several states.
    pub fn usual_keys(&self) -> Vec<SortKey> {
        let waits = self.samplings.iter().find(|it| it.counts_waits());
        SortKey::usual_with(waits.is_some_and(|it| it.overflow.is_some()), waits.is_some())
    }

    /// Changes the default length of a slice. `--slice` still wins.
    pub fn prefer_slices_of(&mut self, length: Duration) {
        for sampling in &mut self.samplings {
            sampling.slice = self.args.sampling.slice.unwrap_or(length);
        }
    }

    /// Has the tasks' lives kept, and with `timeline` each sample's time.
    pub fn keep_history(&mut self, timeline: bool) {
        for (index, sampling) in self.samplings.iter_mut().enumerate() {
            (sampling.keeps_times, sampling.keeps_tasks) = (timeline, index == 0);
        }
    }

    /// Finds the target. rperf must still have only one thread.
    pub fn set_up(self, choices: &CaptureOptions, streams: Streams) -> Result<Setup> {
        let uses_pmu = self.samplings.iter().any(Sampling::uses_pmu);
        let rate_limit = uses_pmu.then(RateLimitGuard::start).transpose()?;
        let preload = self.samplings.iter().find_map(|it| it.heap()?.preload.as_deref());
        let command = self.args.operands.prepare_with(streams, preload)?;
        let program = command.as_ref().map(|command| command.program.as_str());
        let is_timed = self.duration.is_some() || command.is_some();
        let runtime = likely_runtime(&self.args.operands.command);
        let expects_runtime = runtime.is_some();
        let parts = self.samplings.into_iter().map(|sampling| {
            let mut target = self.args.target.resolve(program, is_timed, Purpose::Sampling)?;
            if !choices.inherits {
                target.scope.disinherit(command.as_ref().map(Command::pid));
            }
            Ok((target, Sampling { expects_runtime, runtime_program: runtime.clone(), ..sampling }))
        });
        let parts = parts.collect::<Result<_>>()?;
        let detail =
            choices.detail.min(if self.args.no_code { Detail::Lines } else { Detail::Code });
        Ok(Setup {
            parts,
            command,
            delay: choices.delay,
            duration: self.duration,
            detail,
            rate_limit,
        })
    }

    /// Runs the capture. Gives the profile and the command's exit status.
    pub fn measure(self, choices: &CaptureOptions, outputs: &mut Outputs) -> Result<(Profile, u8)> {
        let has_spans = self
            .samplings
            .iter()
            .any(|it| it.trace.as_ref().is_some_and(|it| it.plan.has_spans != 0));
        let setup = self.set_up(choices, outputs.streams())?;
        let (mut profile, status) = block_on(async {
            Session::prepare(setup, Search::default()).await?.whole(outputs.checkpoints()).await
        })?;
        diagnostics::clear_progress();
        profile.drop_silent_events();
        outputs.spare_earlier_profile(&profile)?;
        if profile.samples().next().is_none() {
            diagnostics::hint(if has_spans {
                "no call was that slow; `rperf hist` shows how long they take"
            } else if profile.is_of_memory() {
                "the target's memory did not grow by as much as one sample; a smaller `-c` samples more closely"
            } else if profile.events[0].rate.is_some() {
                "no sample hit the target: it was idle or waiting, or ran too briefly for this `-F`"
            } else {
                "the event never fired in the target"
            });
        }
        Ok((profile, status))
    }
}
