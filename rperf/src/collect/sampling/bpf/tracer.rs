//! Starts and stops the tracing programs, and adds up what they lost.

use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;

use aya::maps::{HashMap, MapData};
use rperf_common::counts::{Count, CountKey, activity};
use rperf_common::trace::plan::{TracePlan, role, series};
use rperf_common::trace::state::{
    CALL_SET_BITS, ControlBlock, OpenCalls, TraceCpu, TraceEvent, Waiter,
};

use super::hooks::Hooks;
use super::program::Program;
use crate::base::error::Result;
use crate::base::units::Timestamp;
use crate::collect::trace::Trace;
use crate::measure::target::Target;
use crate::model::hist::tally::Misses;
use crate::os::shared_array::SharedArray;

/// The control block: the words that user space shares with the tracing programs.
pub struct Control {
    pub block: SharedArray<ControlBlock>,
    cpus: SharedArray<TraceCpu>,
    count: usize,
}

impl Control {
    pub fn map(program: &Program) -> Result<Self> {
        let (block, count) = (program.shared("CONTROL", 1)?, program.all_cpus);
        Ok(Self { block, cpus: program.shared("TRACE_CPUS", count)?, count: count as usize })
    }

    pub fn set(&self, offset: usize, value: u64) {
        self.block.field(0, offset).store(value, SeqCst);
    }

    /// Waits for the events that are being handled. Later events see all earlier writes.
    pub fn wait_for_events(&self) {
        for cpu in 0..self.count {
            let levels = self.cpus.field(cpu, offset_of!(TraceCpu, levels));
            let mut awaited = levels.load(SeqCst);
            while awaited != 0 {
                // The program may have been preempted, even by this thread.
                std::thread::yield_now();
                awaited &= levels.load(SeqCst);
            }
        }
    }

    pub fn misses(&self) -> Misses {
        Misses {
            full: self.sum(|it| it.full),
            skipped: self.sum(|it| it.skipped),
            unpaired: self.sum(|it| it.unpaired),
        }
    }

    fn sum(&self, field: fn(TraceCpu) -> u64) -> u64 {
        (0..self.count).map(|cpu| field(self.cpus.get(cpu))).sum()
    }
}

pub struct Tracer {
    plan: TracePlan,
    hooks: Hooks,
    control: Control,
    pending: HashMap<MapData, u64, [u8; size_of::<TraceEvent>()]>,
    calls: Option<SharedArray<OpenCalls>>,
    waiters: HashMap<MapData, u64, [u8; size_of::<Waiter>()]>,
    /// The kernel's own count of skipped events, at the start and at the end.
    skipped: (u64, Option<u64>),
}

impl Tracer {
    pub fn attach(trace: &Trace, target: &Target, program: &mut Program) -> Result<Self> {
        let (mut hooks, control) = (Hooks::default(), Control::map(program)?);
        for cpu in &target.cpus {
            control.cpus.field(cpu.0 as usize, offset_of!(TraceCpu, is_target)).store(1, SeqCst);
        }
        trace.hooks.iter().try_for_each(|hook| hooks.attach(hook, target, program))?;
        let (pending, waiters) = (program.hash_map("PENDING")?, program.hash_map("WAITERS")?);
        let calls = (trace.plan.has_plain_calls != 0)
            .then(|| program.shared("CALLS", 1 << CALL_SET_BITS))
            .transpose()?;
        Ok(Self { plan: trace.plan, hooks, control, pending, calls, waiters, skipped: (0, None) })
    }

    pub fn start(&mut self, now: Timestamp) {
        self.skipped.0 = self.hooks.misses();
        self.count_from(now);
    }

    /// Waits are counted only from `time` on.
    pub fn count_from(&self, time: Timestamp) {
        self.control.set(offset_of!(ControlBlock, started), time.0);
    }

    pub fn has_stopped(&self) -> bool {
        self.skipped.1.is_some()
    }

    pub fn stop(&mut self) {
        self.control.set(offset_of!(ControlBlock, has_ended), 1);
        self.control.set(offset_of!(ControlBlock, started), 0);
        self.skipped.1 = Some(self.hooks.misses());
        self.control.wait_for_events();
    }

    /// From now on, only events whose value is above this are sent.
    pub fn set_slow_above(&self, value: u64) {
        self.control.set(offset_of!(ControlBlock, slow_above), value);
    }

    pub fn misses(&self) -> Misses {
        let (own, (start, end)) = (self.control.misses(), self.skipped);
        Misses { skipped: own.skipped + end.unwrap_or_else(|| self.hooks.misses()) - start, ..own }
    }

    /// How many durations had started and not ended. Call it after [`Self::stop`].
    pub fn open(&self) -> u64 {
        let is_open = |waiter: &Waiter| {
            let series = match waiter.state {
                activity::RUNNING => series::ON_CPU,
                activity::BLOCKED => series::OFF_CPU,
                _ => series::RUNQ,
            };
            self.plan.series >> series & 1 != 0
        };
        let starts =
            if self.plan.probes[1].role == role::END { self.pending.keys().count() } else { 0 };
        let calls = self
            .calls
            .iter()
            .flat_map(|calls| (0..1 << CALL_SET_BITS).flat_map(|set| calls.get(set)));
        (starts
            + calls.filter(|call| call.id != 0).count()
            + self.waiters().filter(is_open).count()) as u64
            + self.control.sum(|it| it.abandoned)
    }

    /// The parts of the open waits that fall between `started` and `ended`.
    pub fn open_waits(&self, started: Timestamp, ended: Timestamp) -> Vec<Count> {
        let waits = self.waiters().filter(|waiter| waiter.stack.is_taken()).flat_map(|waiter| {
            let woken = if waiter.state == activity::BLOCKED { ended.0 } else { waiter.since };
            let is_long = woken.saturating_sub(waiter.blocked) >= self.plan.shortest_block;
            let is_runnable =
                waiter.state == activity::RUNNABLE && self.plan.series >> series::RUNQ & 1 != 0;
            let blocked = (waiter.blocked != 0 && is_long).then_some((
                activity::BLOCKED,
                waiter.blocked,
                woken,
            ));
            let parts = [blocked, is_runnable.then_some((activity::RUNNABLE, woken, ended.0))];
            parts.into_iter().flatten().map(move |(state, from, to)| Count {
                samples: 1,
                weight: to.min(ended.0).saturating_sub(from.max(started.0)),
                first: from,
                last: from,
                key: waiter.stack.during(state),
            })
        });
        waits.filter(|wait| wait.weight > 0).collect()
    }

    /// The stacks of the open waits, which later counts may refer to.
    pub fn stacks_of_waits(&self) -> impl Iterator<Item = CountKey> {
        self.control.wait_for_events();
        self.waiters().map(|waiter| waiter.stack)
    }

    fn waiters(&self) -> impl Iterator<Item = Waiter> {
        // The kernel restarts an iteration if its current key is deleted, so keys can repeat.
        let distinct: foldhash::HashMap<u64, _> = self.waiters.iter().flatten().collect();
        distinct.into_values().map(|bytes| bytemuck::pod_read_unaligned(&bytes))
    }
}
