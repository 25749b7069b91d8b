//! Starts and stops the tracing programs, and adds up what they lost.

use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;

use aya::maps::{HashMap, MapData};
use bytemuck::Pod;
use rperf_common::counts::{Count, CountKey, activity};
use rperf_common::trace::line::OpenSystemCall;
use rperf_common::trace::lock::Locker;
use rperf_common::trace::plan::{TracePlan, role, series};
use rperf_common::trace::state::{
    CALL_SET_BITS, ControlBlock, OpenCalls, Span, TraceCpu, TraceEvent, Waiter,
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
pub struct TraceControl {
    pub block: SharedArray<ControlBlock>,
    cpus: SharedArray<TraceCpu>,
    count: usize,
}

impl TraceControl {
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
            unpaired: self.sum(|it| it.unpaired + it.missed_arrivals),
        }
    }

    fn sum(&self, field: fn(TraceCpu) -> u64) -> u64 {
        (0..self.count).map(|cpu| field(self.cpus.get(cpu))).sum()
    }
}

pub struct Tracer {
    plan: TracePlan,
    hooks: Hooks,
    control: TraceControl,
    pending: HashMap<MapData, u64, [u8; size_of::<TraceEvent>()]>,
    calls: Option<SharedArray<OpenCalls>>,
    waiters: HashMap<MapData, u64, [u8; size_of::<Waiter>()]>,
    spans: HashMap<MapData, u64, [u8; size_of::<Span>()]>,
    lockers: HashMap<MapData, u64, [u8; size_of::<Locker>()]>,
    in_calls: HashMap<MapData, u64, [u8; size_of::<OpenSystemCall>()]>,
    /// The kernel's own count of skipped events, at the start and at the end.
    skipped: (u64, Option<u64>),
}

impl Tracer {
    pub fn attach(trace: &Trace, target: &Target, program: &mut Program) -> Result<Self> {
        let (mut hooks, control) = (Hooks::default(), TraceControl::map(program)?);
        for cpu in &target.cpus {
            control.cpus.field(cpu.0 as usize, offset_of!(TraceCpu, is_target)).store(1, SeqCst);
        }
        let sites = program.shared("SITES", trace.sites.all.len().max(1) as u32)?;
        trace.sites.all.iter().enumerate().for_each(|(index, site)| sites.set(index, &site.shape));
        trace.hooks.iter().try_for_each(|hook| hooks.attach(hook, trace, target, program))?;
        let (pending, waiters) = (program.hash_map("PENDING")?, program.hash_map("WAITERS")?);
        let calls = (trace.plan.has_plain_calls != 0)
            .then(|| program.shared("CALLS", 1 << CALL_SET_BITS))
            .transpose()?;
        let (spans, lockers) = (program.hash_map("SPANS")?, program.hash_map("LOCKERS")?);
        let in_calls = program.hash_map("IN_CALLS")?;
        Ok(Self {
            plan: trace.plan,
            hooks,
            control,
            pending,
            calls,
            waiters,
            spans,
            lockers,
            in_calls,
            skipped: (0, None),
        })
    }

    pub fn start(&mut self, now: Timestamp) {
        self.skipped = (self.hooks.misses(), None);
        self.control.set(offset_of!(ControlBlock, has_ended), 0);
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

    /// The events that should have been samples. A call without a start or an end is not one.
    pub fn unsampled(&self) -> u64 {
        let misses = self.misses();
        misses.full + misses.skipped + self.control.sum(|it| it.missed_arrivals)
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
        (self.starts().len() + self.waiters().filter(is_open).count()) as u64
            + self.control.sum(|it| it.abandoned)
    }

    /// The parts of the open waits that fall between `started` and `ended`.
    pub fn open_waits(&self, started: Timestamp, ended: Timestamp) -> Vec<Count> {
        let slow = self.slow_spans(ended);
        let mut waiters = entries::<Waiter, _>(&self.waiters);
        waiters.retain(|task, it| {
            it.stack.is_taken() && (self.plan.has_spans == 0 || slow.contains_key(task))
        });
        let waits = waiters.into_values().flat_map(|waiter| {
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

    /// By task, the ids of the open spans that are slow at `now`.
    pub fn slow_spans(&self, now: Timestamp) -> foldhash::HashMap<u64, u64> {
        let open = (self.plan.has_spans != 0).then(|| entries::<Span, _>(&self.spans));
        let is_slow =
            |(_, span): &(u64, Span)| now.0.saturating_sub(span.start) > self.plan.shortest_call;
        open.into_iter().flatten().filter(is_slow).map(|(task, span)| (task, span.id)).collect()
    }

    /// How many spans have ended, and how many of them were slow.
    pub fn spans(&self) -> [u64; 2] {
        [self.control.sum(|it| it.spans), self.control.sum(|it| it.slow_spans)]
    }

    /// The starts that have no end. One whose end has come since the stop has `tag::ENDED`, or if it
    /// was a plain call is left out.
    pub fn starts(&self) -> Vec<TraceEvent> {
        let pending = (self.plan.probes[1].role == role::END).then(|| entries(&self.pending));
        let sets =
            self.calls.iter().flat_map(|calls| (0..1 << CALL_SET_BITS).map(|set| calls.get(set)));
        let calls = sets.flatten().filter(|call| call.id != 0);
        let calls =
            calls.map(|call| TraceEvent { time: call.time, tid: call.tid, ..bytemuck::zeroed() });
        pending.into_iter().flat_map(foldhash::HashMap::into_values).chain(calls).collect()
    }

    pub fn waiters(&self) -> impl Iterator<Item = Waiter> {
        entries(&self.waiters).into_values()
    }

    pub fn lockers(&self) -> impl Iterator<Item = Locker> {
        entries(&self.lockers).into_values()
    }

    /// Those that will have a line, as far as can be told at `now`.
    pub fn open_system_calls(&self, now: Timestamp) -> impl Iterator<Item = OpenSystemCall> {
        let plan = &self.plan;
        let is_open = plan.has_lines != 0 && plan.wants_only_failures == 0 && plan.has_filter == 0;
        let calls = is_open.then(|| entries::<OpenSystemCall, _>(&self.in_calls).into_values());
        calls
            .into_iter()
            .flatten()
            .filter(move |it| it.start != 0 && now.0.saturating_sub(it.start) >= plan.shortest_call)
    }

    /// Takes away each CPU's count of lost lines, and gives it with the time of the first.
    pub fn take_lost_lines(&self) -> impl Iterator<Item = (Timestamp, u64)> {
        (0..self.control.count).filter_map(|cpu| {
            let take = |offset: usize| self.control.cpus.field(cpu, offset).swap(0, SeqCst);
            let count = Some(take(offset_of!(TraceCpu, lost_lines))).filter(|&count| count != 0)?;
            Some((Timestamp(take(offset_of!(TraceCpu, lost_since))), count))
        })
    }
}

/// The kernel restarts an iteration if its current key is deleted, so keys can repeat.
fn entries<T: Pod, const SIZE: usize>(
    map: &HashMap<MapData, u64, [u8; SIZE]>,
) -> foldhash::HashMap<u64, T> {
    map.iter().flatten().map(|(key, bytes)| (key, bytemuck::pod_read_unaligned(&bytes))).collect()
}
