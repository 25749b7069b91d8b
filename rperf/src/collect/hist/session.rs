//! One run of `rperf hist`.

use std::future::Future;
use std::pin::pin;
use std::time::Duration;

use log::{debug, warn};
use rperf_common::trace::plan::stacks;

use super::cells::{Cells, series_of};
use crate::base::error::Result;
use crate::base::event_loop::every;
use crate::base::units::{Pid, Timestamp};
use crate::collect::sampling::bpf::Bpf;
use crate::collect::sampling::bpf::program::Program;
use crate::collect::sampling::bpf::slowest::KeptEvent;
use crate::collect::sampling::bpf::tracer::Tracer;
use crate::collect::sampling::{self, Capture, Sampling};
use crate::collect::trace::Trace;
use crate::measure::target::Target;
use crate::model::hist::tally::{FinalResults, NamedFrame, SlowEvent, Tally};
use crate::model::profile::Profile;
use crate::symbol::{Detail, Search, Symbolizer};

/// How often the tables are drained and the target is checked.
const TICK: Duration = Duration::from_millis(100);

enum Tracing {
    Bare {
        target: Target,
        tracer: Box<Tracer>,
        _program: Box<Program>,
    },
    /// A full capture, to unwind the stacks of slow events, and [`Slowest::native`].
    WithStacks(Box<Capture<Bpf>>, Box<Symbolizer>, bool),
}

/// How the slowest events are kept.
#[derive(Clone, Copy)]
pub struct Slowest {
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
    started: Timestamp,
    /// What has come since the last interval ended.
    recent: Tally,
}

impl HistSession {
    pub fn prepare(
        mut target: Target,
        launched: Option<Pid>,
        mut trace: Trace,
        slowest: Option<Slowest>,
    ) -> Result<Self> {
        let plan = &mut trace.plan;
        (plan.cells, plan.keys, plan.shard_mask) = match plan.key_words {
            0 => (1 << 15, 1, 7),
            _ => (1 << 17, 1 << 15, 0),
        };
        plan.stacks = if slowest.is_some() { stacks::OF_SLOW } else { stacks::NONE };
        let sampling = Sampling::of_histograms(trace.clone());
        let (cells, engine) = if let Some(Slowest { above, expects_runtime, native }) = slowest {
            let sampling = Sampling { expects_runtime, ..sampling };
            let (symbolizer, prefetch) =
                Symbolizer::start(Some(Detail::Symbols), Search::default())?;
            let capture = Capture::prepare(target, launched, sampling, prefetch, Bpf::open)?;
            capture.engine.tracer.iter().for_each(|tracer| tracer.set_slow_above(above));
            (
                Cells::map(&capture.engine.program, &trace)?,
                Tracing::WithStacks(capture.into(), symbolizer.into(), native),
            )
        } else {
            let (program, tracer) = sampling::trace_only(&mut target, launched, &sampling, &trace)?;
            let cells = Cells::map(&program, &trace)?;
            (cells, Tracing::Bare { target, tracer: tracer.into(), _program: program.into() })
        };
        Ok(Self { engine, cells, started: Timestamp::ALWAYS, recent: Tally::default() })
    }

    pub fn start(&mut self) -> Result<()> {
        self.started = Timestamp::now();
        match &mut self.engine {
            Tracing::Bare { tracer, .. } => tracer.start(self.started),
            Tracing::WithStacks(capture, ..) => capture.start()?,
        }
        debug!("tracing");
        Ok(())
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
        let Self { engine, cells, started, recent } = self;
        let mut end = pin!(engine.run_until(end));
        loop {
            let ends_interval = tokio::select! {
                biased;
                () = &mut end => return Ok(()),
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

    /// Stops counting, and gives the last interval.
    pub fn stop(&mut self) -> Result<Tally> {
        match &mut self.engine {
            Tracing::Bare { tracer, .. } => tracer.stop(),
            Tracing::WithStacks(capture, ..) => capture.stop()?,
        }
        let now = Timestamp::now().since(self.started);
        self.recent.append(&self.cells.drain());
        let lost = self.cells.newly_lost(self.engine.tracer().misses());
        self.recent.append(&Tally { time: now..now, lost, ..Tally::default() });
        Ok(std::mem::take(&mut self.recent))
    }

    /// Calls `tell` before detaching the programs, since detaching is slow.
    pub async fn finish(
        mut self,
        interrupt: impl Future,
        tell: impl FnOnce(FinalResults) -> Result<()>,
    ) -> Result<()> {
        let open = self.engine.tracer().open();
        let Tracing::WithStacks(capture, mut symbolizer, native) = self.engine else {
            return tell(FinalResults { open, slowest: None });
        };
        let (captured, mut bpf) = capture.finish()?;
        if captured.events.iter().any(|event| event.lost.is_some_and(|lost| lost.ring_full > 0)) {
            warn!(
                "slow events came faster than they could be sent, so the list may lack some; \
                 raise `--over`"
            );
        }
        let mut profile = symbolizer.name(vec![captured], Detail::Lines, interrupt).await;
        if !native {
            profile.fold_interpreters();
        }
        let slowest = bpf.take_slowest().into_iter().map(|KeptEvent { event, stack }| SlowEvent {
            series: series_of(event.tag),
            key: self.cells.keys.read(series_of(event.tag), &event.key),
            value: event.value,
            time: Timestamp(event.time).since(self.started),
            thread: stack.map(|(thread, _)| profile[thread].clone()),
            frames: stack.map(|(_, stack)| frames(&profile, stack)).unwrap_or_default(),
        });
        tell(FinalResults { open, slowest: Some(slowest.collect()) })
    }
}

impl Tracing {
    fn tracer(&self) -> &Tracer {
        match self {
            Self::Bare { tracer, .. } => tracer,
            Self::WithStacks(capture, ..) => {
                capture.engine.tracer.as_ref().expect("it was prepared with a trace")
            }
        }
    }

    async fn run_until(&mut self, end: impl Future) {
        match self {
            Self::WithStacks(capture, ..) => drop(capture.run_until(end, drop).await),
            Self::Bare { target, .. } => {
                let mut end = pin!(end);
                while tokio::time::timeout(TICK, &mut end).await.is_err()
                    && !target.scope.has_ended()
                {}
            }
        }
    }
}

fn frames(profile: &Profile, stack: crate::model::profile::StackId) -> Vec<NamedFrame> {
    let locations = profile.without_tracing(stack).iter().map(|&location| &profile[location]);
    let frames = locations.flat_map(|location| {
        location.lines.iter().enumerate().map(move |(depth, line)| NamedFrame {
            name: profile[line.function].name.clone(),
            is_kernel: profile[location.module].is_kernel,
            is_inlined: depth + 1 < location.lines.len(),
        })
    });
    frames.collect()
}
