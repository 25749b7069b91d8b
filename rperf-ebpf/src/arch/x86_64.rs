//! x86-64. Registers are read by the index of their word in `pt_regs`.

use rperf_common::unwind::Frame;
pub use rperf_common::unwind::architecture::X86_64 as ARCHITECTURE;

pub const IP: usize = 16;
const CS: usize = 17;
pub const SP: usize = 19;

/// rdi, rsi and rdx, and rax.
pub const ARGUMENTS: [usize; 3] = [14, 13, 12];
pub const RESULT: usize = 10;

/// r14, in which Go keeps the current goroutine.
pub const GOROUTINE: usize = 1;

/// r14 and r15, in which PHP keeps its frame and its instruction.
pub const PINNED: [usize; 2] = [1, 0];

/// The C library sets the thread pointer by a system call.
pub const SAVES_THREAD_POINTER_LATE: bool = false;

/// The words of `pt_regs`.
pub const WORDS: usize = 21;

/// The code segment of 32-bit programs (`__USER32_CS`).
const USER32_CS: u16 = 0x23;

pub fn in_user_mode(register: impl Fn(usize) -> u64) -> bool {
    register(CS) & 3 != 0
}

/// A 64-bit program can make a 32-bit system call too, by `int $0x80`, so this tests `TS_COMPAT`.
pub fn is_in_32_bit_call(_: impl Fn(usize) -> u64, status: impl Fn() -> u32) -> bool {
    status() & 2 != 0
}

pub fn system_call_arguments(saved: &[u64; WORDS], is_32_bit: bool) -> [u64; 6] {
    let &[_, _, _, _, bp, bx, _, r10, r9, r8, _, cx, dx, si, di, ..] = saved;
    if is_32_bit { [bx, cx, dx, si, di, bp] } else { [di, si, dx, r10, r8, r9] }
}

pub fn begin(frame: &mut Frame, saved: &[u64; WORDS]) {
    let &[r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, _, ip, cs, _, sp, _] =
        saved;
    let values = &mut frame.values;
    [values[0], values[1], values[2], values[3]] = [r8, r9, r10, r11];
    [values[4], values[5], values[6], values[7]] = [r12, r13, r14, r15];
    [values[8], values[9], values[10], values[11]] = [di, si, bp, bx];
    [values[12], values[13], values[14], values[15], values[16]] = [dx, ax, cx, sp, ip];
    frame.begin(if cs as u16 == USER32_CS { 4 } else { 8 });
}
