//! What user space finds out about a runtime's file, and the walk needs.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

/// The most fields of one language.
pub const LAYOUT_WORDS: usize = 54;

const ENTRIES: u32 = 128;
const WAYS: u32 = 4;

/// An index into [`Runtime::layout`].
#[derive(Clone, Copy)]
pub struct LayoutField(pub usize);

/// Declares a language's [`LayoutField`]s, and `FIELDS`, the list of their names.
macro_rules! fields {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {
        #[expect(non_camel_case_types, reason = "they only number the constants")]
        #[allow(clippy::upper_case_acronyms, reason = "the same")]
        enum Index { $($name),* }

        $($(#[$doc])* pub(super) const $name: super::LayoutField = super::LayoutField(Index::$name as usize);)*

        /// The names of the words of this language's [`super::Runtime::layout`].
        pub const FIELDS: &[&str] = &[$(stringify!($name)),*];
        const _: () = assert!(FIELDS.len() <= super::LAYOUT_WORDS);
    };
}

/// One build of a runtime.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Runtime {
    /// The [`crate::unwind::directory::MappedFile::key`] of its file. Zero in a free slot.
    pub key: u64,
    /// Whose rules the walk follows.
    pub language: u64,
    /// The variables that those rules name.
    pub globals: [Global; 2],
    /// The file's thread-local variables.
    pub locals: ThreadLocals,
    /// Offsets and constants of this version. One that the version lacks is zero.
    pub layout: [u32; LAYOUT_WORDS],
}

impl Runtime {
    /// How many the kernel holds.
    pub const ENTRIES: u32 = ENTRIES;
}

/// The slots that the runtime of the file of `key` can be in. They fill in order.
#[inline(always)]
#[must_use]
pub fn slots_of(key: u64) -> Range<u32> {
    let first = key as u32 % (ENTRIES / WAYS) * WAYS;
    first..first + WAYS
}

/// A variable of the runtime.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Global {
    /// From the [`crate::unwind::directory::CodeMapping::base`] of the file's code.
    pub offset: u64,
    /// Nonzero if that is only the GOT slot with its address. A program that links to a library
    /// may have moved the variable, by a copy relocation.
    pub is_slot: u64,
}

/// Where a thread has a file's thread-local variables.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ThreadLocals {
    /// One of [`storage`].
    pub storage: u32,
    /// Their size in bytes.
    pub size: u32,
    /// A GOT slot, as in [`Global::offset`].
    pub slot: u64,
    /// Its meaning depends on the storage.
    pub number: u64,
}

/// The values of [`ThreadLocals::storage`].
pub mod storage {
    /// `number` bytes from the thread pointer.
    pub const FIXED: u32 = 0;
    /// `number` bytes from the thread pointer, plus what the slot holds.
    pub const OFFSET_IN_SLOT: u32 = 1;
    /// The slot holds an index into the thread's vector of modules, whose entries have `number`
    /// bytes.
    pub const MODULE_IN_SLOT: u32 = 2;
}
