//! The directory: where each file's unwinding table starts in the table arena.

use bytemuck::{Pod, Zeroable};

use crate::hash::mix;

/// How many entries are tried for a file.
pub const WAYS: u32 = 4;

/// The size of the directory.
pub const ENTRIES: u32 = 8192;

/// The bits of [`DirectoryEntry::word`] that give a table's first block.
pub const START_BITS: u32 = 22;

/// Block zero, which always holds an empty table.
pub const EMPTY_TABLE: u32 = 0;

/// No block: the code is that of a JIT whose own rules pass its frames.
pub const JIT_TABLE: u32 = (1 << START_BITS) - 1;

/// The [`MappedFile::changed`] of anonymous memory that no file's code is likely to be in.
pub const GENERATED: u64 = 1;

/// One version of a file, as the kernel side sees it behind a mapping.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct MappedFile {
    /// A hash of the fields below and of the inode's kernel address, which no other file can
    /// imitate. All of a process's [`GENERATED`] code has one key.
    pub key: u64,
    /// The inode's number. This and the rest are zero for a mapping with no file, such as the vDSO.
    pub inode: u64,
    /// In bytes.
    pub size: u64,
    /// The [`file_time`] of its mtime, which its owner can set back.
    pub modified: u64,
    /// The [`file_time`] of its ctime, which nobody can set back.
    pub changed: u64,
}

impl MappedFile {
    /// Sets the key. `object` identifies the kernel's inode, or the anonymous memory.
    #[inline(always)]
    pub fn identify(&mut self, seed: u64, object: u64) {
        let file = mix(mix(mix(seed, object), self.inode), self.size);
        self.key = mix(mix(file, self.modified), self.changed) | 1 << 63;
    }
}

/// Packs one of an inode's times into a word.
#[must_use]
pub fn file_time(seconds: u64, nanoseconds: u64) -> u64 {
    // The kernel keeps a flag above the nanoseconds of a ctime.
    seconds << 30 | nanoseconds & ((1 << 30) - 1)
}

/// Executable memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct CodeMapping {
    /// Its first address.
    pub start: u64,
    /// The address after its last.
    pub end: u64,
    /// The address that the file's offset zero has. Zero for anonymous memory.
    pub base: u64,
    /// The mapped file.
    pub file: MappedFile,
}

impl CodeMapping {
    /// Whether `address` is in it.
    #[must_use]
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.end.wrapping_sub(self.start)
    }

    /// Whether it is anonymous memory that a file's code may have been moved to.
    #[must_use]
    pub fn may_be_moved(&self) -> bool {
        self.is_anonymous() && self.file.changed != GENERATED
    }

    /// Whether it is memory with no file, and not the vDSO.
    #[must_use]
    pub fn is_anonymous(&self) -> bool {
        self.file.key != 0 && self.base == 0 && self.file.inode == 0
    }
}

/// An entry of the directory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct DirectoryEntry {
    /// The top of a file's key above its table's first block, or zero. In one word, so that the
    /// kernel side sees both or neither.
    pub word: u64,
    /// The [`tick`] in which a sample last used it.
    pub used: u64,
    /// For code that was moved to anonymous memory, the address that its file's offset zero has.
    pub base: u64,
}

/// The first of the entries that `key` can be in.
#[must_use]
pub fn first_entry(key: u64) -> u32 {
    (key as u32 % (ENTRIES / WAYS)) * WAYS
}

/// The word that leads from `key` to the block `start`.
#[must_use]
pub fn word(key: u64, start: u32) -> u64 {
    key >> START_BITS << START_BITS | u64::from(start)
}

/// The block that `word` leads to, if it is the word of `key`.
#[must_use]
pub fn start(word: u64, key: u64) -> Option<u32> {
    ((word ^ key) >> START_BITS == 0).then_some(word as u32 & ((1 << START_BITS) - 1))
}

/// Time in steps of about a second, so that CPUs seldom write to the entries that they share.
#[must_use]
pub fn tick(nanoseconds: u64) -> u64 {
    nanoseconds >> 30
}
