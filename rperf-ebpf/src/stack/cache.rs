//! Caches for a walk: recent rules, and a window of the stack.

use core::cell::{Cell, UnsafeCell};

use rperf_common::hash::mix;
use rperf_common::unwind::Memory;
use rperf_common::unwind::rule::Rule;

use crate::helper::memory::UserMemory;

const RULES: usize = 256;

/// A read of this many words costs little more than one of a single word.
const WINDOW_WORDS: usize = 64;
const WINDOW_BYTES: u64 = WINDOW_WORDS as u64 * 8;

/// A per-CPU cache of rules, by file and offset. A version of a file keeps its rules, so entries
/// stay valid between samples.
#[repr(C)]
pub struct RecentRules([(u64, Rule); RULES]);

impl RecentRules {
    /// The result is valid until the next call.
    #[inline(always)]
    pub fn get(&mut self, key: u64, offset: u64, find: impl FnOnce() -> Rule) -> &Rule {
        let place = mix(key, offset);
        let (held, rule) = &mut self.0[place as usize % RULES];
        if *held != place {
            (*held, *rule) = (place, find());
        }
        rule
    }
}

/// The piece of the stack that was last read.
#[repr(C)]
pub struct Window {
    start: Cell<u64>,
    words: UnsafeCell<[u64; WINDOW_WORDS]>,
}

impl Window {
    pub fn clear(&self) {
        // No window starts there.
        self.start.set(1);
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
        // The window is aligned, so it never leaves the page of the word that is asked for.
        let start = address & !(WINDOW_BYTES - 1);
        // SAFETY: no other reference to the words outlasts a call.
        let words = unsafe { &mut *self.words.get() };
        if self.start.get() != start {
            self.clear();
            UserMemory.read(start, bytemuck::bytes_of_mut(words))?;
            self.start.set(start);
        }
        Some(words[address as usize / 8 % WINDOW_WORDS])
    }
}
