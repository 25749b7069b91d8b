//! Updates the set of target ids when a task is created.
//!
//! Every id passes through here before its task runs, so a reused id is cleared here too. No exit
//! hook is needed, and a member is sampled to the very end of its exit.

use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;
use rperf_common::config::follow;

use crate::kernel::task::KernelTask;
use crate::target::{is_member, set_member};

#[raw_tracepoint(tracepoint = "task_newtask")]
pub fn rperf_fork(context: RawTracePointContext) -> i32 {
    let child = KernelTask(context.arg(0));
    let id = child.tid();
    if id != 0 {
        let inherits = config!(follow) == follow::PROCESSES && child.is_leader();
        set_member(id, inherits && is_member(KernelTask::current().pid()));
    }
    0
}
