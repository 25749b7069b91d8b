//! The clock that user space reads too.

/// Nanoseconds on `CLOCK_MONOTONIC`.
pub fn now() -> u64 {
    // SAFETY: the helper takes nothing.
    unsafe { aya_ebpf::helpers::generated::bpf_ktime_get_ns() }
}
