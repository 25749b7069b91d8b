//! Samples a target: the kernel adds stacks up, and this side drains and places them.

mod account;
mod aging;
mod collector;
mod definitions;
mod files;
mod hooks;
mod kernel;
mod library;
mod members;
mod processes;
mod program;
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
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use log::debug;
use rperf_common::trace::plan::stacks::OF_SLOW;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use self::account::{Account, Tally};
use self::collector::Collector;
use self::library::Library;
use self::processes::Processes;
pub use self::processes::{AddressSpace, Placed, executable_mappings, locate};
pub use self::program::Program;
use self::sampler::Sampler;
pub use self::sampling::{Overflow, Sampling};
use self::shelf::Shelf;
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
use crate::trace::Trace;
use crate::units::{Pid, Timestamp};

/// How often the rings are read and the target is looked at, when nothing wakes the loop.
const TICK: Duration = Duration::from_millis(50);

/// How often they are read during a storm of new processes.
const POLL: Duration = Duration::from_millis(2);

/// How long the start may be put off to read the mappings of running processes. Those left over
/// are read when a sample first hits them.
const SURVEY_TIME: Duration = Duration::from_millis(200);

/// How often the tasks and stacks that are no longer sampled are forgotten.
const RENEWAL: Duration = Duration::from_secs(8);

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

pub struct Capture {
    target: Target,
    sampling: Sampling,
    sampler: Sampler,
    tracer: Option<Tracer>,
    sideband: Sideband,
    program: Program,
    processes: Processes,
    collector: Collector,
    unwinder: Unwinder,
    /// At the start of the period, and once it has been stopped.
    opening: Account,
    closing: Account,
    /// When all ids were last made stale, and whether the next drain is to drop those that still are.
    renewal: (Timestamp, bool),
    is_precise: bool,
}

impl Capture {
    /// Gets everything ready but takes no sample yet. `sightings` will be told of the code that
    /// samples hit, soon after the first does.
    pub fn prepare(
        mut target: Target,
        launched: Option<Pid>,
        sampling: Sampling,
        sightings: Sightings,
    ) -> Result<Self> {
        let limit = descriptors::raise_limit().cannot("raise the limit on open files")?;
        let streams = sampling
            .overflow
            .as_ref()
            .map_or(Ok(Vec::new()), |it| streams::open(&target.cpus, it))?;
        let spare = SPARE_DESCRIPTORS + streams.len() + 2 * target.cpus.len();
        let is_precise = streams.iter().any(|stream| stream.is_precise);
        let mut program = Program::load(&target, launched, &sampling, is_precise)?;
        let sampler = Sampler::new(streams, &target.cpus, &sampling, &mut program)?;
        let sideband = Sideband::open()?;
        let running = members::enrol(&mut target.scope, launched, &mut program)?;

        let spare = spare + sideband.rings().count();
        let followed = members::followed(&target.scope, &program);
        let mut processes = Processes::new(followed, (limit as usize).saturating_sub(spare));
        let deadline = Instant::now() + SURVEY_TIME;
        for pid in running.into_iter().take_while(|_| Instant::now() < deadline) {
            processes.discover(pid);
        }
        let collector = Collector::new(sightings, sampling.counts_waits());
        let shelf = Shelf::new(&program, shelf::blocks_for(&target.scope))?;
        let unwinder = Unwinder::new(Library::start(shelf)?, sampling.unwinding());
        let (opening, closing, renewal) = Default::default();
        let tracer =
            sampling.trace.as_ref().map(|trace| Tracer::attach(trace, &target, &mut program));
        let mut capture = Self {
            tracer: tracer.transpose()?,
            target,
            sampling,
            sampler,
            sideband,
            program,
            processes,
            collector,
            unwinder,
            opening,
            closing,
            renewal,
            is_precise,
        };
        if capture.sampling.counts_waits() && !matches!(capture.target.scope, Scope::Command) {
            capture.meet_sleepers()?;
        }
        Ok(capture)
    }

    /// For a histogram's trace: it keeps the slowest of the events whose values are above this.
    pub fn keeping_slowest(self, value: u64) -> Self {
        self.tracer.iter().for_each(|tracer| tracer.set_slow_above(value));
        self
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn tracer(&self) -> Option<&Tracer> {
        self.tracer.as_ref()
    }

    pub fn start(&mut self) -> Result<()> {
        self.opening = Account::read(&self.target.cpus)?;
        self.renewal.0 = self.opening.time;
        self.tracer.iter_mut().for_each(|tracer| tracer.start(self.opening.time));
        self.sampler.start(&self.program, &self.sampling).inspect(|()| debug!("sampling"))
    }

    /// Follows the mappings meanwhile. It starts early if `end` is ready.
    pub async fn start_after(&mut self, delay: Duration, end: impl Future) -> Result<()> {
        let mut end = pin!(tokio::time::timeout(delay, end));
        loop {
            tokio::select! {
                biased;
                _ = &mut end => return self.start(),
                () = tokio::time::sleep(POLL) => self.sideband.tick(),
                () = any_readable(&self.sampler, &self.sideband) => {}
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
        let [mut slices, mut ticks, mut polls] = [self.sampling.slice, TICK, POLL].map(every);
        let mut end = pin!(end);
        loop {
            tokio::select! {
                biased;
                _ = &mut end => return false,
                _ = slices.tick() => self.drain(Timestamp::now()),
                _ = ticks.tick() => {
                    if self.target.scope.has_ended() {
                        return true;
                    }
                    self.sideband.tick();
                    self.read_rings();
                    progress(Timestamp::now().since(self.opening.time));
                }
                _ = polls.tick(), if self.sideband.in_storm() => self.read_rings(),
                () = self.unwinder.library.delivered() => self.unwind(false),
                () = any_readable(&self.sampler, &self.sideband) => self.read_rings(),
            }
        }
    }

    /// Gives what has come since the last call, and goes on. A sample that is still to be unwound
    /// comes in the next period.
    pub fn take_period(&mut self) -> Result<Captured> {
        self.closing = Account::read(&self.target.cpus)?;
        self.hold_open_waits();
        self.tracer.iter().for_each(|tracer| tracer.count_from(self.closing.time));
        self.drain(self.closing.time);
        self.closing.tally = self.tally();
        Ok(self.close_period())
    }

    pub fn stop(&mut self) -> Result<()> {
        self.sampler.stop()?;
        self.closing = Account::read(&self.target.cpus)?;
        self.tracer.iter_mut().for_each(Tracer::stop);
        Ok(())
    }

    /// Gives the last period. It must have been stopped.
    pub fn finish(mut self) -> Result<Captured> {
        self.hold_open_waits();
        self.drain(self.closing.time);
        self.unwind(true);
        self.collector.finish(&self.processes);
        self.closing.tally = self.tally();
        self.closing.tally.lost.unsampled += self.sampler.close(&self.sampling)?;
        Ok(self.close_period())
    }

    fn hold_open_waits(&mut self) {
        if let Some(tracer) = self.tracer.as_ref().filter(|_| self.sampling.counts_waits()) {
            self.collector.hold(tracer.open_waits(self.opening.time, self.closing.time));
        }
    }

    fn tally(&self) -> Tally {
        let mut tally = self.sampler.tally(&self.sampling);
        tally.lost.undefined = self.collector.undefined;
        tally.lost.unsampled +=
            self.tracer.as_ref().map(Tracer::misses).map_or(0, |it| it.skipped + it.full);
        tally
    }

    fn close_period(&mut self) -> Captured {
        if self.processes.had_gaps() {
            let text =
                "rperf fell behind the kernel's records of mappings, so some frames have no name";
            warn_once(text.to_owned());
        }
        let opening = std::mem::replace(&mut self.opening, std::mem::take(&mut self.closing));
        let header = Header {
            call_graph: Some(self.sampling.call_graph),
            target: self.target.description.clone(),
            with_idle: self.sampling.idle,
            ..self.opening.header_since(&opening)
        };
        Captured {
            header,
            events: vec![self.sampling.event(self.opening.lost_since(&opening), self.is_precise)],
            stacks: self.collector.take_stacks(),
            slowest: std::mem::take(&mut self.collector.slowest.0),
        }
    }

    /// Reads the stacks of the threads that are blocked already, without stopping them.
    fn meet_sleepers(&mut self) -> Result<()> {
        for sleeper in hooks::sleepers(&mut self.program)? {
            self.discover(&[Pid(sleeper.task.pid)]);
            if let Some(walk) = self.collector.meet(&sleeper, &self.processes) {
                self.unwinder.resume(walk, &self.sampler.tables);
            }
            self.unwind(self.unwinder.is_crowded());
        }
        Ok(())
    }

    /// Ends the time slice.
    fn drain(&mut self, now: Timestamp) {
        // In this order: whatever a count refers to was written to a ring before it was counted.
        self.sampler.tables.flip();
        self.read_rings();
        let counts = self.collector.with_spilled(self.sampler.tables.take_previous());
        self.discover(&self.collector.processes_of(&counts));
        self.collector.close_slice(now.since(self.opening.time), &counts, &self.processes);
        self.collector.forget_before(now);
        self.processes.forget_before(now);
        self.unwinder.library.forget_unused();
        if std::mem::take(&mut self.renewal.1) {
            self.collector.drop_stale();
        } else if now.since(self.renewal.0) >= RENEWAL {
            self.renewal = (now, self.renew());
        }
    }

    /// Has the kernel side define again the ids that it goes on using. Gives whether it will, so that
    /// the others can be dropped once the next drain has taken their last counts.
    fn renew(&mut self) -> bool {
        // A histogram keeps the stacks of calls that have not returned, where they cannot be seen.
        if self.sampling.trace.as_ref().is_some_and(|trace| trace.plan.stacks == OF_SLOW) {
            return false;
        }
        self.collector.make_stale();
        // A sample that is under way may have sent its stack, and have yet to mark it as known.
        self.sampler.tables.wait_for_samples();
        let is_cleared = self.program.forget_known().is_ok();
        self.sampler.tables.wait_for_samples();
        for key in self.tracer.iter().flat_map(Tracer::stacks_of_waits) {
            self.collector.renew(&key);
        }
        is_cleared
    }

    fn read_rings(&mut self) {
        self.program.print_log();
        self.sampler.read_rings(|cpu, record| self.collector.receive(cpu, record));
        self.sideband.read(|time, change| self.processes.apply(time, change));
        self.discover(&self.collector.processes_with_new_stacks());
        self.unwind(false);
        self.collector.report_sightings(&self.processes);
        self.collector.place_slowest(&self.processes);
        if let Some((tracer, bar)) = self.tracer.as_ref().zip(self.collector.slowest.bar()) {
            tracer.set_slow_above(bar);
        }
    }

    /// Walks the stacks that were handed over, as far as there are tables or, with `wait`, to the end.
    fn unwind(&mut self, wait: bool) {
        for walk in self.collector.take_unfinished(&self.processes) {
            self.unwinder.resume(walk, &self.sampler.tables);
        }
        self.unwinder.take_tables(wait, &self.sampler.tables);
        for (sample, ending) in self.unwinder.finished.drain(..) {
            self.collector.add_finished(sample, ending, self.opening.time);
        }
    }

    /// Reads the mappings of those of `pids` that no record has told of.
    fn discover(&mut self, pids: &[Pid]) {
        if pids.iter().filter(|&&pid| self.processes.discover(pid)).count() > 0 {
            // One of them may have called `exec` just before its mappings were read.
            self.sideband.read(|time, change| self.processes.apply(time, change));
        }
    }
}

async fn any_readable(sampler: &Sampler, sideband: &Sideband) {
    poll_fn(|context| {
        let mut any = sideband.has_pending();
        for ring in sampler.rings().chain(sideband.rings()) {
            if let Poll::Ready(Ok(mut readiness)) = ring.poll_read_ready(context) {
                any |= !readiness.ready().is_read_closed();
                readiness.clear_ready();
            }
        }
        if any { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
