//! Failures on demand, for the paths that no test machine takes by itself.

use aya_ebpf::helpers::generated::bpf_get_prandom_u32;

/// Whether a call of that kind is to fail this time. Unless it is asked for, the verifier removes it.
#[inline(always)]
pub fn strikes(kind: u64) -> bool {
    // SAFETY: the helper takes nothing.
    config!(faults) & kind != 0 && unsafe { bpf_get_prandom_u32() }.is_multiple_of(8)
}
