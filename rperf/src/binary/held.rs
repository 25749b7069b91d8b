//! A bound on what rperf holds of the code that processes make up: names, lines and stacks.

use std::hash::{Hash, Hasher};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// In bytes.
const MOST_HELD: usize = 256 << 20;

static HELD: AtomicUsize = AtomicUsize::new(0);

/// A share of [`MOST_HELD`], until it is dropped.
#[derive(Debug, Eq)]
pub struct HeldBytes(usize);

impl HeldBytes {
    pub fn take(bytes: usize) -> Option<Self> {
        let held = Self(bytes);
        (HELD.fetch_add(bytes, Relaxed) < MOST_HELD).then_some(held)
    }
}

impl Drop for HeldBytes {
    fn drop(&mut self) {
        HELD.fetch_sub(self.0, Relaxed);
    }
}

impl PartialEq for HeldBytes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for HeldBytes {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
