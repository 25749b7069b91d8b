//! The eBPF programs as a capture's engine.

mod absent;
pub mod aging;
pub mod config;
pub mod counts;
pub mod deferred;
pub mod definitions;
pub mod hooks;
pub mod kernel;
pub mod members;
mod memory;
pub mod program;
mod records;
pub mod resolver;
pub mod sampler;
mod scripts;
mod sizes;
mod sleepers;
pub mod slowest;
mod spans;
mod standby;
pub mod tracer;
mod twins;
mod units;
pub mod usercopy;

use std::mem::take;
use std::time::Duration;

use log::debug;
use rperf_common::counts::{Count, CountKey};
use rperf_common::trace::plan::stacks::COUNTED;

use self::memory::MemoryTracker;
use self::program::Program;
use self::resolver::Resolver;
use self::sampler::Sampler;
use self::sleepers::UnreadSleepers;
use self::slowest::KeptEvent;
use self::standby::Standby;
use self::tracer::Tracer;
use super::account::EngineTotals;
use super::collector::Collector;
use super::engine::{Drain, Engine, EngineParts};
use super::levels::Levels;
use super::mappings::processes::Processes;
use super::mappings::sideband::{Sideband, SidebandEvent};
use super::rings::{self, Rings};
use super::sample::{Located, Unfinished};
use super::unwind::jits::Jits;
use super::{Sampling, streams};
use crate::base::error::Result;
use crate::base::units::{Pid, Timestamp};
use crate::measure::target::{Scope, Target, cpus};
use crate::os;

/// How often the tasks and stacks that are no longer sampled are forgotten.
const RENEWAL: Duration = Duration::from_secs(8);

pub struct Bpf {
    sampler: Sampler,
    standby: Option<Standby>,
    pub tracer: Option<Tracer>,
    memory: Option<MemoryTracker>,
    pub program: Program,
    resolver: Resolver,
    sleepers: UnreadSleepers,
    counts_waits: bool,
    /// The open spans that are slow already, whose samples the next read releases.
    slow_spans: Vec<u64>,
    /// How many those were at the last period's end.
    open_spans: u64,
    /// `None` if ids must be kept for the whole run.
    renewal: Option<Renewal>,
    /// The samples that were due after each timer's last one.
    unsampled_at_end: u64,
}

#[derive(Default)]
struct Renewal {
    /// When all ids were last made stale.
    time: Timestamp,
    /// Whether the next drain is to drop those that still are.
    is_under_way: bool,
}

impl Bpf {
    pub fn open(
        target: &mut Target,
        launched: Option<Pid>,
        sampling: &mut Sampling,
    ) -> Result<(Box<Self>, EngineParts)> {
        if sampling.counts_waits() {
            // Every thread has samples in every slice, even while it sleeps.
            os::return_large_blocks();
        }
        let overflow = sampling.overflow.as_ref();
        let streams = overflow.map_or(Ok(Vec::new()), |it| streams::open(&target.cpus, it))?;
        let descriptors = streams.len() + 2 * target.cpus.len() + Standby::DESCRIPTORS;
        let precision = streams.iter().map(|stream| stream.precision).min().unwrap_or(0);
        let mut program = Program::load(target, launched, sampling, precision > 0)?;
        sampling.copies_stacks = !program.reads_stacks;
        if sampling.copies_stacks {
            debug!(
                "this kernel may freeze if a program reads a stack, so it copies each for rperf"
            );
        }
        let online = cpus::online()?;
        let (rings, sideband) = rings::within_limit(0, |scale| {
            let rings = sampler::open_rings(&target.cpus, sampling, scale)?;
            Ok((rings, Sideband::of_machine(&online, scale)?))
        })?;
        let sampler = Sampler::new(streams, rings, &target.cpus, sampling, &program)?;
        let running = members::enrol(&mut target.scope, launched, &mut program)?;
        let tracer = sampling
            .trace
            .as_ref()
            .map(|it| Tracer::attach(it, target, &mut program))
            .transpose()?;
        let memory = MemoryTracker::attach(sampling, target, launched, &running, &mut program)?;
        let has_sleepers = sampling.counts_waits() && !matches!(target.scope, Scope::Command);
        let sleepers = if has_sleepers {
            UnreadSleepers::list(&mut program)?
        } else {
            UnreadSleepers::default()
        };
        let arena = program.table_arena(target)?;
        let plan = sampling.trace.as_ref().map(|trace| &trace.plan);
        let has_wakers = plan.is_some_and(|plan| plan.has_wakers != 0);
        let followed = members::followed(
            if has_wakers { &Scope::Everything } else { &target.scope },
            &program,
        );
        // Open calls and held samples refer to stacks that cannot be listed, and so cannot be renewed.
        let can_renew = memory.is_some()
            || plan.is_none_or(|plan| plan.stacks == COUNTED && plan.has_spans == 0);
        let runtimes = program.runtime_directory(target);
        let engine = Self {
            sampler,
            standby: Standby::new(target, sampling, &program),
            tracer,
            memory,
            resolver: Resolver::new(sampling, program.allows_runtimes),
            program,
            sleepers,
            counts_waits: sampling.counts_waits(),
            slow_spans: Vec::new(),
            open_spans: 0,
            renewal: can_renew.then(Renewal::default),
            unsampled_at_end: 0,
        };
        Ok((
            Box::new(engine),
            EngineParts { sideband, arena, runtimes, followed, running, descriptors, precision },
        ))
    }

    /// A histogram's slowest events, the slowest first.
    pub fn take_slowest(&mut self) -> Vec<KeptEvent> {
        take(&mut self.resolver.records.slowest.0)
    }

    /// Makes the programs define their ids again, and says whether that worked. If so, the ids that
    /// stay stale can be dropped after the next drain.
    fn renew(&mut self) -> bool {
        self.resolver.make_stale();
        // A sample that is under way may have sent its stack, and have yet to mark it as known.
        self.sampler.tables.cpus.wait_for_samples();
        let is_cleared = self.program.forget_known().is_ok();
        self.sampler.tables.cpus.wait_for_samples();
        for key in self.tracer.iter().flat_map(Tracer::stacks_of_waits) {
            self.resolver.renew(&key);
        }
        is_cleared
    }

    fn counts_of_open_waits(&self, from: Timestamp, to: Timestamp) -> Vec<Count> {
        let tracer = self.tracer.as_ref().filter(|_| self.counts_waits);
        tracer.map(|tracer| tracer.open_waits(from, to)).unwrap_or_default()
    }
}

impl Engine for Bpf {
    fn start(&mut self, now: Timestamp) -> Result<()> {
        self.renewal.iter_mut().for_each(|renewal| renewal.time = now);
        self.memory.iter_mut().for_each(MemoryTracker::start);
        self.tracer.iter_mut().for_each(|tracer| tracer.start(now));
        self.standby.iter_mut().for_each(|standby| standby.start(&self.sampler));
        self.sampler.start(&self.program)
    }

    fn stop(&mut self) -> Result<()> {
        self.standby.iter_mut().for_each(|standby| standby.stop(&self.sampler));
        self.sampler.stop()?;
        self.tracer.iter_mut().for_each(Tracer::stop);
        self.memory.iter_mut().for_each(MemoryTracker::stop);
        Ok(())
    }

    fn tick(&mut self) {
        self.memory.iter_mut().for_each(MemoryTracker::tick);
        self.standby.iter_mut().for_each(|standby| standby.tick(&self.sampler, &self.program));
    }

    fn see(&mut self, _: Timestamp, event: &SidebandEvent) {
        self.standby.iter_mut().for_each(|standby| standby.see(event, &self.sampler));
    }

    fn rings(&self) -> &Rings {
        &self.sampler.rings
    }

    fn read(&mut self, drain: Drain) -> Vec<Pid> {
        // In this order: whatever a count refers to was written to a ring before it was counted.
        if drain == Drain::RingsAndCounts {
            self.sampler.tables.flip();
        }
        self.program.print_log();
        self.memory.iter_mut().for_each(MemoryTracker::begin_read);
        let records = &mut self.resolver.records;
        self.sampler.read_rings(|cpu, record, stack| _ = records.receive(cpu, record, stack));
        if let Some((tracer, bar)) = self.tracer.as_ref().zip(records.slowest.bar()) {
            tracer.set_slow_above(bar);
        }
        let mut slow = records.held.take_slow();
        slow.extend(take(&mut self.slow_spans).into_iter().flat_map(|it| records.held.release(it)));
        for (cpu, count) in slow {
            records.spill(cpu, count);
        }
        let mut pids: Vec<Pid> = records.processes().collect();
        if drain == Drain::RingsAndCounts {
            pids.extend(self.resolver.receive_counts(self.sampler.tables.take_previous()));
        }
        pids.extend(self.sleepers.next().iter().map(|it| Pid(it.task.pid)));
        pids
    }

    fn has_backlog(&mut self) -> Result<bool> {
        self.sleepers.remain(self.sampler.uncopied())
    }

    fn read_units(&mut self, jits: &mut Jits) {
        self.resolver.records.definitions.units.read(jits);
    }

    fn take_walks(&mut self, processes: &mut Processes, _: &mut Collector) -> Vec<Unfinished> {
        let mut walks = self.resolver.take_walks(processes);
        let sleepers = self.sleepers.take_next().into_iter();
        walks.extend(sleepers.filter_map(|sleeper| self.resolver.walk_of(&sleeper, processes)));
        walks
    }

    fn add_walked(&mut self, sample: Located, collector: &mut Collector) {
        self.resolver.add_walked(sample, collector);
    }

    fn add_counts(&mut self, processes: &Processes, collector: &mut Collector) {
        self.resolver.add_counts(processes, collector);
        if let Some(memory) = &mut self.memory {
            memory.advance(&mut self.resolver, processes, collector, false);
        }
    }

    fn open_waits(
        &mut self,
        from: Timestamp,
        to: Timestamp,
        processes: &Processes,
    ) -> Vec<Located> {
        let waits = self.counts_of_open_waits(from, to);
        waits.iter().filter_map(|wait| self.resolver.resolve(None, wait, processes)).collect()
    }

    fn stack_of(&self, key: CountKey, time: Timestamp, processes: &Processes) -> Option<Located> {
        self.resolver.stack_of(key, time, processes)
    }

    fn end_period(&mut self, from: Timestamp, to: Timestamp) {
        self.resolver.receive_waits(self.counts_of_open_waits(from, to));
        self.slow_spans =
            self.tracer.iter().flat_map(|it| it.slow_spans(to).into_values()).collect();
        self.open_spans = self.slow_spans.len() as u64;
        self.tracer.iter().filter(|it| !it.has_stopped()).for_each(|tracer| tracer.count_from(to));
    }

    fn finish(&mut self, processes: &Processes, collector: &mut Collector) -> Result<()> {
        self.resolver.finish(processes, collector);
        if let Some(memory) = &mut self.memory {
            memory.advance(&mut self.resolver, processes, collector, true);
        }
        self.unsampled_at_end = self.sampler.close()?;
        Ok(())
    }

    fn levels(&mut self, collector: &mut Collector, is_closing: bool) -> Option<Levels> {
        self.memory.as_mut().map(|memory| memory.levels(collector, is_closing))
    }

    fn totals(&mut self) -> EngineTotals {
        let mut totals = self.sampler.totals();
        totals.lost.unsampled += self.unsampled_at_end;
        totals.lost.unsampled += self.tracer.as_ref().map_or(0, Tracer::unsampled);
        totals.lost.unsampled += self.standby.as_ref().map_or(0, Standby::unsampled);
        totals.spans = self.tracer.as_ref().map(Tracer::spans).unwrap_or_default();
        totals.open_spans = self.open_spans;
        totals.lost.undefined = self.resolver.undefined;
        totals
    }

    fn forget_before(&mut self, now: Timestamp) {
        self.resolver.forget_before(now);
        self.memory.iter_mut().for_each(MemoryTracker::forget_unused);
        let Some(renewal) = &mut self.renewal else { return };
        if take(&mut renewal.is_under_way) {
            self.resolver.drop_stale();
        } else if now.since(renewal.time) >= RENEWAL {
            self.renewal = Some(Renewal { time: now, is_under_way: self.renew() });
        }
    }
}
