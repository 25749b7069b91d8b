//! Fault injection, for the error paths that no test machine takes by itself.

use aya_ebpf::helpers::generated::bpf_get_prandom_u32;

/// Whether a call of that kind should fail this time. Without `RPERF_FAULTS`, the verifier removes
/// the test.
#[inline(always)]
pub fn is_injected(kind: u64) -> bool {
    // SAFETY: the helper takes nothing.
    config!(faults) & kind != 0 && unsafe { bpf_get_prandom_u32() }.is_multiple_of(8)
}
