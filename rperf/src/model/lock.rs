//! What `rperf lock` finds.

use std::time::Duration;

use super::hist::histogram::Histogram;
use super::hist::tally::Misses;
use super::profile::NamedFrame;
use crate::base::units::Pid;

pub struct LockReport {
    pub target: String,
    pub duration: Duration,
    pub lost: Misses,
    /// The longest waited for first.
    pub locks: Vec<Lock>,
}

/// A lock. Of the kernel's, it may also be all that one function or one thread has waited for.
#[derive(Default)]
pub struct Lock {
    pub name: String,
    pub kind: &'static str,
    pub address: Option<u64>,
    /// The process that waited longest, or with a thread's waits that thread.
    pub task: Option<(Pid, String)>,
    /// A value for each contention.
    pub waits: Histogram,
    /// How many of those had not ended.
    pub open: u64,
    /// Each the largest first.
    pub waiters: Vec<Party>,
    pub holders: Vec<Party>,
}

/// A function that waited for a lock, or held it while others waited.
pub struct Party {
    pub symbol: String,
    pub count: u64,
    pub time: u64,
    /// Of all waiters' time, or all holders'.
    pub percent: f64,
    /// Its heaviest stack, innermost first.
    pub frames: Vec<NamedFrame>,
}

/// What the kernel's contentions are added up by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Caller,
    Thread,
    Address,
}
