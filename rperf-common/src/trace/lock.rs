//! What the programs of `rperf lock` keep. Waits and releases go into cells, by a [`LockKey`].

use bytemuck::{Pod, Zeroable};

use crate::counts::CountKey;

/// The histograms.
pub mod series {
    /// The time that a thread waited.
    pub const WAITS: u32 = 0;
    /// The time that all waiters waited for one holder.
    pub const HOLDS: u32 = 1;
}

/// A futex or a kernel lock, and a stack that waited for it or released it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct LockKey {
    /// The lock's address.
    pub address: u64,
    /// The process, or zero if the lock is the kernel's or processes may share it.
    pub process: u64,
    /// A [`FutexCall`], or the kernel's `LCB_F_` flags.
    pub how: u64,
    /// The stack.
    pub stack: CountKey,
    /// When it was taken. Keys that differ only in this are the same to the kernel programs.
    pub time: u64,
}

/// The words of a [`LockKey`] that tell keys apart.
pub const LOCK_KEY_WORDS: u32 = size_of::<LockKey>() as u32 / 8 - 1;

/// A thread that waits for a lock, or is releasing one.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Locker {
    /// What it waits for, or releases.
    pub key: LockKey,
    /// The thread, if it waits for a futex.
    pub tid: u64,
    /// When its current wait began. Zero if it is in none.
    pub since: u64,
    /// The time of its earlier waits in this contention.
    pub waited: u64,
    /// While it releases the lock, the time that others have waited for it.
    pub held: u64,
}

/// The operation of a `futex` call, and whether the value that it expects is two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FutexCall(pub u64);

const WAIT: u64 = 0;
const WAKE: u64 = 1;
const LOCK_PI: u64 = 6;
const UNLOCK_PI: u64 = 7;
const WAIT_BITSET: u64 = 9;
const WAKE_BITSET: u64 = 10;
const LOCK_PI2: u64 = 13;
const COMMAND: u64 = 0x7F;
const PRIVATE: u64 = 0x80;
const CLOCK_REALTIME: u64 = 0x100;
const EXPECTS_TWO: u64 = 1 << 32;

impl FutexCall {
    /// From the second and third arguments.
    #[must_use]
    pub fn new(operation: u64, value: u64) -> Self {
        let two = if value as u32 == 2 { EXPECTS_TWO } else { 0 };
        Self(operation & (COMMAND | PRIVATE | CLOCK_REALTIME) | two)
    }

    /// Whether it may block.
    #[must_use]
    pub fn waits(self) -> bool {
        matches!(self.0 & COMMAND, WAIT | WAIT_BITSET) || self.inherits_priority()
    }

    /// Whether it wakes waiters.
    #[must_use]
    pub fn wakes(self) -> bool {
        matches!(self.0 & COMMAND, WAKE | WAKE_BITSET | UNLOCK_PI)
    }

    /// Whether it takes a mutex that the kernel knows as one.
    #[must_use]
    pub fn inherits_priority(self) -> bool {
        matches!(self.0 & COMMAND, LOCK_PI | LOCK_PI2)
    }

    /// Whether only one process can use the futex.
    #[must_use]
    pub fn is_private(self) -> bool {
        self.0 & PRIVATE != 0
    }

    /// Whether it waits as the usual mutex does, in which two means "locked, with waiters". Such a
    /// thread may wait several times before it has the lock, and then always ends by waking others.
    #[must_use]
    pub fn is_like_a_mutexs(self) -> bool {
        self.0 & (EXPECTS_TWO | CLOCK_REALTIME) == EXPECTS_TWO
    }

    /// Whether it is the plain wait, which glibc uses for its mutexes alone.
    #[must_use]
    pub fn is_plain_wait(self) -> bool {
        self.0 & COMMAND == WAIT
    }
}

/// The waiters of one futex.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Queue {
    /// The number of waiters in the low bits. Above them, the sum of the times at which waits ended, less
    /// those at which they began. So one atomic addition keeps both.
    pub balance: u64,
    /// The [`waited`] time that has been charged to holders.
    pub charged: u64,
}

const WAITER_BITS: u32 = 16;

/// What a wait that begins adds to a [`Queue::balance`]. One that ends takes as much away.
#[must_use]
pub fn arrival(now: u64) -> u64 {
    (now.wrapping_neg() << WAITER_BITS) + 1
}

/// How many threads wait.
#[must_use]
pub fn waiters(balance: u64) -> u64 {
    balance & ((1 << WAITER_BITS) - 1)
}

/// The time that all threads have waited up to `now`, in the high bits of a word that wraps around.
#[must_use]
pub fn waited(balance: u64, now: u64) -> u64 {
    (balance >> WAITER_BITS).wrapping_add(waiters(balance).wrapping_mul(now)) << WAITER_BITS
}

/// The nanoseconds between two results of [`waited`]. Another CPU may have read the clock later, and
/// been quicker.
#[must_use]
pub fn waited_between(earlier: u64, later: u64) -> u64 {
    later.wrapping_sub(earlier).cast_signed().max(0).cast_unsigned() >> WAITER_BITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_adds_up_the_time_of_all_its_waiters() {
        for start in [0, (1 << 48) - 15, u64::MAX / 2] {
            let both = arrival(start + 10).wrapping_add(arrival(start + 20));
            let (first, one) = (waited(both, start + 50), both.wrapping_sub(arrival(start + 60)));
            assert_eq!((waiters(both), waited_between(0, first)), (2, 70));
            assert_eq!((waiters(one), waited_between(first, waited(one, start + 100))), (1, 60));
            assert_eq!(waited_between(first, waited(both, start + 49)), 0);
        }
    }
}
