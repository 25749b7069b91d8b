//! arm64. Registers are read by the index of their word in `user_pt_regs`.

use rperf_common::unwind::Registers;

const FP: usize = 29;
const SP: usize = 31;
pub const IP: usize = 32;
const PSTATE: usize = 33;

const EXCEPTION_LEVEL: u64 = 0xF;
const AARCH32: u64 = 0x10;

pub fn in_user_mode(register: impl Fn(usize) -> u64) -> bool {
    register(PSTATE) & EXCEPTION_LEVEL == 0
}

pub fn user_registers(register: impl Fn(usize) -> u64) -> Registers {
    Registers {
        ip: register(IP),
        sp: register(SP),
        // 32-bit Arm has no one layout of frames, so such a stack ends at its leaf.
        fp: if register(PSTATE) & AARCH32 == 0 { register(FP) } else { 0 },
        word: 8,
    }
}

/// A signed return address has its signature above the 48 bits that user code is mapped in.
pub fn strip_signature(return_address: u64) -> u64 {
    return_address & ((1 << 48) - 1)
}
