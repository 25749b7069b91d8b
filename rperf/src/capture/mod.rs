//! Samples a target: the kernel adds stacks up, and this side drains and places them.

mod collector;
mod files;
mod kernel;
mod library;
mod members;
mod processes;
mod program;
mod sampler;
mod shelf;
mod sideband;
mod sightings;
mod stacks;
mod streams;
mod tables;
mod unwinder;

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::mpsc::Sender;
use std::task::Poll;
use std::time::Duration;

use log::{debug, warn};
use rperf_common::unwind::{Options, method};
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use self::collector::Collector;
use self::library::Library;
use self::processes::Processes;
pub use self::processes::{AddressSpace, Placed, locate};
use self::program::Program;
use self::sampler::Sampler;
use self::shelf::Shelf;
use self::sideband::Sideband;
pub use self::sightings::Sightings;
pub use self::stacks::Stacks;
use self::unwinder::Unwinder;
use crate::code::Address;
use crate::error::{Context, Result};
use crate::event::{Event, Rate};
use crate::profile::{self, COUNT, CallGraph, Header, NANOSECONDS, Usage};
use crate::sys::descriptors;
use crate::sys::perf_event::abi;
use crate::target::Target;
use crate::target::usage::CpuTimes;
use crate::units::{Pid, Timestamp};

/// How often the rings are read and the target is looked at, when nothing wakes the loop.
const TICK: Duration = Duration::from_millis(50);

/// How often they are read during a storm of new processes.
const POLL: Duration = Duration::from_millis(2);

/// How long the start may be put off to read the mappings of running processes. Those left over
/// are read when a sample first hits them.
const SURVEY_TIME: Duration = Duration::from_millis(200);

/// Descriptors kept free for everything but mapped files, beyond those of the events.
const SPARE_DESCRIPTORS: usize = 128;

pub struct Sampling {
    /// With a source for each kind of core.
    pub event: Event,
    pub rate: Rate,
    pub call_graph: CallGraph,
    /// The most frames of a user stack.
    pub frames: u32,
    pub slice: Duration,
    /// Whether the idle loop counts.
    pub idle: bool,
    pub keeps_arguments: bool,
}

/// What a capture yields.
pub struct Captured {
    pub header: Header,
    pub events: Vec<profile::Event>,
    pub stacks: Stacks,
}

impl Sampling {
    /// The nanoseconds that a sample stands for, if the event is a clock.
    fn clock_period(&self) -> Option<u64> {
        self.event.is_clock().then(|| self.rate.period(true))?
    }

    fn unwinding(&self) -> Options {
        let method = match self.call_graph {
            CallGraph::Auto => method::AUTO,
            CallGraph::FramePointers => method::FRAME_POINTERS,
            CallGraph::Tables => method::TABLES,
            CallGraph::None => method::NONE,
        };
        Options { address_mask: kernel::address_mask(), method, frames: self.frames }
    }
}

pub struct Capture {
    target: Target,
    sampling: Sampling,
    sampler: Sampler,
    sideband: Sideband,
    program: Program,
    processes: Processes,
    collector: Collector,
    unwinder: Unwinder,
    started: Timestamp,
    times_at_start: CpuTimes,
    ended: Timestamp,
    usage: Usage,
    is_precise: bool,
}

impl Capture {
    /// Gets everything ready but takes no sample yet. `sightings` will be told of the code that
    /// samples hit, soon after the first does.
    pub fn prepare(
        mut target: Target,
        launched: Option<Pid>,
        sampling: Sampling,
        sightings: Sender<Address>,
    ) -> Result<Self> {
        let limit = descriptors::raise_limit().cannot("raise the limit on open files")?;
        let streams = streams::open(&target.cpus, &sampling)?;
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
        let collector = Collector::new(sightings);
        let shelf = Shelf::new(&program, shelf::blocks_for(&target.scope))?;
        let unwinder = Unwinder::new(Library::start(shelf)?, sampling.unwinding());
        let (started, times_at_start, ended, usage) = Default::default();
        Ok(Self {
            target,
            sampling,
            sampler,
            sideband,
            program,
            processes,
            collector,
            unwinder,
            started,
            times_at_start,
            ended,
            usage,
            is_precise,
        })
    }

    pub fn start(&mut self) -> Result<()> {
        self.times_at_start = CpuTimes::of(&self.target.cpus)?;
        self.started = Timestamp::now();
        self.sampler.start(&self.program, &self.sampling)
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

    /// Samples until `end` is ready or the target has gone. `progress` is told the time so far.
    pub async fn run_until(&mut self, end: impl Future, progress: impl Fn(Duration)) {
        let every = |period: Duration| {
            let mut timer = interval_at(Instant::now() + period, period);
            timer.set_missed_tick_behavior(MissedTickBehavior::Skip);
            timer
        };
        let [mut slices, mut ticks, mut polls] = [self.sampling.slice, TICK, POLL].map(every);
        let mut end = pin!(end);
        debug!("sampling");
        loop {
            tokio::select! {
                biased;
                _ = &mut end => return,
                _ = slices.tick() => self.drain(Timestamp::now()),
                _ = ticks.tick() => {
                    if self.target.scope.has_ended() {
                        return;
                    }
                    self.sideband.tick();
                    self.read_rings();
                    progress(Timestamp::now().since(self.started));
                }
                _ = polls.tick(), if self.sideband.in_storm() => self.read_rings(),
                () = self.unwinder.library.delivered() => self.unwind(false),
                () = any_readable(&self.sampler, &self.sideband) => self.read_rings(),
            }
        }
    }

    pub fn stop(&mut self) -> Result<()> {
        self.sampler.stop()?;
        self.ended = Timestamp::now();
        let times = CpuTimes::of(&self.target.cpus)?;
        self.usage = times.usage_since(&self.times_at_start, self.ended.since(self.started));
        Ok(())
    }

    /// It must have been stopped.
    pub fn finish(mut self) -> Result<Captured> {
        self.drain(self.ended);
        self.unwind(true);
        if self.processes.had_gaps() {
            warn!(
                "rperf fell behind the kernel's records of mappings, so some frames have no name"
            );
        }
        let mut lost = self.sampler.losses(&self.sampling)?;
        lost.undefined = self.collector.undefined;
        let header = Header {
            call_graph: Some(self.sampling.call_graph),
            target: self.target.description,
            started: Some(self.started.wall_clock()),
            duration: self.ended.since(self.started),
            usage: Some(self.usage),
            with_idle: self.sampling.idle,
            is_named_here: false,
        };
        let sampled = &self.sampling.event;
        // The kernel's other events come from within the instruction. arm64 accepts any precision.
        let is_exact = sampled.is_of(abi::PERF_TYPE_SOFTWARE) && !sampled.is_clock()
            || self.is_precise && cfg!(target_arch = "x86_64") && sampled.is_hardware();
        let event = profile::Event {
            is_exact,
            unit: if self.sampling.event.is_clock() { NANOSECONDS } else { COUNT }.to_owned(),
            name: self.sampling.event.name,
            rate: Some(self.sampling.rate),
            lost: Some(lost),
        };
        Ok(Captured { header, events: vec![event], stacks: self.collector.stacks })
    }

    /// Ends the time slice.
    fn drain(&mut self, now: Timestamp) {
        // In this order: whatever a count refers to was written to a ring before it was counted.
        self.sampler.tables.flip();
        self.read_rings();
        let counts = self.collector.with_spilled(self.sampler.tables.take_previous());
        self.discover(&self.collector.processes_of(&counts));
        self.collector.close_slice(now.since(self.started), &counts, &self.processes);
        self.collector.forget_before(now);
        self.processes.forget_before(now);
        self.unwinder.library.forget_unused();
    }

    fn read_rings(&mut self) {
        self.program.print_log();
        self.sampler.read_rings(|cpu, record| self.collector.receive(cpu, record));
        self.sideband.read(|time, change| self.processes.apply(time, change));
        self.discover(&self.collector.processes_with_new_stacks());
        self.unwind(false);
        self.collector.report_sightings(&self.processes);
    }

    /// Walks the stacks that were handed over, as far as there are tables or, with `wait`, to the end.
    fn unwind(&mut self, wait: bool) {
        for walk in self.collector.take_unfinished(&self.processes) {
            self.unwinder.resume(walk, &self.sampler.tables);
        }
        self.unwinder.take_tables(wait, &self.sampler.tables);
        for (sample, ending) in self.unwinder.finished.drain(..) {
            self.collector.add_finished(sample, ending, self.started);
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
