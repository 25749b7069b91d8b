//! The loop that drains an engine, keeps the mappings up to date, and unwinds.

mod head_start;
pub mod periods;
mod tasks;
#[cfg(test)]
mod tests;

use std::future::Future;
use std::pin::pin;
use std::time::Duration;

use log::debug;
use rperf_common::counts::CountKey;
use tokio::time::{Instant, sleep, sleep_until};

use self::tasks::TaskTracker;
use super::account::Account;
use super::collector::Collector;
use super::engine::{Drain, Engine, EngineParts};
use super::mappings::processes::Processes;
use super::mappings::sideband::{Sideband, SidebandEvent};
use super::options::Sampling;
use super::rings::{self, Rings};
use super::unwind::table_cache::TableCache;
use super::unwind::unwinder::Unwinder;
use crate::base::error::{Context, Result};
use crate::base::event_loop::every;
use crate::base::threads::PriorityBoost;
use crate::base::units::{Pid, Timestamp};
use crate::binary::address_space::AddressSpace;
use crate::binary::call_chain::CallChain;
use crate::binary::jit::Activity as JitActivity;
use crate::measure::target::{Scope, Target};
use crate::model::profile::{StackId, ThreadId};
use crate::os::descriptors;
use crate::os::time_slice::ShortTimeSlice;
use crate::symbol::prefetch::SymbolPrefetch;

/// How often the rings are read and the target is checked, when nothing wakes the loop.
const TICK: Duration = Duration::from_millis(50);
/// The same for the whole machine, which never ends. A wake-up finds the caches cold, and costs as
/// much as a hundred samples do.
const SLOW_TICK: Duration = Duration::from_millis(250);
/// How often the rings are read during a storm of new processes, or while a runtime is read without eBPF.
const POLL: Duration = Duration::from_millis(2);
/// How long the start may be delayed to read the mappings of running processes. The rest are read
/// when a sample first hits them.
const SURVEY_TIME: Duration = Duration::from_millis(100);
/// An early drain of the counts is followed by a pause of this many times its duration.
const EARLY_COUNTS_PAUSE: u32 = 50;
/// Descriptors kept free for everything but mapped files, beyond those of the events.
const SPARE_DESCRIPTORS: usize = 128;

pub struct Capture<E: ?Sized = dyn Engine> {
    target: Target,
    sampling: Sampling,
    pub engine: Box<E>,
    sideband: Sideband,
    processes: Processes,
    /// `None` if they are not kept.
    tasks: Option<TaskTracker>,
    collector: Collector,
    unwinder: Unwinder,
    /// The totals at the start of the period, and at the stop.
    opening: Account,
    closing: Account,
    stopped: Timestamp,
    /// The time of the period's last checkpoint.
    checkpoint: Timestamp,
    slice_end: Instant,
    precision: u64,
    /// The activity of the busiest perf map.
    jits: JitActivity,
    next_early_counts: Instant,
    /// So that a program is opened before it can be deleted, even on a busy machine.
    _time_slice: ShortTimeSlice,
}

impl<E: Engine + ?Sized> Capture<E> {
    /// Gets everything ready, with the engine that `open` gives, but takes no sample yet.
    pub fn prepare(
        mut target: Target,
        launched: Option<Pid>,
        mut sampling: Sampling,
        prefetch: SymbolPrefetch,
        open: impl FnOnce(&mut Target, Option<Pid>, &mut Sampling) -> Result<(Box<E>, EngineParts)>,
    ) -> Result<Self> {
        let limit = descriptors::raise_limit().cannot("raise the limit on open files")?;
        let boost = PriorityBoost::start();
        let (engine, parts) = open(&mut target, launched, &mut sampling)?;
        let EngineParts {
            mut sideband,
            arena,
            mut runtimes,
            followed,
            running,
            descriptors,
            precision,
        } = parts;
        let tasks =
            sampling.keeps_tasks.then(|| TaskTracker::new(&target.scope, launched, &running));
        sideband.queue.has_names |= sampling.keeps_tasks;
        let spare = SPARE_DESCRIPTORS + descriptors + sideband.rings().count();
        let mut processes = Processes::new(followed, (limit as usize).saturating_sub(spare));
        let deadline = Instant::now() + SURVEY_TIME;
        // The newest are the likeliest to end before they are read otherwise.
        for pid in running.into_iter().rev().take_while(|_| Instant::now() < deadline) {
            processes.discover(pid);
        }
        let mut table_cache = TableCache::start(arena)?;
        // The whole machine has idle interpreters more often than not.
        let is_targeted = !matches!(target.scope, Scope::Everything);
        head_start::prepare(
            &sampling,
            is_targeted,
            &mut processes.files,
            &mut table_cache,
            &mut runtimes,
        );
        drop(boost);
        let (opening, checkpoint, closing) = Default::default();
        let mut capture = Self {
            collector: Collector::new(prefetch, sampling.keeps_times),
            unwinder: Unwinder::new(table_cache, runtimes, sampling.unwinding()),
            target,
            sampling,
            engine,
            sideband,
            processes,
            tasks,
            opening,
            checkpoint,
            closing,
            stopped: Timestamp::NEVER,
            slice_end: Instant::now(),
            precision,
            jits: JitActivity::Silent,
            next_early_counts: Instant::now(),
            _time_slice: ShortTimeSlice::start(),
        };
        while capture.engine.has_backlog()? {
            capture.read(Drain::Rings);
            capture.add_walked(capture.unwinder.is_crowded());
        }
        Ok(capture)
    }

    /// Enables [`Self::take_checkpoint`]. Call it before the start.
    pub fn keep_journal(&mut self) {
        self.collector.stacks.keep_journal();
    }

    pub fn start(&mut self) -> Result<()> {
        self.opening = Account::read(&self.target.cpus)?;
        (self.checkpoint, self.slice_end) =
            (self.opening.time, Instant::now() + self.sampling.slice);
        self.collector.period_start = self.opening.time;
        self.engine.start(self.opening.time).inspect(|()| debug!("sampling"))
    }

    /// Starts after `delay`, or once `end` is ready, following the mappings meanwhile.
    pub async fn start_after(&mut self, delay: Duration, end: impl Future) -> Result<()> {
        let mut end = pin!(tokio::time::timeout(delay, end));
        loop {
            tokio::select! {
                biased;
                _ = &mut end => return self.start(),
                () = sleep(POLL) => {}
                () = any_readable(self.engine.rings(), &self.sideband) => {}
            }
            self.read(Drain::Rings);
        }
    }

    /// Samples until `end` is ready or the target has gone, and says whether it has gone.
    /// `progress` gets the time so far.
    pub async fn run_until(&mut self, end: impl Future, progress: impl Fn(Duration)) -> bool {
        let is_everything = matches!(self.target.scope, Scope::Everything);
        let tick = if is_everything { SLOW_TICK } else { TICK };
        let [mut ticks, mut jit_ticks, mut polls] = [tick, TICK, POLL].map(every);
        let mut end = pin!(end);
        loop {
            let unit_pause = self.unwinder.jits.pause();
            tokio::select! {
                biased;
                _ = &mut end => return false,
                () = sleep_until(self.slice_end) => self.end_slice(Timestamp::now()),
                _ = ticks.tick() => {
                    if self.target.scope.has_ended() {
                        return true;
                    }
                    self.tick(tick);
                    progress(Timestamp::now().since(self.opening.time));
                }
                _ = jit_ticks.tick(), if is_everything && self.jits == JitActivity::Settled => self.poll(),
                () = sleep(unit_pause.unwrap_or_default()), if unit_pause.is_some() => self.read(Drain::Rings),
                _ = polls.tick(), if self.needs_polls() => self.poll(),
                () = self.unwinder.table_cache.table_built() => self.add_walked(false),
                () = any_readable(self.engine.rings(), &self.sideband) => self.read(Drain::Rings),
            }
        }
    }

    /// For a caller whose runs are shorter than a tick. Says whether the target has gone.
    pub fn catch_up(&mut self) -> bool {
        self.tick(TICK);
        self.target.scope.has_ended()
    }

    /// Adds the stack of `key` to the period, without a sample. `edit` may change its frames first, and
    /// gets its process's code.
    pub fn place(
        &mut self,
        key: CountKey,
        time: Timestamp,
        edit: impl FnOnce(&mut CallChain, Option<&AddressSpace>),
    ) -> Option<(ThreadId, StackId)> {
        let mut found = self.engine.stack_of(key, time, &self.processes)?;
        edit(&mut found.frames, self.processes.space(found.thread.pid, time).map(|it| &**it));
        let sample = self.collector.intern(found);
        Some((sample.thread, sample.stack))
    }

    /// Reads the rings. With `wait`, it also finishes all walks.
    pub fn settle(&mut self, wait: bool) {
        self.read(Drain::Rings);
        self.add_walked(wait);
    }

    /// Whether the rings must be read every [`POLL`].
    fn needs_polls(&self) -> bool {
        self.sideband.in_storm()
            || self.jits == JitActivity::Brisk
            || self.unwinder.remote.is_watching()
    }

    fn tick(&mut self, length: Duration) {
        self.engine.tick();
        self.sideband.follow_hotplug();
        self.poll();
        // As many files are checked in a second, however long a tick is.
        for _ in 0..length.as_millis() / TICK.as_millis() {
            self.processes.files.release_deleted();
        }
    }

    fn end_slice(&mut self, now: Timestamp) {
        self.drain(now);
        self.collector.stacks.end_slice(now.since(self.opening.time));
        while self.slice_end <= Instant::now() {
            self.slice_end += self.sampling.slice;
        }
    }

    /// Adds all that has been sampled.
    fn drain(&mut self, now: Timestamp) {
        self.read(Drain::RingsAndCounts);
        self.processes.forget_before(now);
        self.unwinder.forget_unused(now);
        self.engine.forget_before(now);
    }

    /// A count that spans the reuse of a JIT's address gets no name, so counts are drained often
    /// while a perf map is active.
    fn poll(&mut self) {
        self.read(Drain::Rings);
        let started = Instant::now();
        if self.jits != JitActivity::Silent && started >= self.next_early_counts {
            self.read(Drain::RingsAndCounts);
            self.next_early_counts = started + started.elapsed() * EARLY_COUNTS_PAUSE;
        }
    }

    fn read(&mut self, drain: Drain) {
        // The sideband comes second, so that it has every mapping that a sample was taken in.
        let mut pids = self.engine.read(drain);
        pids.dedup();
        self.engine.read_units(&mut self.unwinder.jits);
        self.read_sideband();
        self.discover(&pids);
        for walk in self.engine.take_walks(&mut self.processes, &mut self.collector) {
            self.unwinder.resume(walk);
        }
        self.jits = self.processes.files.watch_jits();
        self.add_walked(false);
        self.engine.add_counts(&self.processes, &mut self.collector);
    }

    fn read_sideband(&mut self) {
        self.sideband.read(|time, event| {
            if let (SidebandEvent::Thread { pid, tid, change }, Some(tasks)) =
                (&event, &mut self.tasks)
            {
                let (start, stop) = (self.collector.period_start, self.stopped);
                if time <= stop {
                    tasks.see((time >= start).then(|| time.since(start)), *pid, *tid, change);
                }
            }
            self.engine.see(time, &event);
            self.processes.apply(time, event);
        });
    }

    /// Resumes the walks whose tables have been built. With `wait`, it finishes all walks.
    fn add_walked(&mut self, wait: bool) {
        self.unwinder.take_tables(wait);
        for (sample, ending) in self.unwinder.finished.drain(..) {
            self.collector.prefetch(sample.thread.pid, &sample.frames);
            self.engine.add_walked(sample.ended(ending), &mut self.collector);
        }
    }

    /// Reads from `/proc` the mappings of those `pids` that no sideband record has described.
    fn discover(&mut self, pids: &[Pid]) {
        if pids.iter().filter(|&&pid| self.processes.discover(pid)).count() > 0 {
            // One of them may have called `exec` just before its mappings were read.
            self.read_sideband();
        }
    }
}

async fn any_readable(own: &Rings, sideband: &Sideband) {
    if sideband.queue.is_empty() {
        rings::any_readable(|| own.iter().chain(sideband.rings())).await;
    }
}
