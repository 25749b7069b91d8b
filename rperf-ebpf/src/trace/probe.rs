//! What happens when a tracepoint or a probe is hit.

use core::ffi::c_void;

use aya_ebpf::bindings::{BPF_ANY, BPF_NOEXIST};
use aya_ebpf::helpers::generated::{bpf_get_current_pid_tgid, bpf_get_current_task};
use rperf_common::hash::mix;
use rperf_common::trace::plan::{Probe, pairing, role, source, stacks as wanted};
use rperf_common::trace::state::{activity, tag};
use rperf_common::unwind::Memory;

use super::{PENDING, Turn, cells, plan, stacks};
use crate::atomic::Atomic;
use crate::describe::Place;
use crate::fault::strikes;
use crate::memory::UserMemory;
use crate::now;
use crate::task::{KernelTask, user_register};
use crate::{arch, target};
use rperf_common::config::fault;

/// A system call's results from here up are errors.
const FIRST_ERROR: u64 = 4095u64.wrapping_neg();

/// Where a goroutine keeps the top of its stack.
const GO_STACK_TOP: u64 = 8;

#[inline(always)]
pub fn on_hit(context: *mut c_void, index: usize, place: impl FnOnce() -> Place) -> Option<()> {
    let (plan, task) = (plan(), KernelTask::current());
    let probe = plan.probes.get(index)?;
    // An end that is paired by fields alone may come in any task.
    let is_anyones = probe.role == role::END && plan.pairing == pairing::FIELDS;
    if !is_anyones && !target::includes_current() {
        return None;
    }
    let turn = &mut Turn::begin(context)?;
    // A thread may end on another CPU what it has started.
    let is_wanted =
        if probe.role == role::END { turn.control.started.load() != 0 } else { turn.counts() };
    if !is_wanted {
        return None;
    }
    (turn.work.record, turn.work.task) = (context as u64, task.0);
    let place = place();
    if probe.role == role::END {
        end(turn, probe)?;
    } else {
        let event = &mut turn.work.event;
        (event.passed, event.stack) = (0, bytemuck::zeroed());
        event.tag = u64::from(probe.series) << tag::SERIES_SHIFT;
        turn.work.gather(probe);
        if matches!(probe.role, role::START | role::FIRST_START) {
            return start(turn, probe, place);
        }
    }
    if turn.work.is_rejected() {
        return None;
    }
    match probe.role {
        role::END => {}
        role::GAP => gap(turn)?,
        _ => value(turn, probe),
    }
    let (value, is_negative) = (turn.work.event.value, turn.work.event.tag & tag::NEGATIVE != 0);
    if probe.role == role::STACK {
        stacks::take(turn, place)?;
        // Such a value is the number of an error, and no amount.
        return stacks::count(turn, if is_negative { 0 } else { value }, activity::RUNNING);
    }
    if !is_negative && stacks::is_slow(turn) {
        if !is_anyones {
            stacks::take(turn, place);
        }
        stacks::send_slow(turn);
    }
    cells::add(turn);
    Some(())
}

fn value(turn: &mut Turn, probe: &Probe) {
    let value = if probe.value.source == source::NONE { 1 } else { turn.work.number(&probe.value) };
    let event = &mut turn.work.event;
    (event.value, event.time) = (value, now());
    if probe.value.source == source::SIGNED && value.cast_signed() < 0 {
        (event.value, event.tag) = (value.wrapping_neg(), event.tag | tag::NEGATIVE);
    }
}

#[inline(never)]
fn gap(turn: &mut Turn) -> Option<()> {
    let event = &mut turn.work.event;
    let (id, now) = (cells::key_id(event), now());
    (event.time, event.value) = (now, 0);
    if PENDING.get_ptr(id).is_none()
        && !strikes(fault::MAP)
        && PENDING.insert(id, &*event, BPF_NOEXIST.into()).is_ok()
    {
        event.tag |= tag::FIRST;
        return Some(());
    }
    let Some(last) = PENDING.get_ptr_mut(id) else {
        turn.state.full.fetch_add(1);
        return None;
    };
    // SAFETY: the value is in the map, and stays there.
    event.time = unsafe { (*last).time.exchange(now) };
    // Another CPU may have read the clock later, and been quicker.
    event.value = now.saturating_sub(event.time);
    Some(())
}

#[inline(always)]
fn start(turn: &mut Turn, probe: &Probe, place: Place) -> Option<()> {
    let id = pair_id(turn, probe);
    if PENDING.get_ptr(id).is_some() {
        if probe.role == role::FIRST_START {
            return None;
        }
        turn.state.unpaired.fetch_add(1);
    }
    if plan().stacks == wanted::OF_SLOW && plan().pairing == pairing::FIELDS {
        stacks::take(turn, place);
    }
    turn.work.event.time = now();
    if strikes(fault::MAP) || PENDING.insert(id, &turn.work.event, BPF_ANY.into()).is_err() {
        turn.state.full.fetch_add(1);
    }
    Some(())
}

/// Makes the event what its start was, and gives it its duration.
#[inline(never)]
fn end(turn: &mut Turn, probe: &Probe) -> Option<()> {
    let (now, id) = (now(), pair_id(turn, probe));
    let Some(start) = PENDING.get_ptr(id) else {
        let may_be_a_bystanders = plan().pairing == pairing::FIELDS && !target::is_everything();
        let is_missed = plan().expects_strays == 0 && !may_be_a_bystanders;
        turn.state.unpaired.fetch_add((is_missed && turn.state.is_target != 0).into());
        return None;
    };
    // SAFETY: the value is in the map. If another CPU has removed it meanwhile, so that it may be
    // another's by now, removing it fails here.
    turn.work.event = unsafe { *start };
    PENDING.remove(id).ok()?;
    turn.work.gather(probe);
    turn.work.event.value = now.saturating_sub(turn.work.event.time);
    if probe.value.source != source::NONE && turn.work.number(&probe.value) >= FIRST_ERROR {
        turn.work.event.tag |= tag::ERROR;
    }
    Some(())
}

/// Forgets what an exiting thread has started.
#[inline(always)]
pub fn on_exit(context: *mut c_void) -> Option<()> {
    PENDING.remove(thread_id()).ok()?;
    let turn = Turn::begin(context)?;
    turn.state.abandoned.fetch_add(1);
    Some(())
}

/// The address alone could be a later task's too, and the id alone is that of every idle task.
fn thread_id() -> u64 {
    // SAFETY: the helpers take nothing. The first gives a number, which a pointer's bits are not.
    let (address, ids) = unsafe { (bpf_get_current_task(), bpf_get_current_pid_tgid()) };
    mix(mix(config!(seed), address), ids)
}

#[inline(never)]
fn pair_id(turn: &mut Turn, probe: &Probe) -> u64 {
    let shared = match plan().pairing {
        pairing::THREAD => thread_id(),
        pairing::CPU => mix(turn.cpu.into(), probe.series.into()),
        pairing::FRAME => mix(thread_id(), user_register(arch::SP)),
        pairing::GO_FRAME => {
            let (goroutine, mut top) = (user_register(arch::GOROUTINE), 0u64);
            UserMemory.read(goroutine.wrapping_add(GO_STACK_TOP), bytemuck::bytes_of_mut(&mut top));
            mix(
                mix(KernelTask::current().mm(), goroutine),
                top.wrapping_sub(user_register(arch::SP)),
            )
        }
        _ => config!(seed),
    };
    turn.work.matched(probe, shared)
}
