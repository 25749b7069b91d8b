//! What happens when a tracepoint or a probe is hit.

use core::ffi::c_void;

use aya_ebpf::bindings::{BPF_ANY, BPF_NOEXIST};
use aya_ebpf::helpers::generated::{bpf_get_current_pid_tgid, bpf_get_current_task};
use rperf_common::counts::activity;
use rperf_common::hash::{mix, pair};
use rperf_common::trace::plan::{FIRST_ERROR, Probe, pairing, role, source, stacks as wanted};
use rperf_common::trace::site::MOST_ARGUMENTS;
use rperf_common::trace::state::tag;
use rperf_common::unwind::Memory;

use super::{Handler, PENDING, Workspace, arguments, cells, lines, plan, spans, stacks};
use crate::arch;
use crate::describe::Site;
use crate::helper::atomic::Atomic;
use crate::helper::clock::now;
use crate::helper::fault::is_injected;
use crate::helper::memory::{UserMemory, read_into};
use crate::kernel::task::{KernelTask, user_register};
use crate::target;
use rperf_common::config::fault;

/// Where a goroutine keeps the top of its stack.
const GO_STACK_TOP: u64 = 8;

#[inline(always)]
pub fn on_hit(
    context: *mut c_void,
    index: usize,
    has_runtimes: bool,
    site: impl FnOnce(&mut Workspace) -> Site,
) -> Option<()> {
    let (plan, task) = (plan(), KernelTask::current());
    let probe = plan.probes.get(index)?;
    // An end that is paired by fields alone may come in any task.
    let is_anyones = probe.role == role::END && plan.pairing == pairing::FIELDS;
    if !is_anyones && !target::includes_current() {
        return None;
    }
    let handler = &mut Handler::begin(context)?;
    // A thread may end on one CPU what it started on another.
    let is_wanted = if probe.role == role::END {
        handler.control.started.load() != 0
    } else {
        handler.counts()
    };
    let is_late = probe.role == role::END && handler.control.has_ended.load() != 0;
    if !is_wanted && !is_late || probe.role == role::LINE && lines::is_own_task() {
        return None;
    }
    (handler.work.record, handler.work.task) = (context as u64, task.0);
    if probe.has_sites != 0 {
        arguments::load(handler, probe)?;
    }
    let site = site(handler.work);
    if probe.role == role::END {
        end(handler, probe)?;
    } else {
        let event = &mut handler.work.event;
        event.passed = 0;
        if plan.stacks != wanted::NONE {
            event.stack = bytemuck::zeroed();
        }
        event.tag = u64::from(probe.series) << tag::SERIES_SHIFT;
        handler.work.gather(probe);
        if matches!(probe.role, role::START | role::FIRST_START) {
            return start(handler, probe, site, has_runtimes);
        }
    }
    if spans::are_wanted() {
        let is_slow = handler.work.event.value > plan.shortest_call && !handler.work.is_rejected();
        spans::close(handler, handler.work.pair, is_slow);
        return Some(());
    }
    if handler.work.is_rejected() {
        return None;
    }
    match probe.role {
        role::LINE => {
            if plan.stacks != wanted::NONE {
                stacks::take(handler, site, has_runtimes);
            }
            return lines::send_hit(handler);
        }
        role::END => {}
        role::GAP => gap(handler)?,
        _ => value(handler, probe),
    }
    let (value, is_negative) =
        (handler.work.event.value, handler.work.event.tag & tag::NEGATIVE != 0);
    if plan.stacks == wanted::COUNTED {
        stacks::take(handler, site, has_runtimes)?;
        // A negative value is an error number, not an amount.
        return stacks::count(handler, if is_negative { 0 } else { value }, activity::RUNNING);
    }
    if !is_negative && stacks::is_slow(handler) {
        if !is_anyones {
            stacks::take(handler, site, has_runtimes);
        }
        stacks::send_slow(handler);
    }
    cells::add(handler);
    Some(())
}

#[inline(always)]
fn value(handler: &mut Handler, probe: &Probe) {
    let value = match probe.value.source {
        source::NONE => 1,
        // An argument is a whole word already, and this saves a helper's call.
        source::SIGNED | source::UNSIGNED if probe.arguments != 0 => {
            handler.work.arguments[probe.value.offset as usize / 8 % MOST_ARGUMENTS]
        }
        _ => handler.work.number(&probe.value),
    };
    let event = &mut handler.work.event;
    event.value = value;
    if probe.role != role::VALUE || plan().stacks != wanted::NONE {
        event.time = now();
    }
    if probe.value.source == source::SIGNED && value.cast_signed() < 0 {
        (event.value, event.tag) = (value.wrapping_neg(), event.tag | tag::NEGATIVE);
    }
}

#[inline(never)]
fn gap(handler: &mut Handler) -> Option<()> {
    let event = &mut handler.work.event;
    let (id, now) = (cells::key_id(event), now());
    (event.time, event.value) = (now, 0);
    if PENDING.get_ptr(id).is_none()
        && !is_injected(fault::MAP)
        && PENDING.insert(id, &*event, BPF_NOEXIST.into()).is_ok()
    {
        event.tag |= tag::FIRST;
        return Some(());
    }
    let Some(last) = PENDING.get_ptr_mut(id) else {
        handler.state.full.fetch_add(1);
        return None;
    };
    // SAFETY: the value is in the map, and stays there.
    event.time = unsafe { (*last).time.exchange(now) };
    // Another CPU may have read the clock later, and been quicker.
    event.value = now.saturating_sub(event.time);
    Some(())
}

#[inline(always)]
fn start(handler: &mut Handler, probe: &Probe, site: Site, has_runtimes: bool) -> Option<()> {
    let id = pair_id(handler, probe);
    if PENDING.get_ptr(id).is_some() {
        if probe.role == role::FIRST_START {
            return None;
        }
        handler.state.unpaired.fetch_add(1);
    }
    if plan().stacks == wanted::OF_SLOW && plan().pairing == pairing::FIELDS {
        stacks::take(handler, site, has_runtimes);
    }
    handler.work.event.tid = KernelTask::current().tid().into();
    value(handler, probe);
    if is_injected(fault::MAP) || PENDING.insert(id, &handler.work.event, BPF_ANY.into()).is_err() {
        handler.state.full.fetch_add(1);
    } else if spans::are_wanted() {
        spans::open(handler, id);
    }
    Some(())
}

/// Loads the matching start into the event, and sets its duration.
#[inline(never)]
fn end(handler: &mut Handler, probe: &Probe) -> Option<()> {
    let (now, id) = (now(), pair_id(handler, probe));
    let start = PENDING.get_ptr_mut(id);
    if handler.control.has_ended.load() != 0 {
        // SAFETY: the value is in the map.
        unsafe { (*start?).tag |= tag::ENDED };
        return None;
    }
    let Some(start) = start else {
        let may_be_a_bystanders = plan().pairing == pairing::FIELDS && !target::is_everything();
        let is_missed = plan().allows_unpaired_ends == 0 && !may_be_a_bystanders;
        handler.state.unpaired.fetch_add((is_missed && handler.state.is_target != 0).into());
        return None;
    };
    // The compiler would copy it byte by byte. If another CPU removes it meanwhile, the removal below
    // fails and the copy is dropped.
    read_into(start as u64, &mut handler.work.event);
    PENDING.remove(id).ok()?;
    handler.work.gather(probe);
    handler.work.pair = id;
    if plan().has_field_value != 0 {
        if probe.value.source != source::NONE {
            value(handler, probe);
        }
        return Some(());
    }
    handler.work.event.value = now.saturating_sub(handler.work.event.time);
    if probe.value.source != source::NONE && handler.work.number(&probe.value) >= FIRST_ERROR {
        handler.work.event.tag |= tag::ERROR;
    }
    Some(())
}

/// Drops an exiting thread's open start.
#[inline(always)]
pub fn on_exit(context: *mut c_void) -> Option<()> {
    lines::forget_thread();
    PENDING.remove(thread_id()).ok()?;
    let handler = Handler::begin(context)?;
    handler.state.abandoned.fetch_add(1);
    Some(())
}

/// Hashes both the address and the id: a later task can reuse the address, and all idle tasks have
/// id zero.
pub fn thread_id() -> u64 {
    // SAFETY: the helpers take nothing. The first returns a scalar, which the verifier allows in a
    // hash.
    let (address, ids) = unsafe { (bpf_get_current_task(), bpf_get_current_pid_tgid()) };
    mix(mix(config!(seed), address), ids)
}

#[inline(never)]
fn pair_id(handler: &mut Handler, probe: &Probe) -> u64 {
    let shared = match plan().pairing {
        pairing::THREAD => thread_id(),
        pairing::CPU => pair(handler.cpu.into(), probe.series.into()),
        pairing::FRAME => pair(thread_id(), user_register(arch::SP)),
        pairing::RETURN_PROBE => {
            let popped = if probe.role == role::END { 8 } else { 0 };
            pair(thread_id(), user_register(arch::SP).wrapping_sub(popped))
        }
        pairing::GO_FRAME => {
            let (goroutine, mut top) = (user_register(arch::GOROUTINE), 0u64);
            UserMemory.read(goroutine.wrapping_add(GO_STACK_TOP), bytemuck::bytes_of_mut(&mut top));
            mix(
                pair(KernelTask::current().mm(), goroutine),
                top.wrapping_sub(user_register(arch::SP)),
            )
        }
        _ => config!(seed),
    };
    // A function that a glob has chosen may call another, or jump to it.
    let shared = if plan().pairs_by_site != 0 { pair(shared, handler.work.name) } else { shared };
    handler.work.matched(probe, shared)
}
