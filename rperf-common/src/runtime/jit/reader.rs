//! The reads that a JIT's rules are made of. One that fails gives zeros, and is remembered.

use bytemuck::{Pod, Zeroable};

use super::LayoutField;
use super::description::JitRuntime;
use crate::unwind::architecture::Architecture;

/// The most bytes of one read.
pub(super) const PIECE: usize = 1024;

/// The sampled thread.
pub trait SampledThread: Copy {
    /// Its architecture.
    const ARCHITECTURE: &Architecture;
    /// Whether the process has run on since its stack was taken.
    const IS_LATE: bool;

    /// Fills `into` and gives zero, or else zeroes it and gives a negative number.
    fn fill(self, address: u64, into: &mut [u8]) -> i64;

    /// The same for its stack.
    #[inline(always)]
    fn fill_stack(self, address: u64, into: &mut [u8]) -> i64 {
        self.fill(address, into)
    }
}

/// Reads one runtime's structures.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Reader {
    /// The runtime.
    pub runtime: JitRuntime,
    /// Negative once a read has failed.
    pub status: i64,
    /// What the last unit that was examined has for [`super::unit::UnitRecord::stamp`].
    pub stamp: [u64; 2],
    /// What else a language's rules have found out about it.
    pub found: [u64; 4],
    pub(super) reads_left: u64,
    word: u64,
    pub(super) words: [u64; PIECE / 8],
}

impl Reader {
    /// The build's value of an offset or a constant.
    #[inline(always)]
    pub(super) fn value(&self, field: LayoutField) -> u64 {
        self.runtime.layout[field.0].into()
    }

    /// It leaves what has been loaded.
    #[inline(always)]
    pub(super) fn word(&mut self, target: impl SampledThread, address: u64) -> u64 {
        self.status |= target.fill(address, bytemuck::bytes_of_mut(&mut self.word));
        self.reads_left = self.reads_left.wrapping_sub(1);
        self.word
    }

    /// The word in a field of the structure at `address`.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        target: impl SampledThread,
        address: u64,
        field: LayoutField,
    ) -> u64 {
        self.word(target, address.wrapping_add(self.value(field)))
    }

    /// Reads the start of a structure, for [`Self::get`] and its like.
    #[inline(always)]
    pub(super) fn load(&mut self, target: impl SampledThread, address: u64, size: u64) {
        let bytes = bytemuck::bytes_of_mut(&mut self.words);
        self.status |= target.fill(address, &mut bytes[..(size as usize).min(PIECE)]);
        self.reads_left = self.reads_left.wrapping_sub(1);
    }

    /// What has been loaded, from `offset` to the end of its word.
    #[inline(always)]
    pub(super) fn loaded(&self, offset: u64) -> u64 {
        self.words[offset as usize / 8 % (PIECE / 8)] >> (offset % 8 * 8)
    }

    #[inline(always)]
    pub(super) fn get(&self, field: LayoutField) -> u64 {
        self.loaded(self.value(field))
    }

    #[inline(always)]
    pub(super) fn get_u32(&self, field: LayoutField) -> u64 {
        (self.get(field) as u32).into()
    }

    #[inline(always)]
    pub(super) fn get_u16(&self, field: LayoutField) -> u64 {
        (self.get(field) as u16).into()
    }
}
