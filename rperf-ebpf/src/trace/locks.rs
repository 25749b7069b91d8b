//! Times the waits for futexes and for the kernel's locks, and charges the first to their holders.
//!
//! A free futex is taken without the kernel, so nothing here runs for it.

use core::ffi::c_void;

use aya_ebpf::EbpfContext;
use aya_ebpf::bindings::BPF_NOEXIST;
use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;
use rperf_common::config::fault;
use rperf_common::hash::pair;
use rperf_common::trace::lock::{self, FutexCall, LockKey, Locker, Queue, series};
use rperf_common::trace::state::tag;

use super::probe::thread_id;
use super::{FENTRY_TWINS, FEXIT_TWINS, FUTEX_TWINS, Handler, LOCKERS, QUEUES, cells, stacks};
use crate::arch;
use crate::describe::Site;
use crate::helper::atomic::Atomic;
use crate::helper::clock::now;
use crate::helper::fault::is_injected;
use crate::helper::memory::read;
use crate::kernel::task::{self, KernelTask};
use crate::runtime::handover::hand_over;
use crate::target;

/// Where a system call's tracepoints have its arguments, or its result.
const FIRST_FIELD: u32 = 16;

const TIMED_OUT: i64 = -110;

/// A tracepoint's program returns 1, as in `entries`.
macro_rules! futex_program {
    ($section:literal, $result:literal, $name:ident, $twin:ident, $twins:ident[$index:literal], $handle:ident($fields:expr)) => {
        #[unsafe(no_mangle)]
        #[unsafe(link_section = $section)]
        extern "C" fn $name(context: *mut c_void) -> i32 {
            hand_over(context, &$twins, $index);
            $handle(context, $fields, false);
            $result
        }

        #[unsafe(no_mangle)]
        #[unsafe(link_section = $section)]
        extern "C" fn $twin(context: *mut c_void) -> i32 {
            $handle(context, $fields, true);
            $result
        }
    };
}

futex_program!(
    "tracepoint",
    1,
    rperf_futex,
    rperf_futex_twin,
    FUTEX_TWINS[0],
    on_futex(of_tracepoint)
);
futex_program!(
    "tracepoint",
    1,
    rperf_futex_end,
    rperf_futex_end_twin,
    FUTEX_TWINS[1],
    on_futex_end(of_tracepoint)
);
futex_program!(
    "fentry/function",
    0,
    rperf_futex_entry,
    rperf_futex_entry_twin,
    FENTRY_TWINS[0],
    on_futex(of_entry)
);
futex_program!(
    "fexit/function",
    0,
    rperf_futex_exit,
    rperf_futex_exit_twin,
    FEXIT_TWINS[1],
    on_futex_end(of_exit)
);

/// Each puts the call's arguments, or its result, into the workspace.
type Fields = fn(&mut Handler);

#[inline(never)]
fn of_tracepoint(handler: &mut Handler) {
    let fields: [u64; 3] = read(handler.context as u64, FIRST_FIELD);
    handler.work.arguments[..3].copy_from_slice(&fields);
}

#[inline(never)]
fn of_entry(handler: &mut Handler) {
    task::read_user_registers(&mut handler.work.registers);
    let all = arch::system_call_arguments(&handler.work.registers, false);
    handler.work.arguments[..3].copy_from_slice(&all[..3]);
}

/// The result follows the function's one argument.
#[inline(never)]
fn of_exit(handler: &mut Handler) {
    handler.work.arguments[0] = read(handler.context as u64, 8);
}

#[inline(always)]
fn on_futex(context: *mut c_void, fields: Fields, has_runtimes: bool) -> Option<()> {
    let handler = &mut begin(context)?;
    fields(handler);
    start_call(handler)?;
    // Taken now, so that a wait that never ends has it too.
    stacks::take(handler, Site::TRACEPOINT, has_runtimes);
    keep_stack(handler).map(drop)
}

#[inline(always)]
fn on_futex_end(context: *mut c_void, fields: Fields, has_runtimes: bool) -> Option<()> {
    let handler = &mut begin(context)?;
    fields(handler);
    end_call(handler)?;
    // Taken only now, so that it does not hold up the waiter.
    stacks::take(handler, Site::TRACEPOINT, has_runtimes);
    let locker = keep_stack(handler)?;
    finish(handler, locker, series::HOLDS, locker.held)
}

#[raw_tracepoint(tracepoint = "contention_begin")]
pub fn rperf_contention(context: RawTracePointContext) -> i32 {
    // A mutex begins twice: as it spins, and as it sleeps. An interrupt's lock may come in between.
    if let Some(handler) = &mut begin(context.as_ptr()).filter(Handler::counts)
        && own_locker().is_none()
    {
        let locker = &mut handler.work.locker;
        *locker = bytemuck::zeroed();
        (locker.key.address, locker.key.how) = (context.arg(0), context.arg::<u32>(1).into());
        locker.since = now();
        enrol(handler);
    }
    0
}

#[raw_tracepoint(tracepoint = "contention_end")]
pub fn rperf_contention_end(context: RawTracePointContext) -> i32 {
    if let Some(locker) = own_locker().filter(|it| it.key.address == context.arg::<u64>(0))
        && let Some(handler) = &mut begin(context.as_ptr())
    {
        locker.waited = now().saturating_sub(locker.since);
        stacks::take(handler, Site::TRACEPOINT, false);
        if let Some(locker) = keep_stack(handler) {
            finish(handler, locker, series::WAITS, locker.waited);
        }
    }
    0
}

#[inline(always)]
fn begin(context: *mut c_void) -> Option<Handler> {
    let handler = target::includes_current().then(|| Handler::begin(context))??;
    (handler.control.started.load() != 0).then_some(handler)
}

fn own_locker() -> Option<&'static mut Locker> {
    // SAFETY: the value is in the map, and only its own thread changes it.
    LOCKERS.get_ptr_mut(thread_id()).map(|locker| unsafe { &mut *locker })
}

#[inline(never)]
fn enrol(handler: &mut Handler) -> Option<()> {
    let is_kept = !is_injected(fault::MAP)
        && LOCKERS.insert(thread_id(), &handler.work.locker, BPF_NOEXIST.into()).is_ok();
    handler.state.full.fetch_add((!is_kept).into());
    is_kept.then_some(())
}

#[inline(never)]
fn keep_stack(handler: &mut Handler) -> Option<&'static mut Locker> {
    let (locker, event) = (own_locker()?, &handler.work.event);
    (locker.key.stack, locker.key.time) = (event.stack, event.stack_time);
    Some(locker)
}

/// Succeeds if the call starts a contention, which needs a stack.
#[inline(never)]
fn start_call(handler: &mut Handler) -> Option<()> {
    let [address, operation, value, ..] = handler.work.arguments;
    let (call, now) = (FutexCall::new(operation, value), now());
    if let Some(locker) = own_locker() {
        if (locker.key.address, locker.key.how) == (address, call.0) {
            locker.since = now;
            join_queue(&locker.key, now);
            return None;
        }
        finish(handler, locker, series::WAITS, locker.waited);
    }
    let locker = &mut handler.work.locker;
    *locker = bytemuck::zeroed();
    (locker.key.address, locker.key.how) = (address, call.0);
    locker.key.process = if call.is_private() { KernelTask::current().pid().into() } else { 0 };
    if call.wakes() {
        locker.held = charge(&locker.key, now).filter(|&held| held != 0)?;
        enrol(handler);
        return None;
    } else if !call.waits() || handler.state.is_target == 0 {
        return None;
    }
    (locker.tid, locker.since) = (KernelTask::current().tid().into(), now);
    enrol(handler)?;
    join_queue(&handler.work.locker.key, now);
    Some(())
}

/// Succeeds if the call has released a lock to a waiter, and so needs a stack.
#[inline(never)]
fn end_call(handler: &mut Handler) -> Option<()> {
    let (locker, now) = (own_locker()?, now());
    if locker.held != 0 {
        return Some(());
    } else if locker.since == 0 {
        return None;
    }
    locker.waited += now.saturating_sub(core::mem::take(&mut locker.since));
    if let Some(queue) = queue(&locker.key) {
        queue.balance.fetch_add(lock::arrival(now).wrapping_neg());
    }
    let result = handler.work.arguments[0].cast_signed();
    if !FutexCall(locker.key.how).is_like_a_mutexs() || result == TIMED_OUT {
        finish(handler, locker, series::WAITS, locker.waited);
    }
    None
}

fn queue(key: &LockKey) -> Option<&'static mut Queue> {
    // SAFETY: the value is in the map, and is changed only atomically.
    QUEUES.get_ptr_mut(pair(key.process, key.address)).map(|queue| unsafe { &mut *queue })
}

#[inline(never)]
fn join_queue(key: &LockKey, now: u64) -> Option<u64> {
    let create = || {
        let empty = Queue { balance: 0, charged: 0 };
        let _ = QUEUES.insert(pair(key.process, key.address), &empty, BPF_NOEXIST.into());
        queue(key)
    };
    Some(queue(key).or_else(create)?.balance.fetch_add(lock::arrival(now)))
}

/// The time that threads have waited since the last release, if any still waits.
#[inline(never)]
fn charge(key: &LockKey, now: u64) -> Option<u64> {
    let queue = queue(key)?;
    let balance = queue.balance.load();
    let waited = lock::waited(balance, now);
    let held = lock::waited_between(queue.charged.exchange(waited), waited);
    (lock::waiters(balance) != 0).then_some(held)
}

/// Counts what the thread has done, and forgets it.
#[inline(never)]
fn finish(handler: &mut Handler, locker: &Locker, series: u32, time: u64) -> Option<()> {
    let event = &mut handler.work.event;
    let words: &[u64; size_of::<LockKey>() / 8] = bytemuck::must_cast_ref(&locker.key);
    *event.key.first_chunk_mut()? = *words;
    (event.tag, event.value) = (u64::from(series) << tag::SERIES_SHIFT, time);
    cells::add(handler);
    LOCKERS.remove(thread_id()).ok()
}
