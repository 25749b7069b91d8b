//! The record that defines a function's id.

use bytemuck::{Pod, Zeroable};

/// The most bytes of a name or a path that are copied.
pub const LONGEST_TEXT: usize = 512;

/// The most bytes of a line table that are copied. That is some 2,000 lines of Python.
pub const MOST_LINE_BYTES: usize = 16 << 10;

/// The parts of a [`FunctionRecord`], in their order there.
pub mod text {
    /// The function's name.
    pub const NAME: usize = 0;
    /// The name of its class or package.
    pub const SCOPE: usize = 1;
    /// The path of its source.
    pub const FILE: usize = 2;
    /// The table that turns a frame's position into a line, if positions are not lines.
    pub const LINES: usize = 3;
}

/// The start of a [`FunctionRecord`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct FunctionHead {
    /// [`crate::record::kind::FUNCTION`].
    pub kind: u64,
    /// The id, which depends on the function's texts, since its address may be used again.
    pub id: u64,
    /// A [`super::Runtime::language`].
    pub language: u64,
    /// The line of its definition, or zero.
    pub first_line: u32,
    /// Its meaning depends on the language.
    pub detail: u32,
    /// The bytes of each [`text`] that follow.
    pub lengths: [u32; 4],
    /// The bytes of a character in each, where they are code points. Zero stands for UTF-8.
    pub widths: [u32; 4],
}

/// It is sent without the bytes past its texts.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct FunctionRecord {
    /// The head.
    pub head: FunctionHead,
    /// The texts, one after another.
    pub bytes: [u8; 4 * LONGEST_TEXT + MOST_LINE_BYTES],
}

impl FunctionRecord {
    /// How many of the record's bytes are in use.
    #[inline(always)]
    #[must_use]
    pub fn size(&self) -> usize {
        let [name, scope, file, lines] = self.head.lengths;
        size_of::<FunctionHead>() + name as usize + scope as usize + file as usize + lines as usize
    }
}
