//! Follows the target's threads on and off their CPUs.
//!
//! A wait is counted when its thread runs again. Threads are followed from before the measurement
//! starts, so that the first waits are known too.

use aya_ebpf::EbpfContext;
use aya_ebpf::bindings::BPF_NOEXIST;
use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;
use rperf_common::config::fault;
use rperf_common::counts::activity;
use rperf_common::trace::plan::{blocked, series, stacks as wanted};
use rperf_common::trace::state::{Waiter, tag};

use super::{Handler, RAW_TWINS, WAITERS, WAKERS, cells, plan, spans, stacks};
use crate::describe::Site;
use crate::helper::atomic::Atomic;
use crate::helper::clock::now;
use crate::helper::fault::is_injected;
use crate::kernel::task::KernelTask;
use crate::runtime::handover::hand_over;
use crate::target;

const TASK_INTERRUPTIBLE: u32 = 1;
const TASK_UNINTERRUPTIBLE: u32 = 2;
pub const TASK_DEAD: u32 = 0x80;
const TASK_NOLOAD: u32 = 0x400;

#[raw_tracepoint(tracepoint = "sched_switch")]
pub fn rperf_switch(context: RawTracePointContext) -> i32 {
    hand_over(context.as_ptr(), &RAW_TWINS, 0);
    on_switch(&context, false)
}

#[raw_tracepoint(tracepoint = "sched_switch")]
pub fn rperf_switch_twin(context: RawTracePointContext) -> i32 {
    on_switch(&context, true)
}

#[inline(always)]
fn on_switch(context: &RawTracePointContext, has_runtimes: bool) -> i32 {
    let is_preempted = context.arg::<u64>(0) & 1 != 0;
    let (previous, next) = (KernelTask(context.arg(1)), KernelTask(context.arg(2)));
    let state: u32 = context.arg(3);
    if let Some(handler) = &mut Handler::begin(context.as_ptr())
        && handler.control.has_ended.load() == 0
    {
        let now = now();
        if !is_injected(fault::ARRIVAL) {
            arrive(handler, next, now);
        }
        leave(handler, previous, if is_preempted { 0 } else { state }, now, has_runtimes);
    }
    0
}

/// Also attached to `sched_wakeup_new`.
#[raw_tracepoint(tracepoint = "sched_wakeup")]
pub fn rperf_wakeup(context: RawTracePointContext) -> i32 {
    let task = KernelTask(context.arg(0));
    // SAFETY: the value is in the map. The scheduler's locks keep its events apart.
    match WAITERS.get_ptr_mut(task.0).map(|waiter| unsafe { &mut *waiter }) {
        Some(waiter) if waiter.state == activity::BLOCKED => {
            (waiter.state, waiter.since) = (activity::RUNNABLE, now());
        }
        Some(_) => {}
        None => {
            if let Some(handler) = &mut Handler::begin(context.as_ptr())
                && let Some(waiter) = enrol(handler, task)
            {
                (waiter.state, waiter.since) = (activity::RUNNABLE, now());
            }
        }
    }
    0
}

/// Whether a block in this state is one that counts.
pub fn is_wanted(state: u32) -> bool {
    let kind = match state {
        _ if state & TASK_NOLOAD != 0 => blocked::IDLE,
        _ if state & TASK_INTERRUPTIBLE != 0 => blocked::INTERRUPTIBLE,
        _ if state & TASK_UNINTERRUPTIBLE != 0 => blocked::UNINTERRUPTIBLE,
        _ => blocked::STOPPED,
    };
    plan().blocked_states & kind != 0
}

#[inline(never)]
fn enrol(handler: &mut Handler, task: KernelTask) -> Option<&'static mut Waiter> {
    if task.is_idle() || !target::may_include(task) {
        return None;
    }
    handler.work.waiter = Waiter { tid: task.tid().into(), ..bytemuck::zeroed() };
    if is_injected(fault::MAP)
        || WAITERS.insert(task.0, &handler.work.waiter, BPF_NOEXIST.into()).is_err()
    {
        handler.state.full.fetch_add(1);
    }
    // SAFETY: as in `rperf_wakeup`.
    WAITERS.get_ptr_mut(task.0).map(|waiter| unsafe { &mut *waiter })
}

#[inline(always)]
fn waiter(handler: &mut Handler, task: KernelTask) -> Option<&'static mut Waiter> {
    // SAFETY: as in `rperf_wakeup`.
    WAITERS
        .get_ptr_mut(task.0)
        .map(|waiter| unsafe { &mut *waiter })
        .or_else(|| enrol(handler, task))
}

#[inline(always)]
fn arrive(handler: &mut Handler, task: KernelTask, now: u64) -> Option<()> {
    let waiter = waiter(handler, task)?;
    if waiter.state != activity::RUNNING
        && handler.counts()
        && target::still_includes(task)
        && !spans::excludes(task.0)
    {
        handler.work.task = task.0;
        if plan().stacks != wanted::NONE {
            handler.work.event.stack = waiter.stack;
        }
        // A new thread has not left a CPU yet, and under `-C` a thread may have left another.
        if plan().stacks == wanted::COUNTED
            && !waiter.stack.is_taken()
            && (waiter.blocked != 0 || plan().series & 1 << series::RUNQ != 0)
        {
            stacks::take_task(handler);
        }
        // A thread that had no wake-up never blocked: a pending signal kept it runnable.
        if waiter.state == activity::RUNNABLE {
            record(handler, series::OFF_CPU, waiter.blocked, waiter.since);
        }
        record(handler, series::RUNQ, waiter.since, now);
    }
    (waiter.state, waiter.since, waiter.blocked) = (activity::RUNNING, now, 0);
    if plan().has_wakers != 0 {
        let _ = WAKERS.remove(task.0);
    }
    Some(())
}

#[inline(always)]
fn leave(
    handler: &mut Handler,
    task: KernelTask,
    state: u32,
    now: u64,
    has_runtimes: bool,
) -> Option<()> {
    let waiter = if state & TASK_DEAD != 0 {
        // SAFETY: as in `rperf_wakeup`.
        unsafe { &mut *WAITERS.get_ptr_mut(task.0)? }
    } else {
        waiter(handler, task)?
    };
    let is_counted = |state: u32| state != 0 && is_wanted(state);
    // Through the map, or the verifier would check the stack's code once for each kind of state.
    handler.work.state = state.into();
    if plan().stacks != wanted::NONE {
        handler.work.event.stack = bytemuck::zeroed();
        if is_measured(task, is_counted(state)) {
            stacks::take(handler, Site::TRACEPOINT, has_runtimes);
        }
        waiter.stack = handler.work.event.stack;
    }
    let state = handler.work.state.load() as u32;
    if waiter.state != activity::RUNNING {
        count_missed_arrival(handler, task, waiter.blocked);
    } else if plan().series & 1 << series::ON_CPU != 0
        && handler.counts()
        && target::still_includes(task)
    {
        handler.work.task = task.0;
        record(handler, series::ON_CPU, waiter.since, now);
    }
    waiter.state = if state == 0 { activity::RUNNABLE } else { activity::BLOCKED };
    (waiter.since, waiter.blocked) = (now, if is_counted(state) { now } else { 0 });
    if state & TASK_DEAD != 0 {
        if spans::are_wanted() {
            spans::abandon(handler, task.0, now);
        }
        WAITERS.remove(task.0).ok()?;
    }
    Some(())
}

/// Whether any series takes this switch of the task.
#[inline(always)]
fn is_measured(task: KernelTask, is_counted_block: bool) -> bool {
    (is_counted_block || plan().series & !(1 << series::OFF_CPU) != 0) && !spans::excludes(task.0)
}

/// The kernel did not tell of the switch to this thread, so its turn and its wait have no length.
#[inline(never)]
fn count_missed_arrival(handler: &mut Handler, task: KernelTask, blocked: u64) {
    if is_measured(task, blocked != 0) && handler.counts() && target::still_includes(task) {
        handler.state.missed_arrivals.fetch_add(1);
    }
}

/// Records the interval of one series. `from` is zero if it is not known.
#[inline(never)]
fn record(handler: &mut Handler, series: u32, from: u64, to: u64) {
    let plan = plan();
    if plan.series & 1 << series == 0 || from == 0 {
        return;
    }
    let event = &mut handler.work.event;
    (event.time, event.value, event.passed) = (from, to.saturating_sub(from), 0);
    event.stack_time = if series == series::ON_CPU { to } else { from };
    event.tag = u64::from(series) << tag::SERIES_SHIFT;
    if plan.stacks == wanted::COUNTED {
        let is_block = series == series::OFF_CPU;
        let within = to.saturating_sub(from.max(handler.control.started.load()));
        let is_brief = is_block && handler.work.event.value < plan.shortest_block;
        if within != 0 && !is_brief && handler.work.event.stack.is_taken() {
            stacks::count(
                handler,
                within,
                if is_block { activity::BLOCKED } else { activity::RUNNABLE },
            );
        }
        return;
    }
    handler.work.gather(&plan.probes[0]);
    if handler.work.is_rejected() {
        return;
    }
    if stacks::is_slow(handler) {
        stacks::send_slow(handler);
    }
    cells::add(handler);
}
