//! Each program that takes stacks has a twin that also walks runtimes. User space loads the twins when
//! it first meets a runtime, and from then on each program hands its events over by a tail call.
//!
//! The programs of one array must be of one type, and have one kind of attachment.

use core::ffi::c_void;

use aya_ebpf::btf_maps::ProgramArray;
use aya_ebpf::helpers::generated::bpf_tail_call;
use aya_ebpf::macros::btf_map;

pub type Twins = ProgramArray<4>;

#[btf_map]
pub static SAMPLE_TWINS: Twins = Twins::new();

/// Returns only if the twin is not loaded. Call it from a program's own frame.
#[inline(always)]
pub fn hand_over(context: *mut c_void, twins: &Twins, index: u32) {
    if config!(allows_runtimes) != 0 {
        // SAFETY: the helper gets the program's own context, and a map of programs.
        unsafe { bpf_tail_call(context, core::ptr::from_ref(twins).cast_mut().cast(), index) };
    }
}
