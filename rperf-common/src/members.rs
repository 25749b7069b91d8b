//! The set of target processes or threads: one bit for every possible id, so it cannot fill up.

/// The words of the set. The kernel's `PID_MAX_LIMIT` is 2^22.
pub const WORDS: usize = (1 << 22) / 64;

/// The index of the word that holds `id`, and its mask there.
#[must_use]
pub fn position(id: u32) -> (u32, u64) {
    (id / 64, 1 << (id % 64))
}
