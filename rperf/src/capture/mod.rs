//! Samples a target: the kernel adds stacks up, and this side drains and places them.

mod account;
mod aging;
mod bpf;
mod collector;
mod definitions;
mod engine;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hooks;
mod kernel;
mod library;
mod members;
mod plain;
mod processes;
mod program;
mod rings;
mod sampler;
mod sampling;
mod shelf;
mod sideband;
mod sightings;
mod slowest;
mod stacks;
mod streams;
mod tables;
mod tickets;
mod tracer;
mod unwinder;

use std::future::{Future, poll_fn};
use std::mem::take;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use log::debug;
use rperf_common::counts::Count;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};

use self::account::{Account, Tally};
use self::bpf::Bpf;
use self::collector::Collector;
use self::engine::{Engine, Parts};
use self::library::Library;
use self::processes::Processes;
pub use self::processes::{AddressSpace, Placed, executable_mappings, locate};
pub use self::program::Program;
pub use self::sampling::{Overflow, Sampling};
use self::sideband::Sideband;
pub use self::sightings::Sightings;
pub use self::slowest::Slow;
pub use self::stacks::Stacks;
pub use self::tracer::{Misses, Panel, Tracer};
use self::unwinder::Unwinder;
use crate::diagnostics::warn_once;
use crate::error::{Context, Result};
use crate::profile::{self, Header};
use crate::sys::descriptors;
use crate::target::{Scope, Target};
use crate::threads::Hurry;
use crate::trace::Trace;
use crate::units::{Pid, Timestamp};

/// How often the rings are read and the target is looked at, when nothing wakes the loop.
const TICK: Duration = Duration::from_millis(50);

/// How often they are read during a storm of new processes.
const POLL: Duration = Duration::from_millis(2);

/// How long the start may be put off to read the mappings of running processes. Those left over
/// are read when a sample first hits them.
const SURVEY_TIME: Duration = Duration::from_millis(100);

/// Descriptors kept free for everything but mapped files, beyond those of the events.
const SPARE_DESCRIPTORS: usize = 128;

/// What a capture yields.
pub struct Captured {
    pub header: Header,
    pub events: Vec<profile::Event>,
    pub stacks: Stacks,
    pub slowest: Vec<Slow>,
}

/// Attaches a trace that takes no stacks, and so needs no capture.
pub fn trace_only(
    target: &mut Target,
    launched: Option<Pid>,
    sampling: &Sampling,
    trace: &Trace,
) -> Result<(Program, Tracer)> {
    descriptors::raise_limit().cannot("raise the limit on open files")?;
    let mut program = Program::load(target, launched, sampling, false)?;
    members::enrol(&mut target.scope, launched, &mut program)?;
    let tracer = Tracer::attach(trace, target, &mut program)?;
    Ok((program, tracer))
}

/// Sets up all that a capture needs, with no fallback, and takes no sample.
pub fn try_out(mut target: Target, mut sampling: Sampling) -> Result<()> {
    if sampling.may_use_bpf {
        Bpf::open(&mut target, None, &sampling).map(drop)
    } else {
        plain::Plain::open(&mut target, None, &mut sampling).map(drop)
    }
}

pub fn check_btf() -> Result<()> {
    kernel::offsets().map(drop)
}

pub struct Capture {
    target: Target,
    sampling: Sampling,
    engine: Box<dyn Engine>,
    sideband: Sideband,
    processes: Processes,
    collector: Collector,
    unwinder: Unwinder,
    /// At the start of the period, at its last checkpoint, and once it has been stopped.
    opening: Account,
    checkpoint: Account,
    closing: Account,
    slice_end: Instant,
    is_precise: bool,
}

impl Capture {
    /// Gets everything ready but takes no sample yet. `sightings` will be told of the code that
    /// samples hit, soon after the first does.
    pub fn prepare(
        mut target: Target,
        launched: Option<Pid>,
        mut sampling: Sampling,
        sightings: Sightings,
    ) -> Result<Self> {
        let limit = descriptors::raise_limit().cannot("raise the limit on open files")?;
        let hurry = Hurry::start();
        let Parts { engine, sideband, shelf, followed, running, descriptors, is_precise } =
            engine::open(&mut target, launched, &mut sampling)?;
        let spare = SPARE_DESCRIPTORS + descriptors + sideband.rings().count();
        let mut processes = Processes::new(followed, (limit as usize).saturating_sub(spare));
        let deadline = Instant::now() + SURVEY_TIME;
        // The newest are the likeliest to end before they are read otherwise.
        for pid in running.into_iter().rev().take_while(|_| Instant::now() < deadline) {
            processes.discover(pid);
        }
        drop(hurry);
        let (opening, checkpoint, closing) = Default::default();
        let mut capture = Self {
            collector: Collector::new(sightings, sampling.counts_waits()),
            unwinder: Unwinder::new(Library::start(shelf)?, sampling.unwinding()),
            target,
            sampling,
            engine,
            sideband,
            processes,
            opening,
            checkpoint,
            closing,
            slice_end: Instant::now(),
            is_precise,
        };
        if capture.sampling.counts_waits() && !matches!(capture.target.scope, Scope::Command) {
            capture.meet_sleepers()?;
        }
        Ok(capture)
    }

    /// Those of a capture that has a trace.
    pub fn tracing(&mut self) -> Option<(&Program, &mut Tracer)> {
        let Bpf { program, tracer, .. } = self.engine.bpf()?;
        Some((program, tracer.as_mut()?))
    }

    /// It must be called before the start, for [`Self::take_checkpoint`] to have anything to give.
    pub fn keep_journal(&mut self) {
        self.collector.stacks.keep_journal();
    }

    pub fn start(&mut self) -> Result<()> {
        self.opening = Account::read(&self.target.cpus)?;
        (self.checkpoint, self.slice_end) =
            (self.opening.clone(), Instant::now() + self.sampling.slice);
        self.collector.started = self.opening.time;
        self.engine.start(&self.sampling, self.opening.time).inspect(|()| debug!("sampling"))
    }

    /// Follows the mappings meanwhile. It starts early if `end` is ready.
    pub async fn start_after(&mut self, delay: Duration, end: impl Future) -> Result<()> {
        let mut end = pin!(tokio::time::timeout(delay, end));
        loop {
            tokio::select! {
                biased;
                _ = &mut end => return self.start(),
                () = tokio::time::sleep(POLL) => self.sideband.tick(),
                () = any_readable(&*self.engine, &self.sideband) => {}
            }
            self.read_rings();
        }
    }

    /// Samples until `end` is ready or the target has gone, and gives whether it has. `progress` is
    /// told the time so far.
    pub async fn run_until(&mut self, end: impl Future, progress: impl Fn(Duration)) -> bool {
        let every = |period: Duration| {
            let mut timer = interval_at(Instant::now() + period, period);
            timer.set_missed_tick_behavior(MissedTickBehavior::Skip);
            timer
        };
        let [mut ticks, mut polls] = [TICK, POLL].map(every);
        let mut end = pin!(end);
        loop {
            tokio::select! {
                biased;
                _ = &mut end => return false,
                () = sleep_until(self.slice_end) => self.end_slice(Timestamp::now()),
                _ = ticks.tick() => {
                    if self.target.scope.has_ended() {
                        return true;
                    }
                    self.sideband.tick();
                    self.sideband.follow_hotplug();
                    self.read_rings();
                    progress(Timestamp::now().since(self.opening.time));
                }
                _ = polls.tick(), if self.sideband.in_storm() => self.read_rings(),
                () = self.unwinder.library.delivered() => self.unwind(false),
                () = any_readable(&*self.engine, &self.sideband) => self.read_rings(),
            }
        }
    }

    /// Gives what has come since the last call, and goes on. A sample that is still to be unwound
    /// comes in the next period.
    pub fn take_period(&mut self) -> Result<Captured> {
        self.closing = Account::read(&self.target.cpus)?;
        self.hold_open_waits();
        let now = self.closing.time;
        self.tracing().into_iter().for_each(|(_, tracer)| tracer.count_from(now));
        self.end_slice(now);
        self.slice_end = Instant::now() + self.sampling.slice;
        self.closing.tally = self.tally();
        Ok(self.close_period())
    }

    /// Gives a copy of what has come since the last checkpoint, or of the `whole` period so far.
    pub fn take_checkpoint(&mut self, whole: bool) -> Result<Captured> {
        let mut now = Account::read(&self.target.cpus)?;
        self.drain(now.time);
        now.tally = self.tally();
        let since = if whole { &self.opening } else { &self.checkpoint }.clone();
        let waits = self.open_waits(since.time, now.time);
        let stacks = self.collector.take_copy(now.time, whole, &waits, &self.processes);
        let captured = self.captured(stacks, &since, &now);
        self.checkpoint = now;
        Ok(captured)
    }

    pub fn stop(&mut self) -> Result<()> {
        self.engine.stop()?;
        self.closing = Account::read(&self.target.cpus)?;
        self.tracing().into_iter().for_each(|(_, tracer)| tracer.stop());
        Ok(())
    }

    /// Gives the last period. It must have been stopped.
    pub fn finish(mut self) -> Result<Captured> {
        self.hold_open_waits();
        self.end_slice(self.closing.time);
        self.unwind(true);
        self.collector.finish(&self.processes);
        self.closing.tally = self.tally();
        self.closing.tally.lost.unsampled += self.engine.close(&self.sampling)?;
        Ok(self.close_period())
    }

    fn hold_open_waits(&mut self) {
        let waits = self.open_waits(self.opening.time, self.closing.time);
        self.collector.hold(waits);
    }

    fn open_waits(&mut self, from: Timestamp, to: Timestamp) -> Vec<Count> {
        let counts_waits = self.sampling.counts_waits();
        self.tracing()
            .filter(|_| counts_waits)
            .map(|(_, it)| it.open_waits(from, to))
            .unwrap_or_default()
    }

    fn tally(&mut self) -> Tally {
        let mut tally = self.engine.tally(&self.sampling);
        tally.lost.undefined = self.collector.undefined;
        tally
    }

    fn close_period(&mut self) -> Captured {
        if self.processes.had_gaps() {
            let text = "rperf missed some of the kernel's records of mappings, so some frames have no name";
            warn_once(text.to_owned());
        }
        let (stacks, slowest) = (self.collector.take_stacks(), take(&mut self.collector.slowest.0));
        let captured = Captured { slowest, ..self.captured(stacks, &self.opening, &self.closing) };
        (self.opening, self.checkpoint) = (self.closing.clone(), take(&mut self.closing));
        self.collector.started = self.opening.time;
        captured
    }

    fn captured(&self, stacks: Stacks, from: &Account, to: &Account) -> Captured {
        let header = Header {
            call_graph: Some(self.sampling.call_graph),
            target: self.target.description.clone(),
            with_idle: self.sampling.idle,
            ..to.header_since(from)
        };
        let events = vec![self.sampling.event(to.lost_since(from), self.is_precise)];
        Captured { header, events, stacks, slowest: Vec::new() }
    }

    /// Reads the stacks of the threads that are blocked already, without stopping them.
    fn meet_sleepers(&mut self) -> Result<()> {
        let Some(bpf) = self.engine.bpf() else { return Ok(()) };
        for sleeper in hooks::sleepers(&mut bpf.program)? {
            self.discover(&[Pid(sleeper.task.pid)]);
            if let Some(walk) = self.collector.meet(&sleeper, &self.processes) {
                self.unwinder.resume(walk);
            }
            self.unwind(self.unwinder.is_crowded());
        }
        Ok(())
    }

    fn end_slice(&mut self, now: Timestamp) {
        self.drain(now);
        self.collector.stacks.end_slice(now.since(self.opening.time));
        while self.slice_end <= Instant::now() {
            self.slice_end += self.sampling.slice;
        }
    }

    /// Places all that has been sampled.
    fn drain(&mut self, now: Timestamp) {
        // In this order: whatever a count refers to was written to a ring before it was counted.
        self.engine.bpf().into_iter().for_each(|bpf| bpf.sampler.tables.flip());
        self.read_rings();
        if let Some(bpf) = self.engine.bpf() {
            let counts = self.collector.with_spilled(bpf.sampler.tables.take_previous());
            self.discover(&self.collector.processes_of(&counts));
            self.collector.add_counts(&counts, &self.processes);
        }
        self.collector.forget_before(now);
        self.processes.forget_before(now);
        self.unwinder.library.forget_unused();
        self.engine.forget_before(now, &mut self.collector, &self.sampling);
    }

    fn read_rings(&mut self) {
        let pids = self.engine.read(&mut self.collector);
        self.read_sideband();
        self.discover(&pids);
        self.unwind(false);
        self.collector.report_sightings(&self.processes);
        self.collector.place_slowest(&self.processes);
    }

    fn read_sideband(&mut self) {
        self.sideband.read(|time, change| {
            self.engine.see(time, &change);
            self.processes.apply(time, change);
        });
    }

    /// Walks the stacks that were handed over, as far as there are tables or, with `wait`, to the end.
    fn unwind(&mut self, wait: bool) {
        for walk in self.engine.unfinished(&mut self.collector, &self.processes) {
            self.unwinder.resume(walk);
        }
        self.unwinder.take_tables(wait);
        for (sample, ending) in self.unwinder.finished.drain(..) {
            self.collector.add_finished(sample, ending);
        }
    }

    /// Reads the mappings of those of `pids` that no record has told of.
    fn discover(&mut self, pids: &[Pid]) {
        if pids.iter().filter(|&&pid| self.processes.discover(pid)).count() > 0 {
            // One of them may have called `exec` just before its mappings were read.
            self.read_sideband();
        }
    }
}

async fn any_readable(engine: &dyn Engine, sideband: &Sideband) {
    poll_fn(|context| {
        let mut any = sideband.has_pending();
        for (_, ring) in engine.rings().iter().chain(sideband.rings()) {
            if let Poll::Ready(Ok(mut readiness)) = ring.poll_read_ready(context) {
                any |= !readiness.ready().is_read_closed();
                readiness.clear_ready();
            }
        }
        if any { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
