//! A system call's line is sent when it returns. By then the kernel has read its paths, so their pages
//! are present.

use aya_ebpf::EbpfContext;
use aya_ebpf::bindings::BPF_NOEXIST;
use aya_ebpf::btf_maps::HashMap;
use aya_ebpf::macros::{btf_map, raw_tracepoint};
use aya_ebpf::programs::RawTracePointContext;
use rperf_common::config::fault;
use rperf_common::trace::line::{
    CALL_NUMBER, CallRule, LAST_CALL, OpenSystemCall, SYSTEM_CALL, traits,
};
use rperf_common::trace::plan::{FIRST_ERROR, IS_32_BIT, SYSTEM_CALLS, stacks as wanted};
use rperf_common::trace::site::RESULT;
use rperf_common::trace::state::tag;

use super::{files, is_own_task, send, space};
use crate::describe::Site;
use crate::helper::atomic::Atomic;
use crate::helper::clock::now;
use crate::helper::fault::is_injected;
use crate::helper::memory::{read, read_into};
use crate::kernel::task::KernelTask;
use crate::maps::Shared;
use crate::runtime::handover::hand_over;
use crate::trace::{Handler, RAW_TWINS, cells, plan, stacks};
use crate::{arch, target};

#[btf_map]
static CALL_RULES: Shared<CallRule, { LAST_CALL as usize + 2 }> = Shared::new();

/// By the address of the thread's `task_struct`, since `execve` can change its id.
#[btf_map]
static IN_CALLS: HashMap<u64, OpenSystemCall, 1> = HashMap::new();

static NO_CALL: OpenSystemCall = bytemuck::zeroed();

#[raw_tracepoint(tracepoint = "sys_enter")]
pub fn rperf_call(context: RawTracePointContext) -> i32 {
    on_call(&context);
    0
}

#[raw_tracepoint(tracepoint = "sys_exit")]
pub fn rperf_call_end(context: RawTracePointContext) -> i32 {
    hand_over(context.as_ptr(), &RAW_TWINS, 2);
    on_return(&context, false);
    0
}

#[raw_tracepoint(tracepoint = "sys_exit")]
pub fn rperf_call_end_twin(context: RawTracePointContext) -> i32 {
    on_return(&context, true);
    0
}

pub fn forget_thread() {
    let _ = IN_CALLS.remove(KernelTask::current().0);
}

fn rule(number: u64) -> Option<&'static CallRule> {
    CALL_RULES.get(number.min(u64::from(LAST_CALL) + 1) as u32)
}

fn own_call() -> Option<&'static mut OpenSystemCall> {
    // SAFETY: the value is in the map, and only its own thread changes it.
    IN_CALLS.get_ptr_mut(KernelTask::current().0).map(|call| unsafe { &mut *call })
}

#[inline(always)]
fn on_call(context: &RawTracePointContext) -> Option<()> {
    let task = KernelTask::current();
    // The `execve` that starts a launched command is shown too.
    if !target::may_include_current() || is_own_task() {
        return None;
    }
    let number = u64::from(context.arg::<u32>(1));
    let number = if task.is_in_32_bit_call() { number | IS_32_BIT } else { number };
    let rule = rule(number).filter(|rule| rule.traits & traits::WANTED != 0)?;
    let handler = &mut Handler::begin(context.as_ptr()).filter(Handler::counts)?;
    let call = own_call().or_else(|| enrol(handler))?;
    read_into(context.arg(0), &mut handler.work.registers);
    call.arguments = arch::system_call_arguments(&handler.work.registers, number & IS_32_BIT != 0);
    (call.number, call.tid) = (number, task.tid().into());
    if plan().has_lines != 0 {
        files::identify(handler, call, rule.descriptors);
    }
    call.start = now();
    if rule.traits & traits::FINAL != 0 {
        handler.work.event.stack = bytemuck::zeroed();
        end(handler, call, 0)?;
        send_call(handler)?;
    }
    Some(())
}

#[inline(never)]
fn enrol(handler: &mut Handler) -> Option<&'static mut OpenSystemCall> {
    let task = KernelTask::current().0;
    if is_injected(fault::MAP) || IN_CALLS.insert(task, &NO_CALL, BPF_NOEXIST.into()).is_err() {
        handler.state.full.fetch_add(1);
    }
    own_call()
}

#[inline(always)]
fn on_return(context: &RawTracePointContext, has_runtimes: bool) -> Option<()> {
    let call = own_call().filter(|call| call.start != 0)?;
    let handler = &mut Handler::begin(context.as_ptr())?;
    end(handler, call, context.arg(1))?;
    if plan().stacks != wanted::NONE {
        stacks::take(handler, Site::TRACEPOINT, has_runtimes);
    }
    send_call(handler)
}

/// Counts the call, and succeeds if it is to have a line.
#[inline(never)]
fn end(handler: &mut Handler, call: &mut OpenSystemCall, result: u64) -> Option<()> {
    // What is open at the stop stays so, for user space to list.
    if handler.control.started.load() == 0 {
        return None;
    }
    let (plan, now, start) = (plan(), now(), core::mem::take(&mut call.start));
    let (duration, is_error) = (now.saturating_sub(start), result >= FIRST_ERROR);
    let is_dull = duration < plan.shortest_call || plan.wants_only_failures != 0 && !is_error;
    if is_dull || !target::includes_current() {
        return None;
    }
    let work = &mut *handler.work;
    *work.arguments.first_chunk_mut()? = call.arguments;
    (work.arguments[CALL_NUMBER], work.arguments[RESULT]) = (call.number, result);
    (work.record, work.task) = (work.arguments.as_ptr() as u64, KernelTask::current().0);
    (work.event.time, work.event.value, work.event.passed) = (start, duration, 0);
    work.event.tag = if is_error { tag::ERROR } else { 0 };
    work.gather(&plan.probes[SYSTEM_CALLS]);
    if work.is_rejected() {
        return None;
    } else if plan.cells != 0 {
        cells::add(handler);
    }
    (plan.has_lines != 0).then_some(())
}

#[inline(never)]
fn send_call(handler: &mut Handler) -> Option<()> {
    let (space, call, work) = (space(handler)?, own_call()?, &mut *handler.work);
    let (head, rule) = (&mut space.line.head, rule(call.number)?);
    (head.site, head.files) = (SYSTEM_CALL, call.files);
    (head.start, head.end) = (work.event.time, work.event.time + work.event.value);
    (space.wanted, space.in_kernel) = (rule.strings.into(), 0);
    if rule.traits & traits::EXEC != 0 && work.arguments[RESULT] == 0 {
        // The kernel has copied the path to the new stack, right after the environment.
        let path: u64 = read(KernelTask::current().mm(), plan().paths.mm_env_end);
        work.arguments[usize::from(rule.strings & 1 == 0)] = path;
    }
    send(handler, space);
    Some(())
}
