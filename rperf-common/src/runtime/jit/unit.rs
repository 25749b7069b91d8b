//! A unit is the code that a frame runs: a function's bytecode, or one compilation with all that it has
//! inlined.
//!
//! Among a stack's callers such a frame is two words: the unit's id, and a [`position`].

use bytemuck::{Pod, Zeroable};

/// An id has these two top bits, which no address has.
const TAG: u64 = 0b10;

/// The id of a frame that has no unit. Its position is one of [`special`].
pub const NO_UNIT: u64 = TAG << 62;

/// The id for a hash.
#[inline(always)]
#[must_use]
pub fn id_of(hash: u64) -> u64 {
    hash >> 2 | NO_UNIT
}

/// Whether a word among a stack's callers is an id, and not an address.
#[must_use]
pub fn is_id(word: u64) -> bool {
    word >> 62 == TAG
}

/// The bits of a position. The low 32 are those of an address in the unit, or of an offset in its bytecode.
pub mod position {
    /// The low bits are set.
    pub const IS_KNOWN: u64 = 1 << 32;
    /// The frame is the sample's leaf, and takes the place of that address.
    pub const IS_LEAF: u64 = 1 << 33;
    /// The low bits are the leaf's, and are left out so that a unit's instructions share one stack.
    pub const AT_LEAF: u64 = 1 << 34;
    /// From this bit on is the [`super::super::JitRuntime::language`].
    pub const LANGUAGE_SHIFT: u32 = 40;
}

/// What a frame without a unit stands for.
pub mod special {
    /// A virtual thread's older frames, which are in the heap.
    pub const UNMOUNTED: u32 = 1;
    /// A compiled regular expression.
    pub const REGULAR_EXPRESSION: u32 = 2;
    /// A function that could not be read.
    pub const UNREADABLE: u32 = 3;
}

/// The values of [`UnitRecord::tier`].
pub mod tier {
    /// A function's bytecode.
    pub const INTERPRETED: u32 = 1;
    /// Machine code that follows one function's bytecode.
    pub const BASELINE: u32 = 2;
    /// Machine code that may hold several functions.
    pub const OPTIMISED: u32 = 3;
}

/// Asks user space to read a unit.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct UnitRecord {
    /// [`crate::record::kind::UNIT`].
    pub kind: u64,
    /// The id.
    pub id: u64,
    /// The process's [`crate::record::TaskInfo::program`].
    pub program: u64,
    /// The thread that ran it.
    pub tid: u32,
    /// One of [`tier`].
    pub tier: u32,
    /// The runtime's record of the function.
    pub function: u64,
    /// Where the code is.
    pub code: u64,
    /// Hashes of what tells the unit from any that has its address later. They must be the same once
    /// it has been read. The second is zero if its pages were absent.
    pub stamp: [u64; 2],
}
