//! Each CPU's caches for a walk: rules, mappings, and a window of the stack.
//!
//! A sample's time goes mostly to cache misses and calls, and these save both.

use core::cell::{Cell, UnsafeCell};

use rperf_common::hash::slot;
use rperf_common::unwind::Memory;
use rperf_common::unwind::directory::CodeMapping;

use crate::helper::memory::UserMemory;

/// A read of this many words costs little more than one of a single word.
const WINDOW_WORDS: usize = 256;
const WINDOW_BYTES: u64 = WINDOW_WORDS as u64 * 8;

/// Few stacks run through more mappings.
const MAPPINGS: usize = 4;

/// Rules by their site: a file's key plus an offset in it. A version of a file keeps its rules, so
/// entries stay valid between samples. `N` is a power of two.
#[repr(C)]
pub struct RecentRules<R, const N: usize>([(u64, R); N]);

impl<R, const N: usize> RecentRules<R, N> {
    /// The entry that `site` would be in: a site, and its rule.
    #[inline(always)]
    pub fn entry(&mut self, site: u64) -> &mut (u64, R) {
        &mut self.0[slot(site, N.ilog2())]
    }
}

/// The mappings that the last samples ran through.
#[repr(C)]
pub struct RecentMappings {
    version: u64,
    oldest: usize,
    all: [CodeMapping; MAPPINGS],
}

impl RecentMappings {
    /// Forgets the mappings, unless they were found in this `version` of an address space.
    pub fn keep_only(&mut self, version: u64) {
        if core::mem::replace(&mut self.version, version) != version {
            self.all.iter_mut().for_each(|mapping| mapping.end = mapping.start);
            self.oldest = 0;
        }
    }

    /// Those that have been forgotten are empty.
    #[inline(always)]
    pub fn all(&self) -> &[CodeMapping; MAPPINGS] {
        &self.all
    }

    /// Whether a walk may have run through a mapping that is no longer here.
    #[inline(always)]
    pub fn has_overflowed(&self) -> bool {
        self.oldest > MAPPINGS
    }

    /// Copies the mapping that holds `address`, and says whether there is one.
    #[inline(always)]
    pub fn find(&self, address: u64, found: &mut CodeMapping) -> bool {
        self.all.iter().find(|it| it.holds(address)).map(|it| *found = *it).is_some()
    }

    #[inline(always)]
    pub fn add(&mut self, mapping: &CodeMapping) {
        self.all[self.oldest % MAPPINGS] = *mapping;
        self.oldest += 1;
    }
}

/// The piece of the stack that was last read. It is aligned, so it never leaves the page of the word
/// that it was read for.
#[repr(C)]
pub struct Window {
    start: Cell<u64>,
    words: UnsafeCell<[u64; WINDOW_WORDS]>,
}

impl Window {
    pub fn clear(&self) {
        // No window starts there.
        self.start.set(8);
    }

    /// The word at `address`, if it is aligned and in the window.
    #[inline(always)]
    pub fn word(&self, address: u64) -> Option<u64> {
        // SAFETY: no other reference to the words outlasts a call.
        let words = unsafe { &*self.words.get() };
        (address & !(WINDOW_BYTES - 8) == self.start.get())
            .then(|| words[address as usize / 8 % WINDOW_WORDS])
    }

    /// Makes [`Self::word`] give the word at `address`, if it can.
    #[inline(always)]
    pub fn move_to(&self, address: u64) -> Option<()> {
        address.is_multiple_of(8).then(|| self.clear())?;
        let start = address & !(WINDOW_BYTES - 1);
        // SAFETY: as in `word`.
        UserMemory.read(start, bytemuck::bytes_of_mut(unsafe { &mut *self.words.get() }))?;
        self.start.set(start);
        Some(())
    }
}

impl Memory for Window {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        UserMemory.read(address, into)
    }

    #[inline(always)]
    fn next_word(&self, address: u64) -> Option<u64> {
        if !address.is_multiple_of(8) {
            return UserMemory.next_word(address);
        }
        self.word(address).or_else(|| self.move_to(address).and_then(|()| self.word(address)))
    }
}
