//! Takes the stack of an event, to be counted or sent now or later.

use rperf_common::counts::{Count, CpuState, Key, NO_STACK};
use rperf_common::hash::mix;
use rperf_common::record::kind;
use rperf_common::trace::plan::stacks;
use rperf_common::trace::state::Occurrence;

use super::{Turn, plan};
use crate::atomic::Atomic;
use crate::describe::{self, Place};
use crate::maps::{CPUS, RINGS, SCRATCH, Scratch};
use crate::now;
use crate::ring::{self, Full, Ring};
use crate::table;
use crate::task::KernelTask;

/// Does `work` with what each CPU has only once, unless the program that this one has interrupted
/// has it.
#[inline(always)]
fn alone(
    turn: &mut Turn,
    work: impl FnOnce(&mut Turn, &mut CpuState, &mut Scratch, &mut Ring) -> Result<(), Full>,
) -> Option<()> {
    // SAFETY: both values are this CPU's own, and the flag keeps other programs from them.
    let (state, scratch) =
        unsafe { (&mut *CPUS.get_ptr_mut(turn.cpu)?, &mut *SCRATCH.get_ptr_mut(turn.cpu)?) };
    if turn.state.is_walking.exchange(1) != 0 {
        turn.state.skipped.fetch_add((plan().stacks == stacks::COUNTED).into());
        return None;
    }
    let mut ring = Ring::new(turn.context);
    let kept = table::in_sequence(state, |state| work(turn, state, scratch, &mut ring));
    let kept = kept.and_then(Result::ok);
    state.crossed += u64::from(ring.used);
    state.ring_full += u64::from(kept.is_none());
    turn.state.is_walking.exchange(0);
    kept
}

/// Gives the event the current task's stack.
#[inline(always)]
pub fn take(turn: &mut Turn, place: Place) -> Option<()> {
    turn.work.event.stack = bytemuck::zeroed();
    alone(turn, |turn, state, scratch, ring| {
        let now = now();
        turn.work.event.stack_time = now;
        // If user space must finish the walk, this is what it will know the stack by.
        let ticket = mix(turn.cpu.into(), now) | 1;
        scratch.sample.count =
            Count { samples: 0, weight: ticket, first: now, last: now, key: bytemuck::zeroed() };
        describe::describe(place, scratch, ring)?;
        let is_handed_over = describe::hand_over(state, scratch, ring);
        turn.work.event.stack =
            if is_handed_over { Key::of_ticket(ticket) } else { scratch.sample.count.key };
        Ok(())
    })
}

/// Gives the event its task alone, in place of a stack.
#[inline(never)]
pub fn take_task(turn: &mut Turn) -> Option<()> {
    alone(turn, |turn, _, scratch, ring| {
        KernelTask(turn.work.task).describe(&mut scratch.task.task);
        let task = describe::define_task(&mut scratch.task, ring)?;
        turn.work.event.stack = Key { task, kernel_leaf: NO_STACK, ..bytemuck::zeroed() };
        Ok(())
    })
}

/// Adds `weight` to the count of the event's stack.
#[inline(never)]
pub fn count(turn: &mut Turn, weight: u64, activity: u64) -> Option<()> {
    alone(turn, |turn, state, scratch, ring| {
        let Occurrence { stack_time: time, stack, .. } = &turn.work.event;
        let key = Key { state: activity, ..*stack };
        scratch.sample.count = Count { samples: 1, weight, first: *time, last: *time, key };
        state.samples += 1;
        describe::count(turn.cpu, state, &mut scratch.sample, ring)
    })
}

pub fn is_slow(turn: &Turn) -> bool {
    plan().stacks == stacks::OF_SLOW && turn.work.event.value > turn.control.slow_above.load()
}

pub fn send_slow(turn: &mut Turn) {
    turn.work.event.kind = kind::SLOW;
    if ring::output(turn.context, &RINGS, &turn.work.event, size_of::<Occurrence>()).is_err()
        && let Some(state) = CPUS.get_ptr_mut(turn.cpu)
    {
        // SAFETY: the value is in the map.
        unsafe { (*state).ring_full.fetch_add(1) };
    }
}
