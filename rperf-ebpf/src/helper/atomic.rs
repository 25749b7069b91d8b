//! Words that other CPUs and user space change too. Each must be in a map.

use core::intrinsics::AtomicOrdering::SeqCst;
use core::intrinsics::{atomic_and, atomic_cxchg, atomic_or, atomic_xadd, atomic_xchg};

/// Each method returns the word's old value. Only the forms that fetch are full barriers on arm64.
pub trait Atomic {
    fn load(&self) -> u64;
    fn fetch_add(&mut self, value: u64) -> u64;
    fn fetch_or(&mut self, bits: u64) -> u64;
    fn fetch_and(&mut self, bits: u64) -> u64;
    fn exchange(&mut self, value: u64) -> u64;
    fn compare_exchange(&mut self, expected: u64, value: u64) -> u64;
}

impl Atomic for u64 {
    fn load(&self) -> u64 {
        // SAFETY: a reference is valid and aligned.
        unsafe { core::ptr::read_volatile(self) }
    }

    fn fetch_add(&mut self, value: u64) -> u64 {
        // SAFETY: as above.
        unsafe { atomic_xadd::<u64, u64, { SeqCst }>(self, value) }
    }

    fn fetch_or(&mut self, bits: u64) -> u64 {
        // SAFETY: as above.
        unsafe { atomic_or::<u64, u64, { SeqCst }>(self, bits) }
    }

    fn fetch_and(&mut self, bits: u64) -> u64 {
        // SAFETY: as above.
        unsafe { atomic_and::<u64, u64, { SeqCst }>(self, bits) }
    }

    fn exchange(&mut self, value: u64) -> u64 {
        // SAFETY: as above.
        unsafe { atomic_xchg::<u64, { SeqCst }>(self, value) }
    }

    fn compare_exchange(&mut self, expected: u64, value: u64) -> u64 {
        // SAFETY: as above.
        unsafe { atomic_cxchg::<u64, { SeqCst }, { SeqCst }>(self, expected, value).0 }
    }
}
