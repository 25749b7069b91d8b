//! The eBPF programs as a capture's engine.

pub mod aging;
pub mod counts;
pub mod deferred;
pub mod definitions;
pub mod hooks;
pub mod kernel;
pub mod members;
pub mod program;
pub mod sampler;
pub mod slowest;
pub mod table_arena;
pub mod tracer;
pub mod usercopy;

use std::time::Duration;

use log::debug;
use rperf_common::trace::plan::stacks::OF_SLOW;

use self::program::Program;
use self::sampler::Sampler;
use self::table_arena::Shelf;
use self::tracer::Tracer;
use super::account::Meter;
use super::collector::Collector;
use super::engine::{Engine, Parts};
use super::mappings::processes::Processes;
use super::mappings::sideband::Sideband;
use super::rings::{self, Rings};
use super::unwinder::Unfinished;
use super::{Sampling, streams};
use crate::base::error::Result;
use crate::base::units::{Pid, Timestamp};
use crate::measure::target::{Target, cpus};

/// How often the tasks and stacks that are no longer sampled are forgotten.
const RENEWAL: Duration = Duration::from_secs(8);

pub struct Bpf {
    pub sampler: Sampler,
    pub tracer: Option<Tracer>,
    pub program: Program,
    /// When all ids were last made stale, and whether the next drain is to drop those that still are.
    renewal: (Timestamp, bool),
}

impl Bpf {
    pub fn open(
        target: &mut Target,
        launched: Option<Pid>,
        sampling: &mut Sampling,
    ) -> Result<Parts> {
        let overflow = sampling.overflow.as_ref();
        let streams = overflow.map_or(Ok(Vec::new()), |it| streams::open(&target.cpus, it))?;
        let descriptors = streams.len() + 2 * target.cpus.len();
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
        let sampler = Sampler::new(streams, rings, &target.cpus, &mut program)?;
        let running = members::enrol(&mut target.scope, launched, &mut program)?;
        let tracer = sampling.trace.as_ref().map(|it| Tracer::attach(it, target, &mut program));
        let shelf = || Shelf::new(&program, &target.cpus, table_arena::blocks_for(&target.scope));
        Ok(Parts {
            sideband,
            shelf: program.reads_stacks.then(shelf).transpose()?,
            followed: members::followed(&target.scope, &program),
            running,
            descriptors,
            precision,
            engine: Box::new(Self {
                sampler,
                tracer: tracer.transpose()?,
                program,
                renewal: Default::default(),
            }),
        })
    }

    /// Has the kernel side define again the ids that it goes on using. Gives whether it will, so that
    /// the others can be dropped once the next drain has taken their last counts.
    fn renew(&self, collector: &mut Collector, sampling: &Sampling) -> bool {
        // A histogram keeps the stacks of calls that have not returned, where they cannot be seen.
        if sampling.trace.as_ref().is_some_and(|trace| trace.plan.stacks == OF_SLOW) {
            return false;
        }
        collector.make_stale();
        // A sample that is under way may have sent its stack, and have yet to mark it as known.
        self.sampler.tables.wait_for_samples();
        let is_cleared = self.program.forget_known().is_ok();
        self.sampler.tables.wait_for_samples();
        for key in self.tracer.iter().flat_map(Tracer::stacks_of_waits) {
            collector.renew(&key);
        }
        is_cleared
    }
}

impl Engine for Bpf {
    fn start(&mut self, sampling: &Sampling, now: Timestamp) -> Result<()> {
        self.renewal.0 = now;
        self.tracer.iter_mut().for_each(|tracer| tracer.start(now));
        self.sampler.start(&self.program, sampling)
    }

    fn stop(&mut self) -> Result<()> {
        self.sampler.stop()
    }

    fn rings(&self) -> &Rings {
        &self.sampler.rings
    }

    fn read(&mut self, collector: &mut Collector) -> Vec<Pid> {
        self.program.print_log();
        self.sampler.read_rings(|cpu, record, stack| collector.receive(cpu, record, stack));
        if let Some((tracer, bar)) = self.tracer.as_ref().zip(collector.slowest.bar()) {
            tracer.set_slow_above(bar);
        }
        collector.processes_with_new_stacks()
    }

    fn unfinished(&mut self, collector: &mut Collector, processes: &Processes) -> Vec<Unfinished> {
        collector.take_unfinished(processes)
    }

    fn meter(&mut self, sampling: &Sampling) -> Meter {
        let mut meter = self.sampler.meter(sampling);
        meter.lost.unsampled +=
            self.tracer.as_ref().map(Tracer::misses).map_or(0, |it| it.skipped + it.full);
        meter
    }

    fn close(&self, sampling: &Sampling) -> Result<u64> {
        self.sampler.close(sampling)
    }

    fn forget_before(&mut self, now: Timestamp, collector: &mut Collector, sampling: &Sampling) {
        if std::mem::take(&mut self.renewal.1) {
            collector.drop_stale();
        } else if now.since(self.renewal.0) >= RENEWAL {
            self.renewal = (now, self.renew(collector, sampling));
        }
    }

    fn bpf(&mut self) -> Option<&mut Bpf> {
        Some(self)
    }
}
