//! A function for rperf to probe in itself, to learn what a probe costs on this machine.

/// The offset of its second instruction, which the kernel must step over. It emulates the first.
pub const STEPPED: u64 = if cfg!(target_arch = "aarch64") { 4 } else { 1 };

// SAFETY: it changes only a register that its caller does not keep, and returns.
#[unsafe(naked)]
pub extern "C" fn function() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("nop", "mov eax, eax", "ret");
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("nop", "mov x0, x0", "ret");
}
