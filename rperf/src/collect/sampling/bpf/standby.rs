//! Stops the CPUs' timers while the target sleeps, so that other tasks take no interrupts for it.
//!
//! Meanwhile each of the target's threads has a timer that runs only when the thread does. Such a
//! timer slows the thread's context switches and misses short children, so the CPUs take over again at
//! the first sign of work.

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use log::debug;
use rperf_common::config::mode;

use super::members;
use super::program::{Program, SAMPLE};
use super::sampler::Sampler;
use crate::base::units::Pid;
use crate::collect::sampling::mappings::sideband::SidebandEvent;
use crate::collect::sampling::{Sampling, streams};
use crate::measure::target::{Scope, Target, cpus};
use crate::model::profile::rate::Rate;
use crate::os::perf_event::{Attributes, PerfEvent, Placement};
use crate::os::proc;
use crate::os::shared_array::SharedArray;

/// The target counts as asleep after this long without a sample, and at least this many periods.
const FIRST_PATIENCE: Duration = Duration::from_millis(100);
const QUIET_PERIODS: u64 = 100;

/// Each standby waits this many times longer than the last, since starting and ending it has a cost too.
const BACKOFF: u32 = 4;

/// Each timer takes a descriptor, and is read at every tick.
const MOST_THREADS: usize = 64;

pub struct Standby {
    attributes: Attributes,
    /// The nanoseconds that a sample stands for.
    weight: u64,
    members: Rc<SharedArray<u64>>,
    /// The threads' timers. There are none while the CPUs' timers run.
    timers: Vec<PerfEvent>,
    /// The number of samples when it last changed, and that time.
    samples: u64,
    quiet_since: Instant,
    patience: Duration,
    /// [`Sampler::standby_time`] when the timers were opened.
    time_at_start: u64,
    /// The nanoseconds that the threads have run on standby, and for which no timer has fired.
    missed: u64,
}

impl Standby {
    /// The descriptors that it may need.
    pub const DESCRIPTORS: usize = MOST_THREADS;

    /// `None` unless a clock alone samples certain tasks, on every CPU and in every mode.
    pub fn new(target: &Target, sampling: &Sampling, program: &Program) -> Option<Self> {
        let period = sampling.clock_period().filter(|_| sampling.trace.is_none())?;
        let is_possible = !target.scope.is_of_cpus()
            && sampling.modes == mode::USER | mode::KERNEL
            && cpus::online().is_ok_and(|online| online == target.cpus);
        let event = &sampling.overflow.as_ref().filter(|_| is_possible)?.event;
        let mut attributes = streams::attributes(
            event,
            event.encodings.first()?,
            Rate::Period(streams::standby_period(period)),
        );
        attributes.set_inherit((!matches!(target.scope, Scope::Threads(_))).into());
        Some(Self {
            attributes,
            weight: period,
            members: Rc::clone(&program.members),
            timers: Vec::new(),
            samples: 0,
            quiet_since: Instant::now(),
            patience: FIRST_PATIENCE
                .max(Duration::from_nanos(period.saturating_mul(QUIET_PERIODS))),
            time_at_start: 0,
            missed: 0,
        })
    }

    /// Call it when sampling starts.
    pub fn start(&mut self, sampler: &Sampler) {
        sampler.tables.cpus.set_standby_times(|| fastrand::u64(..self.weight));
        self.quiet_since = Instant::now();
    }

    pub fn tick(&mut self, sampler: &Sampler, program: &Program) {
        if !self.timers.is_empty() {
            if self.timed() >= self.weight {
                self.end(sampler);
            }
        } else if sampler.samples() != self.samples {
            (self.samples, self.quiet_since) = (sampler.samples(), Instant::now());
        } else if self.quiet_since.elapsed() >= self.patience {
            self.patience = self.patience.saturating_mul(BACKOFF);
            self.timers = self.open_timers(program).unwrap_or_default();
            if !self.timers.is_empty() {
                self.time_at_start = sampler.standby_time();
                sampler.set_standby(true);
                debug!("the target sleeps, so the CPUs' timers stop");
            }
        }
    }

    /// A new process may be short, and a set-uid program loses its timers.
    pub fn see(&mut self, event: &SidebandEvent, sampler: &Sampler) {
        let is_work = match *event {
            SidebandEvent::Fork { child: pid, .. } | SidebandEvent::Exec { pid } => {
                members::contains(&self.members, pid)
            }
            SidebandEvent::Gap { .. } => true,
            _ => false,
        };
        if is_work {
            self.end(sampler);
        }
    }

    /// Has the CPUs' timers take over, if they have not.
    fn end(&mut self, sampler: &Sampler) {
        if !self.timers.is_empty() {
            // First, since the CPUs that have taken over ignore the threads' timers.
            self.count_missed(sampler);
            sampler.set_standby(false);
            self.timers.clear();
            self.quiet_since = Instant::now();
            debug!("the target has woken, so the CPUs' timers run again");
        }
    }

    /// Call it when sampling stops.
    pub fn stop(&mut self, sampler: &Sampler) {
        self.count_missed(sampler);
        self.timers.clear();
    }

    fn count_missed(&mut self, sampler: &Sampler) {
        self.missed += self.timed().saturating_sub(sampler.standby_time() - self.time_at_start);
    }

    pub fn unsampled(&self) -> u64 {
        self.missed / self.weight
    }

    /// The nanoseconds that the open timers have counted.
    fn timed(&self) -> u64 {
        self.timers.iter().filter_map(|timer| timer.read().ok()).map(|it| it.count).sum()
    }

    fn open_timers(&self, program: &Program) -> Option<Vec<PerfEvent>> {
        let open = |&thread: &Pid| {
            let timer = PerfEvent::open(self.attributes, Placement::Task(thread), None)?;
            timer.set_program(program.loaded(SAMPLE)?.as_fd())?;
            timer.enable().map(|()| timer)
        };
        let threads = self.threads()?;
        let timers = threads.iter().map(open).collect::<io::Result<_>>().ok()?;
        // A thread that was born meanwhile may have no timer.
        (self.threads()? == threads).then_some(timers)
    }

    /// The target's threads that can still run, unless they are too many.
    fn threads(&self) -> Option<Vec<Pid>> {
        let has_processes = self.attributes.inherit() != 0;
        let of_member = |id: Pid| {
            let mut threads = proc::threads_of(id);
            threads.retain(|&thread| has_processes || thread == id);
            threads
        };
        let threads =
            members::all(&self.members).flat_map(of_member).filter(|&it| !proc::is_zombie(it));
        Some(threads.take(MOST_THREADS + 1).collect::<Vec<Pid>>())
            .filter(|it| it.len() <= MOST_THREADS)
    }
}
