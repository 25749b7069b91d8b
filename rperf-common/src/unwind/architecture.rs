//! What differs between architectures.
//!
//! Registers are numbered as the kernel saves them for a signal handler, so that one read of a
//! signal's frame gives them all.

/// The most registers of any architecture.
pub const MAX_REGISTERS: usize = 33;

/// The numbers of an architecture's registers, and where it saves them.
#[derive(Debug, PartialEq, Eq)]
pub struct Architecture {
    /// The instruction pointer, which is the last register.
    pub ip: usize,
    /// The stack pointer.
    pub sp: usize,
    /// The frame pointer.
    pub fp: usize,
    /// The one other register that is followed through calls, since frames are addressed by it.
    pub base: usize,
    /// Where a call leaves its return address, unless that is on the stack.
    pub link: Option<usize>,
    /// Where Go keeps the current goroutine.
    pub goroutine: usize,
    /// Where a system call leaves its result.
    pub result: usize,
    /// How far the saved registers are above the stack pointer, in a signal's trampoline.
    pub signal_context: u64,
    /// Whether a frame pointer points to the top of its frame, and so gives the caller's stack
    /// pointer.
    pub links_at_top: bool,
    /// The number here of each register, by its number in DWARF.
    pub from_dwarf: &'static [u8],
}

/// `struct sigcontext` has r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp and rip. The dynamic
/// loader addresses its frame by rbx.
pub const X86_64: Architecture = Architecture {
    ip: 16,
    sp: 15,
    fp: 10,
    base: 11,
    link: None,
    goroutine: 6,
    result: 13,
    signal_context: 40,
    links_at_top: true,
    from_dwarf: &[13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16],
};

/// `struct sigcontext` has x0 to x30, sp and pc. Before them come `siginfo`, the head of
/// `ucontext` and the fault's address.
pub const AARCH64: Architecture = Architecture {
    ip: 32,
    sp: 31,
    fp: 29,
    base: 19,
    link: Some(30),
    goroutine: 28,
    result: 0,
    signal_context: 128 + 176 + 8,
    links_at_top: false,
    from_dwarf: &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
        25, 26, 27, 28, 29, 30, 31,
    ],
};
