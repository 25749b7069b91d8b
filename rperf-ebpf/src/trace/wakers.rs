//! Takes the stack of whatever ends a wait.

use aya_ebpf::EbpfContext;
use aya_ebpf::bindings::BPF_ANY;
use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;

use super::{Handler, RAW_TWINS, WAITERS, WAKERS, spans, stacks};
use crate::describe::Site;
use crate::helper::atomic::Atomic;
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
