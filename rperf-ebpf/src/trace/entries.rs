//! One entry point for each kind of attachment and each of the plan's probes, so that the verifier
//! sees the probe as a constant.
//!
//! They are written out because aya's macros return 0, which would hide the event from every other
//! user of perf on the machine. A probe that rperf has made itself has no other user.

use core::ffi::c_void;

use aya_ebpf::bindings::bpf_perf_event_data;

use super::probe::{on_exit, on_hit};
use super::{
    FAULT_TWINS, FENTRY_TWINS, FEXIT_TWINS, POINT_TWINS, PROBE_TWINS, calls, plan, values,
};
use crate::arch;
use crate::describe::Site;
use crate::runtime::handover::hand_over;

macro_rules! entries {
    ($section:literal, $result:expr, $handle:ident, $twins:ident: $($name:ident $twin:ident $index:literal),*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(link_section = $section)]
        extern "C" fn $name(context: *mut c_void) -> i32 {
            hand_over(context, &$twins, $index);
            $handle::<false>(context, $index);
            $result
        }

        #[unsafe(no_mangle)]
        #[unsafe(link_section = $section)]
        extern "C" fn $twin(context: *mut c_void) -> i32 {
            $handle::<true>(context, $index);
            $result
        }
    )*};
}

entries!("tracepoint", 1, without_registers, POINT_TWINS:
    rperf_point0 rperf_point0_twin 0, rperf_point1 rperf_point1_twin 1,
    rperf_point2 rperf_point2_twin 2, rperf_point3 rperf_point3_twin 3);
entries!("kprobe", (plan().has_own_probes == 0).into(), on_probe, PROBE_TWINS:
    rperf_probe0 rperf_probe0_twin 0, rperf_probe1 rperf_probe1_twin 1);
entries!("perf_event", 0, on_fault, FAULT_TWINS: rperf_fault rperf_fault_twin 0);
entries!("fentry/function", 0, without_registers, FENTRY_TWINS: rperf_fentry rperf_fentry_twin 0);
entries!("fexit/function", 0, without_registers, FEXIT_TWINS: rperf_fexit rperf_fexit_twin 1);

// These two are loaded once for each function of a glob. They have no twins, since the programs that
// share a map of programs must be for functions of one type.

#[unsafe(no_mangle)]
#[unsafe(link_section = "fentry/function")]
extern "C" fn rperf_fentry_each(context: *mut c_void) -> i32 {
    without_registers::<false>(context, 0);
    0
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "fexit/function")]
extern "C" fn rperf_fexit_each(context: *mut c_void) -> i32 {
    without_registers::<false>(context, 1);
    0
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "raw_tp/sched_process_exit")]
extern "C" fn rperf_exit(context: *mut c_void) -> i32 {
    on_exit(context);
    0
}

#[inline(never)]
fn without_registers<const HAS_RUNTIMES: bool>(context: *mut c_void, index: usize) {
    on_hit(context, index, HAS_RUNTIMES, |_| Site::TRACEPOINT);
}

#[inline(always)]
fn on_probe<const HAS_RUNTIMES: bool>(context: *mut c_void, index: usize) {
    let is_done = plan().has_plain_calls != 0
        && if index == 0 { calls::start(context) } else { calls::end(context) };
    let is_done =
        is_done || index == 0 && plan().has_plain_values != 0 && values::count(context).is_some();
    if !is_done {
        with_registers::<HAS_RUNTIMES>(context, index);
    }
}

#[inline(never)]
fn with_registers<const HAS_RUNTIMES: bool>(context: *mut c_void, index: usize) {
    on_hit(context, index, HAS_RUNTIMES, |_| Site::of(context.cast()));
}

/// A fault's arguments are its address and its instruction. Only a load from the context itself
/// gives them, and not the helper that reads other sites' arguments.
#[inline(never)]
fn on_fault<const HAS_RUNTIMES: bool>(context: *mut c_void, index: usize) {
    on_hit(context, index, HAS_RUNTIMES, |work| {
        // SAFETY: this is the type of the context, which starts with the registers.
        unsafe {
            let address = &raw const (*context.cast::<bpf_perf_event_data>()).addr;
            work.arguments[0] = address.read_volatile();
            work.arguments[1] = context.cast::<u64>().add(arch::IP).read_volatile();
        }
        Site::of(context.cast())
    });
}
