//! What user space finds out about a process's JIT, and the steps need.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

/// The most fields of one language.
pub const LAYOUT_WORDS: usize = 28;

const WAYS: u32 = 8;

/// The runtime of one process.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct JitRuntime {
    /// The process's [`crate::record::TaskInfo::program`]. Zero in a free slot.
    pub program: u64,
    /// Whose rules the steps follow.
    pub language: u64,
    /// The addresses that those rules name.
    pub addresses: [u64; 16],
    /// Offsets and constants of this build.
    pub layout: [u32; LAYOUT_WORDS],
}

impl JitRuntime {
    /// How many the kernel holds.
    pub const ENTRIES: u32 = 256;
}

/// The slots that the runtime of `program` can be in.
#[inline(always)]
#[must_use]
pub fn slots_of(program: u64) -> Range<u32> {
    let first = program as u32 % (JitRuntime::ENTRIES / WAYS) * WAYS;
    first..first + WAYS
}
