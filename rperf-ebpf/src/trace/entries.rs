//! One entry point for each kind of attachment and each of the plan's probes, so that the verifier
//! sees the probe as a constant.
//!
//! They are written out because aya's macros return 0, which would hide the event from every other
//! user of perf on the machine. A probe that rperf has made itself has no other user.

use core::ffi::c_void;

use super::probe::{on_exit, on_hit};
use super::{calls, plan};
use crate::describe::Site;

macro_rules! entries {
    ($section:literal, $result:expr, $handle:ident: $($name:ident $index:literal),*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(link_section = $section)]
        extern "C" fn $name(context: *mut c_void) -> i32 {
            $handle(context, $index);
            $result
        }
    )*};
}

entries!("tracepoint", 1, without_registers: rperf_point0 0, rperf_point1 1, rperf_point2 2, rperf_point3 3);
entries!("kprobe", (plan().has_own_probes == 0).into(), on_probe: rperf_probe0 0, rperf_probe1 1);
entries!("fentry/function", 0, without_registers: rperf_fentry 0);
entries!("fexit/function", 0, without_registers: rperf_fexit 1);

#[unsafe(no_mangle)]
#[unsafe(link_section = "raw_tp/sched_process_exit")]
extern "C" fn rperf_exit(context: *mut c_void) -> i32 {
    on_exit(context);
    0
}

#[inline(never)]
fn without_registers(context: *mut c_void, index: usize) {
    on_hit(context, index, || Site::TRACEPOINT);
}

#[inline(always)]
fn on_probe(context: *mut c_void, index: usize) {
    let is_done = plan().has_plain_calls != 0
        && if index == 0 { calls::start(context) } else { calls::end(context) };
    if !is_done {
        with_registers(context, index);
    }
}

#[inline(never)]
fn with_registers(context: *mut c_void, index: usize) {
    on_hit(context, index, || Site::of(context.cast()));
}
