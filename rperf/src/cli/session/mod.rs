//! Runs the captures behind `profile`, `record` and `top`, in one piece or in periods.

mod stop_condition;
mod symbolizer_thread;

use std::future::pending;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

pub use self::stop_condition::{StopCondition, interrupt};
pub use self::symbolizer_thread::Sink;
use self::symbolizer_thread::SymbolizerThread;
use super::output::Checkpoints;
use crate::base::diagnostics;
use crate::base::error::{Context, Result};
use crate::base::progress::Busy;
use crate::binary::stacks::Captured;
use crate::collect::sampling::{Capture, Sampling, open_engine};
use crate::measure::event::RateLimitGuard;
use crate::measure::target::{Command, Scope, Target};
use crate::model::profile::Profile;
use crate::symbol::{Detail, OpenFileLookup, Search, Symbolizer};

/// The time between checkpoints. With the time to write one, a file is never ten seconds behind.
pub const CHECKPOINT: Duration = Duration::from_secs(8);

pub const NEVER: Duration = Duration::from_hours(100 * 365 * 24);

/// A capture whose target has been found, and whose command waits to be released.
pub struct Setup {
    /// Each event has a capture of its own, and so a target.
    pub parts: Vec<(Target, Sampling)>,
    pub command: Option<Command>,
    pub delay: Duration,
    pub duration: Option<Duration>,
    pub detail: Detail,
    pub rate_limit: Option<RateLimitGuard>,
}

#[derive(Clone, Copy)]
pub struct Periods {
    pub first: Duration,
    pub length: Duration,
    /// Whether `SIGUSR2` also ends a period.
    pub on_signal: bool,
}

pub struct Session {
    stop_condition: StopCondition,
    captures: Vec<Capture>,
    symbolizer: Symbolizer,
    progress: Box<dyn Fn(Duration)>,
    delay: Duration,
    detail: Detail,
    rate_limit: Option<RateLimitGuard>,
}

impl Session {
    /// Gets everything ready, and takes no sample yet.
    pub async fn prepare(setup: Setup, search: Search) -> Result<Self> {
        let Setup { parts, command, delay, duration, detail, rate_limit } = setup;
        let stop_condition = StopCondition::new(duration, command)?;
        let progress = Box::new(stop_condition.progress("Profiling", &parts[0].0));
        let is_sampled = matches!(parts[0].0.scope, Scope::Everything);
        // DWARF is slow to read, and that work would show in a profile of the whole machine.
        let early = if is_sampled { Detail::Symbols } else { detail };
        let early = (detail > Detail::Symbols).then_some(early);
        let (symbolizer, prefetch) = Symbolizer::start(early, search)?;
        let captures = parts.into_iter().map(|(target, sampling)| {
            Capture::prepare(
                target,
                stop_condition.launched(),
                sampling,
                prefetch.clone(),
                open_engine,
            )
        });
        let captures = captures.collect::<Result<_>>()?;
        // On a quiet machine, rperf's own start would head the report.
        while is_sampled && !symbolizer.is_ready() {
            sleep(Duration::from_millis(1)).await;
        }
        Ok(Self { stop_condition, captures, symbolizer, progress, delay, detail, rate_limit })
    }

    pub fn held(&self) -> OpenFileLookup {
        self.symbolizer.held()
    }

    /// Captures in one piece. Gives the profile and the command's exit status.
    pub async fn whole(self, checkpoints: Option<Checkpoints>) -> Result<(Profile, u8)> {
        let detail = self.detail;
        let (symbolizer_thread, captured, status) =
            self.run(None, pending::<()>(), checkpoints).await?;
        let _naming = Busy::with("Reading debug information (Ctrl-C skips it)".into());
        let mut profile = symbolizer_thread.finish()?.name(captured, detail, interrupt()).await;
        profile.tidy();
        Ok((profile, status))
    }

    /// Gives `sink` each period on another thread, until it wants no more or `quit` is ready. A
    /// period grows longer while the sink is behind.
    pub async fn in_periods(
        self,
        periods: Periods,
        quit: impl Future,
        sink: impl Sink,
    ) -> Result<u8> {
        let (symbolizer_thread, last, status) = self.run(Some(periods), quit, sink).await?;
        symbolizer_thread.give_last_period(last).await;
        symbolizer_thread.finish().map(|_| status)
    }

    /// Gives the last period, and the command's exit status.
    async fn run(
        self,
        periods: Option<Periods>,
        quit: impl Future,
        sink: impl Sink,
    ) -> Result<(SymbolizerThread, Vec<Captured>, u8)> {
        // Bound first, so that it is dropped after the captures.
        let _rate_limit = self.rate_limit;
        let Self { mut stop_condition, mut captures, symbolizer, progress, delay, detail, .. } =
            self;
        let between_checkpoints = sink.between_checkpoints().unwrap_or(NEVER);
        if between_checkpoints < NEVER {
            captures.iter_mut().for_each(Capture::keep_journal);
        }
        let progress = if periods.is_none() { progress } else { Box::new(drop) };
        let Periods { first, length, on_signal } =
            periods.unwrap_or(Periods { first: NEVER, length: NEVER, on_signal: false });
        let asked = on_signal.then(|| signal(SignalKind::user_defined2())).transpose();
        let mut asked = asked.cannot("catch signals")?;
        let symbolizer_thread = SymbolizerThread::start(symbolizer, detail, sink)?;

        let started = Instant::now();
        let end = start(&mut stop_condition, &mut captures, delay).await?;
        let end = first_of(first_of(end, quit), symbolizer_thread.closed()).shared();
        let (mut cut, mut checkpoint) =
            (Instant::now() + first, Instant::now() + between_checkpoints);
        loop {
            let is_cut_due = async {
                tokio::select! {
                    biased;
                    Some(()) = async { asked.as_mut()?.recv().await } => true,
                    () = symbolizer_thread.filled() => true,
                    () = sleep_until(cut.min(checkpoint)) => cut <= checkpoint,
                }
            };
            let is_cut_due = is_cut_due.shared();
            let pause = first_of(end.clone(), is_cut_due.clone()).shared();
            let runs = captures.iter_mut().map(|it| it.run_until(pause.clone(), &progress));
            if join_all(runs).await.contains(&true) || end.peek().is_some() {
                break;
            }
            let is_cut_due = is_cut_due.await;
            drop(pause);
            let now = Instant::now();
            checkpoint = now + between_checkpoints;
            if !is_cut_due {
                symbolizer_thread.offer_checkpoint(&mut captures)?;
                continue;
            }
            symbolizer_thread.offer_period(&mut captures)?;
            // After a stall, skip the missed periods.
            cut = (cut.min(now) + length).max(now + length / 2);
        }
        drop(end);
        let (mut last, length) = (finish(captures)?, started.elapsed());
        let status = stop_condition.stop().await?;
        for captured in &mut last {
            captured.header.failed_at_once = stop_condition.is_failure_at_once(status, length);
        }
        Ok((symbolizer_thread, last, status))
    }
}

impl Sink for Option<Checkpoints> {
    fn between_checkpoints(&self) -> Option<Duration> {
        self.as_ref().map(|_| CHECKPOINT)
    }

    fn take_checkpoint(&mut self, checkpoint: &Profile, is_whole: bool) -> bool {
        self.as_mut().is_some_and(|it| it.keep(checkpoint, is_whole))
    }
}

/// Starts the captures and the command. Gives a future of the stop condition.
async fn start<'a>(
    stop_condition: &'a mut StopCondition,
    captures: &mut [Capture],
    delay: Duration,
) -> Result<impl Future + Clone + use<'a>> {
    if delay.is_zero() {
        captures.iter_mut().try_for_each(Capture::start)?;
    }
    stop_condition.release()?;
    let end = stop_condition.end(delay).shared();
    if !delay.is_zero() {
        try_join_all(captures.iter_mut().map(|it| it.start_after(delay, end.clone()))).await?;
    }
    Ok(end)
}

fn finish(mut captures: Vec<Capture>) -> Result<Vec<Captured>> {
    captures.iter_mut().try_for_each(Capture::stop)?;
    diagnostics::clear_progress();
    captures.into_iter().map(|capture| Ok(capture.finish()?.0)).collect()
}

async fn first_of(one: impl Future, other: impl Future) {
    tokio::select! {
        biased;
        _ = one => {}
        _ = other => {}
    }
}
