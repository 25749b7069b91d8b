//! What the tracing programs keep between events.
//!
//! Histograms are two tables of cells in an array that user space maps. Programs add to one, with
//! atomic instructions since they can interrupt one another, while user space empties the other.
//! So no map system call is needed, during which the kernel would skip them.

use bytemuck::{Pod, Zeroable};

use super::plan::KEY_WORDS;
use crate::counts::Key;
use crate::record::Task;
use crate::unwind::Frame;

/// How far from its own place a cell or a key may be.
pub const PROBES: u32 = 32;

/// How many programs can be under way on one CPU.
pub const LEVELS: u32 = 4;

/// What user space tells all CPUs.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Control {
    /// When the measurement began. Zero before, and after its end.
    pub started: u64,
    /// Chooses the table to add to.
    pub epoch: u64,
    /// An event is slow if its value is above this.
    pub slow_above: u64,
    /// One after the end, so that the threads' states stay as they were then.
    pub has_ended: u64,
    padding: [u64; 4],
    /// How many cells each table has in use. They are listed.
    pub used: [u64; 2],
}

/// One CPU's share. It fills a cache line.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct TraceCpu {
    /// One if it is of the target. Only user space writes it.
    pub is_target: u64,
    /// A bit for each level that a program is at.
    pub levels: u64,
    /// One while a program takes a stack.
    pub is_walking: u64,
    /// The events for which a table had no room.
    pub full: u64,
    /// Those that came while too many others were under way.
    pub skipped: u64,
    /// The ends without a start, and the starts that another took the place of.
    pub unpaired: u64,
    /// The starts whose threads have exited.
    pub abandoned: u64,
    padding: u64,
}

/// The parts of [`Cell::tag`]. Its low bits are the bucket of the values' magnitude.
pub mod tag {
    /// Those low bits.
    pub const BUCKET: u64 = 0xFFFF;
    /// The values are below zero.
    pub const NEGATIVE: u64 = 1 << 16;
    /// The events were errors.
    pub const ERROR: u64 = 1 << 17;
    /// They have no value, being the first of their key.
    pub const FIRST: u64 = 1 << 18;
    /// The histogram's number is in two bits from here.
    pub const SERIES_SHIFT: u32 = 20;
    /// The CPU's shard is from here.
    pub const SHARD_SHIFT: u32 = 24;
}

/// The events of one key and bucket.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Cell {
    /// Stands for the key and the tag. Zero if it is free.
    pub id: u64,
    /// See [`tag`].
    pub tag: u64,
    /// The index of its [`KeySlot`].
    pub key: u64,
    /// How many.
    pub count: u64,
    /// The sum of their magnitudes, and how often that has wrapped around.
    pub sum: u64,
    /// See [`Cell::sum`].
    pub carries: u64,
    /// The least magnitude, with its bits inverted so that it too only grows.
    pub inverted_least: u64,
    /// The greatest.
    pub greatest: u64,
}

/// A key that cells refer to.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct KeySlot {
    /// Zero if it is free.
    pub id: u64,
    /// Its parts.
    pub words: [u64; KEY_WORDS],
}

/// An event. A start waits for its end as one, and a slow one is sent as one.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Occurrence {
    /// [`crate::record::kind::SLOW`].
    pub kind: u64,
    /// When it began.
    pub time: u64,
    /// Its magnitude.
    pub value: u64,
    /// See [`tag`].
    pub tag: u64,
    /// A bit for each of the filter's tests that it has passed.
    pub passed: u64,
    /// All zeros if it has none.
    pub stack: Key,
    /// A time at which the process had that stack. It may have become another program since.
    pub stack_time: u64,
    /// The parts of its key.
    pub key: [u64; KEY_WORDS],
}

/// The values of [`Waiter::state`] and of [`Key::state`].
pub mod activity {
    /// On a CPU.
    pub const RUNNING: u64 = 0;
    /// Waiting for something to happen.
    pub const BLOCKED: u64 = 1;
    /// Waiting for a CPU.
    pub const RUNNABLE: u64 = 2;
    /// On a CPU, which it has given to a KVM guest.
    pub const IN_GUEST: u64 = 3;
}

/// One of the target's threads, as the scheduler has left it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Waiter {
    /// One of [`activity`].
    pub state: u64,
    /// When it came into that state. Zero if that is not known.
    pub since: u64,
    /// When the block began that a wake-up has ended. Zero if there was none that counts.
    pub blocked: u64,
    /// Where it left its CPU.
    pub stack: Key,
}

/// The most frames of a sleeping thread's kernel stack.
const SLEEPERS_FRAMES: usize = 48;

/// A thread that was off its CPU before the start.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Sleeper {
    /// The [`Key::ticket`] that stands for its stack.
    pub ticket: u64,
    /// The thread.
    pub task: Task,
    /// Its registers in user space. The address of its instruction is zero if it has none.
    pub frame: Frame,
    /// Return addresses, innermost first, and then zeros.
    pub kernel: [u64; SLEEPERS_FRAMES],
}
