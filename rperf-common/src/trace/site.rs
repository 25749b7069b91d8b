//! The places where one program is attached, and how the arguments are found at each.
//!
//! A program learns its site's index from the cookie of its attachment.

use bytemuck::{Pod, Zeroable};

/// The most values that are read at a site.
pub const MOST_ARGUMENTS: usize = 16;

/// The index of a function's result among them.
pub const RESULT: usize = MOST_ARGUMENTS - 1;

/// The values of [`Argument::kind`]. The context is the registers, or a tracepoint's record.
pub mod location {
    /// The value is `offset`.
    pub const CONSTANT: u32 = 0;
    /// The value is in the context, at `base`.
    pub const CONTEXT: u32 = 1;
    /// The value is in the process's memory, at the register at `base`, plus `scale` times the one at
    /// `index`, plus `offset`.
    pub const MEMORY: u32 = 2;
    /// The value is the address of `base` in the context.
    pub const INLINE: u32 = 3;
    /// The value is an address in the context: `offset`, plus the 16 bits at `base`.
    pub const LOCATED: u32 = 4;
}

/// Where one value is.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[expect(missing_docs, reason = "see `location`")]
pub struct Argument {
    /// One of [`location`].
    pub kind: u32,
    pub base: u32,
    pub index: u32,
    pub scale: u32,
    pub offset: u64,
    /// How many high bits of the word are not the value's.
    pub unused_bits: u32,
    pub is_signed: u32,
}

impl Argument {
    /// Extends the value in the low bits of `word` to all of it.
    #[inline]
    #[must_use]
    pub fn extend(&self, word: u64) -> u64 {
        let unused = self.unused_bits % 64;
        if self.is_signed == 0 {
            word << unused >> unused
        } else {
            ((word << unused).cast_signed() >> unused).cast_unsigned()
        }
    }
}

/// One place of a probe.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct ProbeSite {
    /// The number of its function, probe or tracepoint, which may have several places.
    pub name: u64,
    /// A bit for each argument that is the address of a string that is wanted.
    pub strings: u32,
    /// And for each of those that may be in the kernel's memory.
    pub kernel_strings: u32,
    /// Where each value is.
    pub arguments: [Argument; MOST_ARGUMENTS],
}
