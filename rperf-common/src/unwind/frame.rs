//! The registers of one frame.

use bytemuck::{Pod, Zeroable};

use super::architecture::{Architecture, MAX_REGISTERS};
use super::end::WalkEnd;
use super::memory::{Memory, read_word};

/// The values of [`Frame::origin`].
pub(super) mod origin {
    /// The frame was interrupted, by a sample or by a signal.
    pub const INTERRUPT: u16 = 0;
    /// An unwinding rule led to the frame.
    pub const RULE: u16 = 1;
    /// A frame pointer led to the frame.
    pub const CHAIN: u16 = 2;
}

/// The registers of the frame that a walk has reached.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Frame {
    /// By the numbers of the [`Architecture`].
    pub values: [u64; MAX_REGISTERS],
    /// A bit for each register that has this frame's value.
    pub(super) known: u64,
    /// A bit for each register that has the address of its value instead. Most frames save
    /// registers that no caller's rule needs, and reading them would triple the cost of a walk.
    pub(super) unread: u64,
    /// How many frames came before it.
    pub depth: u32,
    pub(super) origin: u16,
    /// The size of a pointer in this program: 8, or 4 for a 32-bit one.
    pub(super) word: u16,
}

impl Frame {
    /// Starts a walk here. `values` must hold the interrupted registers.
    #[inline(always)]
    pub fn begin(&mut self, word: u16) {
        self.interrupt();
        (self.depth, self.word) = (0, word);
    }

    /// An address within the frame's current instruction.
    #[inline(always)]
    #[must_use]
    pub fn site(&self, architecture: &Architecture) -> u64 {
        // A return address points after its call, which may be the next function's first byte.
        self.values[architecture.ip].wrapping_sub((self.origin != origin::INTERRUPT).into())
    }

    /// Reads the saved registers, so that the walk needs nothing from the frames it has left.
    #[inline(always)]
    pub fn settle(&mut self, memory: &impl Memory, architecture: &Architecture) {
        self.fetch(architecture.fp, memory);
        self.fetch(architecture.base, memory);
    }

    /// The value of a register in this frame.
    ///
    /// # Errors
    /// If it is lost, or its place cannot be read.
    #[inline(always)]
    pub fn get(&self, register: usize, memory: &impl Memory) -> Result<u64, WalkEnd> {
        let value = *self.values.get(register).ok_or(WalkEnd::UnsupportedRule)?;
        if self.known >> register & 1 == 0 {
            Err(WalkEnd::UnsupportedRule)
        } else if self.unread >> register & 1 == 0 {
            Ok(value)
        } else {
            read_word(value, memory)
        }
    }

    #[inline(always)]
    fn fetch(&mut self, register: usize, memory: &impl Memory) {
        match self.get(register, memory) {
            Ok(value) => self.values[register] = value,
            Err(_) => self.known &= !(1 << register),
        }
        self.unread &= !(1 << register);
    }

    #[inline(always)]
    pub(super) fn interrupt(&mut self) {
        (self.known, self.unread, self.origin) = (u64::MAX, 0, origin::INTERRUPT);
    }

    /// Makes it the caller that has this instruction pointer, stack pointer and frame pointer.
    #[inline(always)]
    pub fn follow_chain(&mut self, registers: [u64; 3], architecture: &Architecture) {
        let &Architecture { ip, sp, fp, .. } = architecture;
        [self.values[ip], self.values[sp], self.values[fp]] = registers;
        (self.known, self.unread, self.origin) = (1 << sp | 1 << fp, 0, origin::CHAIN);
    }

    /// Whether a sample or a signal has stopped this frame, and not a call.
    #[inline(always)]
    #[must_use]
    pub fn is_interrupted(&self) -> bool {
        self.origin == origin::INTERRUPT
    }

    /// Whether an unwinding rule has led to this frame.
    #[inline(always)]
    #[must_use]
    pub fn is_by_rule(&self) -> bool {
        self.origin == origin::RULE
    }
}
