//! x86-64. Registers are read by the index of their word in `pt_regs`.

use rperf_common::unwind::Registers;

const BP: usize = 4;
pub const IP: usize = 16;
const CS: usize = 17;
const SP: usize = 19;

/// The code segment of 32-bit programs (`__USER32_CS`).
const USER32_CS: u16 = 0x23;

pub fn in_user_mode(register: impl Fn(usize) -> u64) -> bool {
    register(CS) & 3 != 0
}

pub fn user_registers(register: impl Fn(usize) -> u64) -> Registers {
    Registers {
        ip: register(IP),
        sp: register(SP),
        fp: register(BP),
        word: if register(CS) as u16 == USER32_CS { 4 } else { 8 },
    }
}

pub fn strip_signature(return_address: u64) -> u64 {
    return_address
}
