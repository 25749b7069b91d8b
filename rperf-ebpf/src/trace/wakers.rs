//! Takes the stack of whatever ends a wait.

use aya_ebpf::EbpfContext;
use aya_ebpf::bindings::BPF_ANY;
use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;
use rperf_common::counts::CountKey;
use rperf_common::hash::pair;
use rperf_common::record::kind;
use rperf_common::trace::state::WakeupRecord;

use super::{Handler, RAW_TWINS, WAITERS, WAKERS, spans, stacks};
use crate::describe::Site;
use crate::helper::atomic::Atomic;
use crate::ring::{CpuRing, Full};
use crate::runtime::handover::hand_over;

/// Unlike `sched_wakeup`, it always runs in the waker.
#[raw_tracepoint(tracepoint = "sched_waking")]
pub fn rperf_waking(context: RawTracePointContext) -> i32 {
    hand_over(context.as_ptr(), &RAW_TWINS, 1);
    on_waking(&context, false);
    0
}

#[raw_tracepoint(tracepoint = "sched_waking")]
pub fn rperf_waking_twin(context: RawTracePointContext) -> i32 {
    on_waking(&context, true);
    0
}

#[inline(always)]
fn on_waking(context: &RawTracePointContext, has_runtimes: bool) -> Option<()> {
    let task: u64 = context.arg(0);
    // The thread may still be on its way off its CPU, so its state says nothing.
    WAITERS.get_ptr(task).filter(|_| !spans::excludes(task))?;
    let handler = &mut Handler::begin(context.as_ptr())?;
    if handler.control.started.load() == 0 {
        return None;
    }
    handler.work.task = task;
    // If this fails, the empty stack replaces that of an earlier waker.
    stacks::take(handler, Site::TRACEPOINT, has_runtimes);
    let work = &mut *handler.work;
    (work.wakeup.waker, work.wakeup.time) = (work.event.stack, work.event.stack_time);
    WAKERS.insert(work.task, &work.wakeup, BPF_ANY.into()).ok()
}

/// Replaces the `key` of a block of `task` by one that also stands for its waker, if it has one.
#[inline(never)]
pub fn join(task: u64, key: &mut CountKey, ring: &mut CpuRing) -> Result<(), Full> {
    // SAFETY: the value is in the map, and nothing wakes a thread while it arrives on a CPU.
    let wakeup = WAKERS.get_ptr_mut(task).map(|it| unsafe { &mut *it });
    let Some(wakeup) = wakeup.filter(|it| it.waker.is_taken()) else { return Ok(()) };
    (wakeup.kind, wakeup.waiter) = (kind::WAKEUP, *key);
    wakeup.id = pair(key.hash(), wakeup.waker.hash()) | 1;
    *key = CountKey::of_wakeup_id(wakeup.id).during(key.activity());
    ring.define(wakeup.id, wakeup, size_of::<WakeupRecord>())
}
