//! What the flow analysis needs to know of an instruction, on any architecture.

use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::Saved;

pub trait InstructionDecoder {
    const ARCHITECTURE: &'static Architecture;
    /// What a call leaves on the stack, in bytes, and where it puts the return address.
    const CALL: (i32, Saved);
    /// The code that returns from a signal.
    const TRAMPOLINE: &'static [u8];

    /// The index of the first bytes that could be an instruction which sets the frame pointer from the
    /// stack pointer.
    fn first_link(code: &[u8]) -> Option<usize>;

    fn decode(bytes: &[u8], address: u64) -> Option<Decoded>;

    /// Applies the effects of the first instruction of `bytes`, in order. It must be valid.
    fn effects(&mut self, bytes: &[u8], apply: impl FnMut(Effect));
}

#[derive(Clone, Copy)]
pub struct Decoded {
    pub address: u64,
    pub length: u8,
    pub kind: ControlFlow,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ControlFlow {
    Plain,
    Padding,
    SystemCall,
    /// Puts that address in a register.
    Mention(u64),
    Call(Option<u64>),
    Branch(u64),
    Jump(Option<u64>),
    Return,
    Trap,
}

impl Decoded {
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.length.into())
    }

    /// Whether the next instruction can run after it.
    pub fn goes_on(&self) -> bool {
        !matches!(self.kind, ControlFlow::Jump(_) | ControlFlow::Return | ControlFlow::Trap)
    }
}

/// Registers have the architecture's numbers.
#[derive(Clone, Copy)]
pub enum Effect {
    /// The first register becomes the second plus a constant. One of them is the stack pointer.
    Move(usize, usize, i32),
    /// The register is written to the stack, that far above the stack pointer.
    Store(usize, i32),
    Load(usize, i32),
    Overwrite(usize),
    Clear(usize),
}
