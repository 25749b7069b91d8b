//! Counts events with plain `perf_event_open`, and probes with eBPF.

mod control;
mod counters;
mod figures;
pub mod metrics;
mod plan;
mod probes;
mod refusal;
pub mod slots;
mod times;

use std::time::Duration;

use log::debug;
use tokio::time::{Instant, sleep_until};

pub use self::control::{ControlPipe, Pipes};
use self::counters::Counters;
pub use self::plan::{CountPlan, Counter};
use self::times::Clock;
use crate::base::diagnostics;
use crate::base::error::Result;
use crate::base::event_loop::every;
use crate::measure::target::{Command, Scope, Target};
use crate::model::stat::counts::Counts;
use crate::model::stat::cpu_time::CpuTime;
use crate::os::signals::Interrupts;

/// How often a target that is not rperf's child is looked at, to see whether it has ended.
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// How long to wait before counting.
    pub delay: Duration,
    /// Whether to count only once [`ControlPipe`] says so.
    pub is_held: bool,
    pub interval: Option<Duration>,
    /// How many intervals to count for.
    pub intervals: Option<u64>,
    /// How long to count for.
    pub limit: Option<Duration>,
}

pub struct Run {
    pub counts: Counts,
    /// The launched command's, if that was the target.
    pub cpu_time: Option<CpuTime>,
    pub status: u8,
    pub was_interrupted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum StopReason {
    TargetEnded,
    TimeIsUp,
    LastInterval,
    Interrupted,
}

/// Counts once. `on_interval` is given the time since the start and each interval's own counts.
pub async fn run(
    plan: &mut CountPlan,
    target: &mut Target,
    mut command: Option<Command>,
    timing: Timing,
    interrupts: &mut Interrupts,
    mut control: Option<&mut ControlPipe>,
    on_interval: &mut dyn FnMut(Duration, &Counts) -> Result<()>,
) -> Result<Run> {
    let launched =
        command.as_ref().map(Command::pid).filter(|_| matches!(target.scope, Scope::Command));
    let mut counters = Counters::open(plan, target, launched, timing.delay.is_zero())?;
    if timing.is_held {
        counters.pause()?;
    }
    let mut clock = Clock::new(plan, command.is_some());
    let mut ending = None;
    if !timing.delay.is_zero() {
        command.as_mut().map(Command::release).transpose()?;
        let end = Instant::now() + timing.delay;
        ending = wait(Some(end), target, &mut command, interrupts, &mut clock).await;
    }
    clock.start(target);
    if ending.is_none() {
        counters.enable(target)?;
    }
    debug!("counting");
    let start = Instant::now();
    command.as_mut().map(Command::release).transpose()?;

    let limit = timing.limit.map(|limit| start + limit);
    let mut before = counters.zero();
    let mut printed = 0;
    let mut ending = loop {
        if let Some(ending) = ending {
            break ending;
        }
        // Each is a whole number of intervals from the start, so that none drifts.
        let due = timing.interval.map(|interval| {
            let next = start.elapsed().as_nanos() / interval.as_nanos() + 1;
            start + Duration::from_nanos((interval.as_nanos() * next) as u64)
        });
        let wake = due.into_iter().chain(limit).min();
        ending = tokio::select! {
            biased;
            ending = wait(wake, target, &mut command, interrupts, &mut clock) => ending,
            Err(error) = obey(control.as_deref_mut(), &mut counters) => return Err(error),
        };
        ending = ending.or((wake == limit).then_some(StopReason::TimeIsUp));
        if ending.is_none() {
            let now = counters.read(start.elapsed(), clock.of_interval(target))?;
            on_interval(now.elapsed, &counters.counts(plan, &before, &now))?;
            (before, printed) = (now, printed + 1);
            ending = (timing.intervals == Some(printed)).then_some(StopReason::LastInterval);
        }
    };

    let elapsed = start.elapsed();
    counters.disable()?;
    let mut total = counters.read(elapsed, clock.of_interval(target))?;
    if ending == StopReason::LastInterval {
        total = before;
    } else if timing.interval.is_some() {
        on_interval(elapsed, &counters.counts(plan, &before, &total))?;
    }
    // As in `perf`, the last interval does not cut a command short.
    if ending == StopReason::LastInterval && command.is_some() {
        ending = wait(limit, target, &mut command, interrupts, &mut clock).await.unwrap_or(ending);
    }
    let was_interrupted = ending == StopReason::Interrupted || interrupts.has_come().await;
    let (status, cpu_time) = match &mut command {
        Some(command) => (
            command.stop(was_interrupted).await?,
            command.has_exited().then(|| clock.of_children()),
        ),
        None => (0, clock.read(target)),
    };
    total.cpu_time = cpu_time;
    let counts = counters.counts(plan, &counters.zero(), &total);
    Ok(Run { counts, cpu_time: cpu_time.filter(|_| launched.is_some()), status, was_interrupted })
}

/// Turns the counters on and off as it is told, for as long as it can be told.
async fn obey(control: Option<&mut ControlPipe>, counters: &mut Counters) -> Result<()> {
    let Some(control) = control else { return Ok(()) };
    while let Some(is_on) = control.next().await {
        if is_on { counters.resume() } else { counters.pause() }?;
        diagnostics::note(if is_on { "events enabled" } else { "events disabled" });
        control.acknowledge();
    }
    Ok(())
}

/// Gives `None` if `until` comes before the end.
async fn wait(
    until: Option<Instant>,
    target: &mut Target,
    command: &mut Option<Command>,
    interrupts: &mut Interrupts,
    clock: &mut Clock,
) -> Option<StopReason> {
    let gone = async {
        if matches!(target.scope, Scope::Everything | Scope::Command) {
            return None;
        }
        let mut polls = every(POLL);
        while !target.scope.has_ended() {
            // A task's times can be read only while it is there.
            clock.read(target);
            polls.tick().await;
        }
        Some(())
    };
    tokio::select! {
        biased;
        () = interrupts.next() => Some(StopReason::Interrupted),
        Some(_) = async { Some(command.as_mut()?.exited().await) } => Some(StopReason::TargetEnded),
        Some(()) = gone => Some(StopReason::TargetEnded),
        Some(()) = async { sleep_until(until?).await; Some(()) } => None,
    }
}
