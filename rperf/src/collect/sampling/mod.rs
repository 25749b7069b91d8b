//! Samples a target: the kernel adds stacks up, and this side drains and places them.

mod account;
mod bpf;
mod collector;
mod engine;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod mappings;
mod options;
mod periods;
mod plain;
mod refusal;
mod rings;
mod streams;
mod table_cache;
mod trial;
mod unwinder;

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use log::debug;
use tokio::time::{Instant, sleep_until};

use self::account::Account;
pub use self::bpf::program::Program;
pub use self::bpf::slowest::Slow;
pub use self::bpf::tracer::{Misses, Panel, Tracer};
use self::bpf::{Bpf, hooks};
use self::collector::Collector;
use self::engine::{Engine, Parts};
use self::mappings::processes::Processes;
use self::mappings::sideband::Sideband;
pub use self::options::{Overflow, Sampling};
use self::table_cache::Library;
pub use self::trial::{check_btf, reads_stacks, trace_only, try_out};
use self::unwinder::Unwinder;
use crate::base::error::{Context, Result};
use crate::base::event_loop::every;
use crate::base::threads::Hurry;
use crate::base::units::{Pid, Timestamp};
use crate::binary::jit::Activity as JitActivity;
pub use crate::binary::mapped_file::mapped_files;
pub use crate::binary::mapping::executable_mappings;
use crate::binary::stacks::Sightings;
use crate::measure::target::{Scope, Target};
use crate::os::descriptors;

/// How often the rings are read and the target is looked at, when nothing wakes the loop.
const TICK: Duration = Duration::from_millis(50);

/// How often they are read during a storm of new processes.
const POLL: Duration = Duration::from_millis(2);

/// How long the start may be put off to read the mappings of running processes. Those left over
/// are read when a sample first hits them.
const SURVEY_TIME: Duration = Duration::from_millis(100);

/// Counts are taken within a slice only after a pause of so many times what that last took.
const EARLY_COUNTS_PAUSE: u32 = 50;

/// Descriptors kept free for everything but mapped files, beyond those of the events.
const SPARE_DESCRIPTORS: usize = 128;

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
    precision: u64,
    /// That of the most active one.
    jits: JitActivity,
    next_early_counts: Instant,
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
        let Parts { engine, sideband, shelf, followed, running, descriptors, precision } =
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
            collector: Collector::new(sightings, &sampling),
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
            precision,
            jits: JitActivity::Silent,
            next_early_counts: Instant::now(),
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
                    self.poll();
                    self.processes.files.release_deleted();
                    progress(Timestamp::now().since(self.opening.time));
                }
                _ = polls.tick(), if self.sideband.in_storm() || self.jits == JitActivity::Brisk => self.poll(),
                () = self.unwinder.library.delivered() => self.unwind(false),
                () = any_readable(&*self.engine, &self.sideband) => self.read_rings(),
            }
        }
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
        self.take_counts();
        self.collector.forget_before(now);
        self.processes.forget_before(now);
        self.unwinder.library.forget_unused();
        self.engine.forget_before(now, &mut self.collector, &self.sampling);
    }

    fn take_counts(&mut self) {
        // In this order: whatever a count refers to was written to a ring before it was counted.
        self.engine.bpf().into_iter().for_each(|bpf| bpf.sampler.tables.flip());
        self.read_rings();
        if let Some(bpf) = self.engine.bpf() {
            let counts = self.collector.with_spilled(bpf.sampler.tables.take_previous());
            self.discover(&self.collector.processes_of(&counts));
            self.collector.add_counts(&counts, &self.processes);
        }
    }

    /// A count that spans the reuse of a JIT's address has no name, so counts are kept brief while one lists its code.
    fn poll(&mut self) {
        self.read_rings();
        let started = Instant::now();
        if self.jits != JitActivity::Silent && started >= self.next_early_counts {
            self.take_counts();
            self.next_early_counts = started + started.elapsed() * EARLY_COUNTS_PAUSE;
        }
    }

    fn read_rings(&mut self) {
        let pids = self.engine.read(&mut self.collector);
        self.read_sideband();
        self.discover(&pids);
        for (pid, addresses, time) in self.collector.maybe_moved() {
            self.processes.see_anonymous(pid, addresses, time);
        }
        self.jits = self.processes.files.watch_jits();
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
