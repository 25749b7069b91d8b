//! One run of `rperf hist`.

use std::future::Future;
use std::pin::pin;
use std::time::Duration;

use log::warn;
use rperf_common::trace::plan::{TracePlan, series, stacks};

use super::cells::{Cells, series_of};
use super::open_waits;
use crate::base::error::Result;
use crate::base::event_loop::every;
use crate::base::units::{Pid, Timestamp};
use crate::collect::sampling::bpf::slowest::KeptEvent;
use crate::collect::sampling::{Sampling, Tracing};
use crate::collect::snapshot::Stillness;
use crate::collect::trace::Trace;
use crate::measure::target::Target;
use crate::model::hist::tally::{FinalResults, SlowEvent, Tally};
use crate::symbol::Detail;

/// How often the tables are drained.
const TICK: Duration = Duration::from_millis(100);

/// How the slowest events are kept.
#[derive(Clone, Copy)]
pub struct SlowestOptions {
    /// Their values are above this.
    pub above: u64,
    /// See [`Sampling::expects_runtime`].
    pub expects_runtime: bool,
    /// Whether their stacks keep an interpreter's own frames.
    pub native: bool,
}

pub struct HistSession {
    engine: Tracing,
    cells: Cells,
    plan: Box<TracePlan>,
    /// Of the target's threads, if a sleep through the whole run is one of the things measured.
    stillness: Stillness,
    /// See [`SlowestOptions::native`].
    native: bool,
    started: Timestamp,
    /// What has come since the last interval ended.
    recent: Tally,
    ending: FinalResults,
}

impl HistSession {
    pub fn prepare(
        target: Target,
        launched: Option<Pid>,
        mut trace: Trace,
        slowest: Option<SlowestOptions>,
    ) -> Result<Self> {
        let plan = &mut trace.plan;
        (plan.cells, plan.keys, plan.shard_mask) = match plan.key_words {
            0 => (1 << 15, 1, 7),
            _ => (1 << 17, 1 << 15, 0),
        };
        plan.stacks = if slowest.is_some() { stacks::OF_SLOW } else { stacks::NONE };
        let sampling = Sampling::of_histograms(trace.clone());
        let has_blocks = trace.plan.series >> series::OFF_CPU & 1 != 0 || trace.name == "syscalls";
        let stillness =
            if has_blocks { Stillness::of_scope(&target.scope) } else { Stillness::default() };
        let expects_runtime = slowest.is_some_and(|it| it.expects_runtime);
        let engine = Tracing::attach(target, launched, Sampling { expects_runtime, ..sampling })?;
        engine.tracer().set_slow_above(slowest.map_or(0, |it| it.above));
        Ok(Self {
            cells: Cells::map(engine.program(), &trace)?,
            engine,
            plan: trace.plan.into(),
            stillness,
            native: slowest.is_some_and(|it| it.native),
            started: Timestamp::ALWAYS,
            recent: Tally::default(),
            ending: FinalResults::default(),
        })
    }

    pub fn start(&mut self) -> Result<()> {
        self.engine.start().map(|now| self.started = now)
    }

    /// Counts until `end` is ready or the target has gone. `tell` gets each interval but the last,
    /// and says whether to go on.
    pub async fn run_until(
        &mut self,
        end: impl Future,
        interval: Option<Duration>,
        progress: impl Fn(Duration),
        mut tell: impl FnMut(Tally) -> Result<bool>,
    ) -> Result<()> {
        let [mut ticks, mut intervals] = [TICK, interval.unwrap_or(TICK)].map(every);
        let Self { engine, cells, started, recent, .. } = self;
        let mut end = pin!(engine.run_until(end));
        loop {
            let ends_interval = tokio::select! {
                biased;
                _ = &mut end => return Ok(()),
                _ = intervals.tick(), if interval.is_some() => true,
                _ = ticks.tick() => false,
            };
            let now = Timestamp::now().since(*started);
            recent.append(&Tally { time: now..now, ..cells.drain() });
            let next = Tally { time: now..now, ..Tally::default() };
            if ends_interval && !tell(std::mem::replace(recent, next))? {
                return Ok(());
            }
            progress(now);
        }
    }

    /// Stops counting, and gives the last interval. The target must still be as it was, if its open
    /// waits are to be listed.
    pub async fn stop(&mut self, lists_open_waits: bool) -> Result<Tally> {
        self.engine.stop()?;
        let (stopped, tracer) = (Timestamp::now(), self.engine.tracer());
        let now = stopped.since(self.started);
        self.ending.open = tracer.open();
        self.recent.append(&self.cells.drain());
        let lost = self.cells.newly_lost(self.engine.tracer().misses());
        self.recent.append(&Tally { time: now..now, lost, ..Tally::default() });
        if lists_open_waits {
            let (keys, time) = (&mut self.cells.keys, [self.started, stopped]);
            let waits =
                open_waits::list((tracer, &self.plan), keys, &self.stillness, time, self.native);
            self.ending.open_waits = waits.await;
        }
        Ok(std::mem::take(&mut self.recent))
    }

    /// Calls `tell` before detaching the programs, since detaching is slow.
    pub async fn finish(
        mut self,
        interrupt: impl Future,
        tell: impl FnOnce(FinalResults) -> Result<()>,
    ) -> Result<()> {
        let Tracing::WithStacks(capture, mut symbolizer) = self.engine else {
            return tell(self.ending);
        };
        let (captured, mut bpf) = capture.finish()?;
        if captured.events.iter().any(|event| event.lost.is_some_and(|lost| lost.ring_full > 0)) {
            warn!(
                "slow events came faster than they could be sent, so the list may lack some; \
                 raise `--over`"
            );
        }
        let mut profile = symbolizer.name(vec![captured], Detail::Lines, interrupt).await;
        if !self.native {
            profile.fold();
        }
        let slowest = bpf.take_slowest().into_iter().map(|KeptEvent { event, stack }| SlowEvent {
            series: series_of(event.tag),
            key: self.cells.keys.read(series_of(event.tag), &event.key),
            value: event.value,
            time: Timestamp(event.time).since(self.started),
            thread: stack.map(|(thread, _)| profile[thread].clone()),
            frames: stack
                .map(|(_, stack)| profile.named_frames(profile.without_tracing(&profile[stack])))
                .unwrap_or_default(),
        });
        tell(FinalResults { slowest: Some(slowest.collect()), ..self.ending })
    }
}
