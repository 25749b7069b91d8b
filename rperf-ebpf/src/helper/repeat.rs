//! `bpf_loop`, whose body the verifier checks once.
//!
//! A loop's state lives in a map, where the verifier tracks no values. On the program's stack, each
//! iteration would be a new state to check.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::bpf_loop;

/// The values that a loop's body returns.
pub const CONTINUE: u64 = 0;
pub const STOP: u64 = 1;

/// Calls `body` with the index of each iteration.
pub fn repeat<T>(times: u32, mut state: T, body: extern "C" fn(u32, &mut T) -> u64) {
    // SAFETY: `body` has the signature that the helper calls, with the argument given here.
    unsafe { bpf_loop(times, body as *mut c_void, (&raw mut state).cast(), 0) };
}
