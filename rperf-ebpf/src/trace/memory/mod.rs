//! Follows sampled blocks of the heap and sampled pages, and the ends of their processes.

mod heap;
mod moves;
mod pages;
mod samples;

use aya_ebpf::EbpfContext;
use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;
use rperf_common::trace::memory::change;

use crate::target;

#[raw_tracepoint(tracepoint = "sched_process_exit")]
pub fn rperf_memory_exit(context: RawTracePointContext) -> i32 {
    if target::may_include_current() && samples::is_process_exiting() {
        samples::tell(context.as_ptr(), change::EXIT, 0, 0);
    }
    0
}

#[raw_tracepoint(tracepoint = "sched_process_exec")]
pub fn rperf_memory_exec(context: RawTracePointContext) -> i32 {
    if target::may_include_current() {
        samples::tell(context.as_ptr(), change::EXEC, 0, 0);
    }
    0
}
