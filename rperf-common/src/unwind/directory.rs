//! Where in the kernel's memory the table of each file starts.

use bytemuck::{Pod, Zeroable};

use crate::hash::mix;

/// How many entries a file can be in.
pub const WAYS: u32 = 4;

/// How many entries there are.
pub const ENTRIES: u32 = 8192;

/// The bits of [`Entry::word`] that give a table's first block.
pub const START_BITS: u32 = 22;

/// The first block of all, which stays an empty table.
pub const EMPTY_TABLE: u32 = 0;

/// One version of a file, as the kernel side sees it behind a mapping.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct MappedFile {
    /// Stands for all of this and for the kernel's own inode, which no other file can imitate.
    /// Zero for anonymous memory.
    pub key: u64,
    /// The inode's number. This and the rest are zero for a mapping such as the vDSO.
    pub inode: u64,
    /// In bytes.
    pub size: u64,
    /// The time of the last change to it.
    pub seconds: u64,
    /// The rest of that time.
    pub nanoseconds: u64,
}

impl MappedFile {
    /// Sets the key, from the address of the kernel's own object.
    #[inline(always)]
    pub fn identify(&mut self, seed: u64, object: u64) {
        let time = self.seconds << 30 ^ self.nanoseconds;
        self.key = mix(mix(mix(mix(seed, object), self.inode), self.size), time) | 1 << 63;
    }
}

/// A place in the directory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Entry {
    /// The top of a file's key above its table's first block, or zero. In one word, so that the
    /// kernel side sees both or neither.
    pub word: u64,
    /// The [`tick`] in which a sample last used it.
    pub used: u64,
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
