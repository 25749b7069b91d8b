//! Takes the stack of an event, to be counted or sent now or later.

use rperf_common::counts::activity::BLOCKED;
use rperf_common::counts::{Count, CountKey, CpuState, NO_STACK};
use rperf_common::hash::pair;
use rperf_common::record::kind;
use rperf_common::trace::plan::stacks;
use rperf_common::trace::state::{TraceEvent, WakeupRecord};

use super::{Handler, WAKERS, plan, spans};
use crate::describe::{self, SCRATCH, Scratch, Site};
use crate::helper::atomic::Atomic;
use crate::helper::clock::now;
use crate::kernel::task::KernelTask;
use crate::maps::{CPUS, RINGS};
use crate::ring::{self, CpuRing, Full};
use crate::{runtime, table};

/// Runs `work` with this CPU's scratch space, unless an interrupted program is using it.
#[inline(always)]
fn alone(
    handler: &mut Handler,
    work: impl FnOnce(&mut Handler, &mut CpuState, &mut Scratch, &mut CpuRing) -> Result<(), Full>,
) -> Option<()> {
    // SAFETY: both values are this CPU's own, and the flag keeps other programs from them.
    let (state, scratch) =
        unsafe { (&mut *CPUS.get_ptr_mut(handler.cpu)?, &mut *SCRATCH.get_ptr_mut(handler.cpu)?) };
    if handler.state.is_walking.exchange(1) != 0 {
        handler.state.skipped.fetch_add((plan().stacks == stacks::COUNTED).into());
        return None;
    }
    let mut ring = CpuRing::new(handler.context);
    let kept = table::in_sequence(state, |state| work(handler, state, scratch, &mut ring));
    let kept = kept.and_then(Result::ok);
    state.crossed += u64::from(ring.used);
    state.ring_full += u64::from(kept.is_none());
    handler.state.is_walking.exchange(0);
    kept
}

/// Gives the event the current task's stack.
#[inline(always)]
pub fn take(handler: &mut Handler, site: Site, has_runtimes: bool) -> Option<()> {
    handler.work.event.stack = bytemuck::zeroed();
    alone(
        handler,
        #[inline(always)]
        |handler, state, scratch, ring| {
            let now = now();
            handler.work.event.stack_time = now;
            // A user-space unwind will report the stack under this id.
            let deferred_id = pair(handler.cpu.into(), now) | 1;
            scratch.sample.count = Count {
                samples: 0,
                weight: deferred_id,
                first: now,
                last: now,
                key: bytemuck::zeroed(),
            };
            if has_runtimes {
                describe::describe::<true>(site, scratch, ring)?;
                runtime::jit::walk(handler.cpu, scratch, ring)?;
                runtime::describe(handler.cpu, scratch, ring);
            } else {
                describe::describe::<false>(site, scratch, ring)?;
            }
            let is_deferred = describe::defer_to_user_space(state, scratch, ring);
            handler.work.event.stack = if is_deferred {
                CountKey::of_deferred_id(deferred_id)
            } else {
                scratch.sample.count.key
            };
            Ok(())
        },
    )
}

/// Gives the event its task alone, in place of a stack.
#[inline(never)]
pub fn take_task(handler: &mut Handler) -> Option<()> {
    alone(handler, |handler, _, scratch, ring| {
        KernelTask(handler.work.task).describe(&mut scratch.task.task);
        let task = describe::define_task(&mut scratch.task, ring)?;
        handler.work.event.stack = CountKey { task, kernel_leaf: NO_STACK, ..bytemuck::zeroed() };
        Ok(())
    })
}

/// Adds `weight` to the count of the event's stack.
#[inline(never)]
pub fn count(handler: &mut Handler, weight: u64, activity: u64) -> Option<()> {
    alone(handler, |handler, state, scratch, ring| {
        let TraceEvent { stack_time: time, stack, .. } = &handler.work.event;
        let key = stack.during(activity);
        scratch.sample.count = Count { samples: 1, weight, first: *time, last: *time, key };
        if plan().counts_by_site != 0 {
            scratch.sample.count.key = key.at_site(handler.work.name);
        }
        state.samples += 1;
        if plan().has_wakers != 0 && activity == BLOCKED {
            join_waker(handler.work.task, &mut scratch.sample.count.key, ring)?;
        }
        if spans::are_wanted() {
            return spans::hold(handler.work.task, &mut scratch.sample, ring);
        }
        describe::count(handler.cpu, state, &mut scratch.sample, ring)
    })
}

/// Replaces the `key` of a block of `task` by one that also stands for its waker, if it has one.
#[inline(never)]
fn join_waker(task: u64, key: &mut CountKey, ring: &mut CpuRing) -> Result<(), Full> {
    // SAFETY: the value is in the map, and nothing wakes a thread while it arrives on a CPU.
    let wakeup = WAKERS.get_ptr_mut(task).map(|it| unsafe { &mut *it });
    let Some(wakeup) = wakeup.filter(|it| it.waker.is_taken()) else { return Ok(()) };
    (wakeup.kind, wakeup.waiter) = (kind::WAKEUP, *key);
    wakeup.id = pair(key.hash(), wakeup.waker.hash()) | 1;
    *key = CountKey::of_wakeup_id(wakeup.id).during(key.activity());
    ring.define(wakeup.id, wakeup, size_of::<WakeupRecord>())
}

pub fn is_slow(handler: &Handler) -> bool {
    plan().stacks == stacks::OF_SLOW && handler.work.event.value > handler.control.slow_above.load()
}

pub fn send_slow(handler: &mut Handler) {
    handler.work.event.kind = kind::SLOW;
    if ring::output(handler.context, &RINGS, &handler.work.event, size_of::<TraceEvent>()).is_err()
        && let Some(state) = CPUS.get_ptr_mut(handler.cpu)
    {
        // SAFETY: the value is in the map.
        unsafe { (*state).ring_full.fetch_add(1) };
    }
}
