//! The quick way to time a call, when only its start time has to be kept.
//!
//! An array holds the starts, so neither probe calls a map's helper. A start that finds no room there
//! takes the usual way, and so does its end.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::{bpf_get_current_pid_tgid, bpf_get_smp_processor_id};
use rperf_common::hash::{mix, slot};
use rperf_common::trace::state::{CALL_SET_BITS, OpenCalls};

use super::{CALLS, CONTROL, Handler, TRACE_CPUS, cells};
use crate::helper::atomic::Atomic;
use crate::helper::clock::now;
use crate::kernel::task::KernelTask;
use crate::{arch, target};

/// Keeps the start of a call, and says whether nothing more is to be done.
#[inline(always)]
pub fn start(context: *mut c_void) -> bool {
    // SAFETY: the helper takes nothing.
    let cpu = TRACE_CPUS.get(unsafe { bpf_get_smp_processor_id() });
    let counts = cpu
        .zip(CONTROL.get(0))
        .is_some_and(|(cpu, control)| cpu.is_target != 0 && control.started.load() != 0);
    if !counts || !target::includes_current() {
        return true;
    }
    let id = call_id(context, 0);
    let Some(set) = set_of(id) else { return false };
    for call in set {
        // An earlier thread of this id may have been killed in the same frame.
        if [0, id].contains(&call.id.compare_exchange(0, id)) {
            (call.tid, call.time) = (KernelTask::current().tid().into(), now());
            return true;
        }
    }
    false
}

/// Counts a call if [`start`] has kept it, and says whether it had.
#[inline(never)]
pub fn end(context: *mut c_void) -> bool {
    let (now, id) = (now(), call_id(context, 8));
    let Some(call) = set_of(id).and_then(|set| set.iter_mut().find(|call| call.id.load() == id))
    else {
        return false;
    };
    let start = call.time.load();
    // The time must be read before another thread can have the slot.
    if call.id.exchange(0) == id
        && let Some(handler) = &mut Handler::begin(context)
        && handler.control.started.load() != 0
    {
        (handler.work.event.tag, handler.work.event.value) = (0, now.saturating_sub(start));
        cells::add(handler);
    }
    true
}

/// Identifies a call by its thread and its return address's place, from which the stack pointer has
/// since `risen`.
#[inline(always)]
fn call_id(context: *mut c_void, risen: u64) -> u64 {
    // SAFETY: the helper takes nothing, and a probe's context is `pt_regs`.
    let (thread, sp) = unsafe {
        (bpf_get_current_pid_tgid(), context.cast::<u64>().add(arch::SP).read_volatile())
    };
    mix(mix(config!(seed), thread), sp.wrapping_sub(risen)) | 1
}

#[inline(always)]
fn set_of(id: u64) -> Option<&'static mut OpenCalls> {
    // SAFETY: the value is in the map. A slot is claimed atomically, and only its thread writes its time.
    CALLS.get_ptr_mut(slot(id, CALL_SET_BITS) as u32).map(|set| unsafe { &mut *set })
}
