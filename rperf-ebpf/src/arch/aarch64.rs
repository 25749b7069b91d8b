//! arm64. Registers are read by the index of their word in `user_pt_regs`.

use rperf_common::unwind::Frame;
pub use rperf_common::unwind::architecture::AARCH64 as ARCHITECTURE;

pub const ARGUMENTS: [usize; 3] = [0, 1, 2];
pub const RESULT: usize = 0;

/// x28, in which Go keeps the current goroutine.
pub const GOROUTINE: usize = 28;

/// x27 and x28, in which PHP keeps its frame and its instruction.
pub const PINNED: [usize; 2] = [27, 28];

/// A new program sets its own thread pointer, and the kernel saves that only at the next switch.
pub const SAVES_THREAD_POINTER_LATE: bool = true;

pub const SP: usize = 31;
pub const IP: usize = 32;
const PSTATE: usize = 33;

/// The words of `user_pt_regs`.
pub const WORDS: usize = 34;

const EXCEPTION_LEVEL: u64 = 0xF;
const AARCH32: u64 = 0x10;

pub fn in_user_mode(register: impl Fn(usize) -> u64) -> bool {
    register(PSTATE) & EXCEPTION_LEVEL == 0
}

pub fn is_in_32_bit_call(register: impl Fn(usize) -> u64, _: impl Fn() -> u32) -> bool {
    register(PSTATE) & AARCH32 != 0
}

pub fn system_call_arguments(saved: &[u64; WORDS], _: bool) -> [u64; 6] {
    let &[x0, x1, x2, x3, x4, x5, ..] = saved;
    [x0, x1, x2, x3, x4, x5]
}

pub fn begin(frame: &mut Frame, saved: &[u64; WORDS]) {
    let [values @ .., pstate] = saved;
    frame.values = *values;
    // 32-bit Arm has no one layout of frames, so such a stack ends at its leaf.
    if pstate & AARCH32 != 0 {
        frame.values[ARCHITECTURE.fp] = 0;
    }
    frame.begin(8);
}
