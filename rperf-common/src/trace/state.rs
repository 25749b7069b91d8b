//! What the tracing programs keep between events.
//!
//! Histograms are two tables of cells in an array that user space maps. Programs add to one, with
//! atomic instructions since they can interrupt one another, while user space empties the other.
//! So no map system call is needed, during which the kernel would skip them.

use bytemuck::{Pod, Zeroable};

use super::plan::KEY_WORDS;
use crate::counts::CountKey;
use crate::record::{Sleep, TaskInfo};
use crate::unwind::Frame;

/// How many places are tried for a cell or a key.
pub const PROBES: u32 = 32;

/// How deeply programs can nest on one CPU.
pub const LEVELS: u32 = 4;

/// The control block: what user space tells all CPUs.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ControlBlock {
    /// When the measurement began. Zero before, and after its end.
    pub started: u64,
    /// Chooses the table to add to.
    pub epoch: u64,
    /// An event is slow if its value is above this.
    pub slow_above: u64,
    /// One once the measurement has ended, which freezes the threads' states.
    pub has_ended: u64,
    padding: [u64; 4],
    /// How many cells each table has in use. Their indexes are in the `USED` map.
    pub used: [u64; 2],
}

/// One CPU's share. It fills whole cache lines.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct TraceCpu {
    /// One if the target includes this CPU. Only user space writes it.
    pub is_target: u64,
    /// A bit for each nesting level in use.
    pub levels: u64,
    /// One while a program takes a stack.
    pub is_walking: u64,
    /// The events for which a table had no room.
    pub full: u64,
    /// The events that were skipped because programs were nested too deeply.
    pub skipped: u64,
    /// The ends without a start, and the starts that a later start replaced.
    pub unpaired: u64,
    /// The switches to a thread that the kernel did not tell of.
    pub missed_arrivals: u64,
    /// The starts whose threads have exited.
    pub abandoned: u64,
    /// The spans that have ended.
    pub spans: u64,
    /// Those of them that were slow.
    pub slow_spans: u64,
    /// The lines that found their ring full. User space takes them away as it tells of them.
    pub lost_lines: u64,
    /// The time of the first of those.
    pub lost_since: u64,
    padding: [u64; 4],
}

/// The parts of [`Cell::tag`]. Its low bits are the bucket of the values' magnitude.
pub mod tag {
    /// The bucket's bits.
    pub const BUCKET: u64 = 0xFFFF;
    /// The values are below zero.
    pub const NEGATIVE: u64 = 1 << 16;
    /// The events were errors.
    pub const ERROR: u64 = 1 << 17;
    /// The events have no value: each is the first hit of its key.
    pub const FIRST: u64 = 1 << 18;
    /// The start's end came after the stop.
    pub const ENDED: u64 = 1 << 19;
    /// The position of the two bits of the histogram's number.
    pub const SERIES_SHIFT: u32 = 20;
    /// The position of the CPU's shard.
    pub const SHARD_SHIFT: u32 = 24;
}

/// The events of one key and bucket.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Cell {
    /// A hash of the key and the tag. Zero if the cell is free.
    pub id: u64,
    /// See [`tag`].
    pub tag: u64,
    /// The index of its [`KeySlot`].
    pub key: u64,
    /// The number of events.
    pub count: u64,
    /// The sum of their magnitudes.
    pub sum: u64,
    /// How often `sum` has wrapped around.
    pub carries: u64,
    /// The least magnitude, with its bits inverted so that it too only grows.
    pub inverted_least: u64,
    /// The greatest magnitude.
    pub greatest: u64,
}

/// A key that cells refer to.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct KeySlot {
    /// Zero if it is free.
    pub id: u64,
    /// The key's parts.
    pub words: [u64; KEY_WORDS],
}

/// One traced event. It is also the stored form of an open start, and the record of a slow event.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct TraceEvent {
    /// [`crate::record::kind::SLOW`].
    pub kind: u64,
    /// When it began.
    pub time: u64,
    /// Its magnitude.
    pub value: u64,
    /// See [`tag`].
    pub tag: u64,
    /// The thread of a start.
    pub tid: u64,
    /// A bit for each of the filter's tests that it has passed.
    pub passed: u64,
    /// The event's stack, or zeros.
    pub stack: CountKey,
    /// When the stack was taken. The process may have called `exec` since.
    pub stack_time: u64,
    /// The parts of its key.
    pub key: [u64; KEY_WORDS],
}

/// One of the target's threads, as the scheduler has left it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Waiter {
    /// One of [`crate::counts::activity`].
    pub state: u64,
    /// The thread.
    pub tid: u64,
    /// When it came into that state. Zero if that is not known.
    pub since: u64,
    /// When the thread last blocked. Zero if it did not, or if such blocks are not measured.
    pub blocked: u64,
    /// The thread's stack when it left its CPU.
    pub stack: CountKey,
}

/// Defines the id of a wait's stack together with its waker's.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct WakeupRecord {
    /// [`crate::record::kind::WAKEUP`].
    pub kind: u64,
    /// The id.
    pub id: u64,
    /// The stack that waited.
    pub waiter: CountKey,
    /// The stack that woke it.
    pub waker: CountKey,
    /// When the waker's stack was taken.
    pub time: u64,
}

/// A thread's outermost call or pair of `--during`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Span {
    /// What its samples are marked with.
    pub id: u64,
    /// What its start and its end have in common.
    pub opener: u64,
    /// When it began.
    pub start: u64,
    /// One once a sample waits for its verdict.
    pub has_samples: u64,
}

/// Tells whether a span's samples are to be kept.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Verdict {
    /// [`crate::record::kind::VERDICT`].
    pub kind: u64,
    /// The span's id.
    pub span: u64,
    /// One if they are.
    pub is_slow: u64,
}

/// The most frames of a sleeping thread's kernel stack.
const SLEEPERS_FRAMES: usize = 48;

/// A thread that was off its CPU before the start.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Sleeper {
    /// The [`CountKey::deferred_id`] of its stack.
    pub deferred_id: u64,
    /// The thread.
    pub task: TaskInfo,
    /// Its registers in user space. The address of its instruction is zero if it has none.
    pub frame: Frame,
    /// For its runtime's frames.
    pub sleep: Sleep,
    /// Return addresses, innermost first, and then zeros.
    pub kernel: [u64; SLEEPERS_FRAMES],
}

/// A call that has started and not ended. The slot is free while the id is zero.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct OpenCall {
    /// A hash of its thread and its frame.
    pub id: u64,
    /// Its start.
    pub time: u64,
    /// Its thread.
    pub tid: u64,
}

/// The slots that a call can be in.
pub type OpenCalls = [OpenCall; 4];

/// There are two to the power of this many [`OpenCalls`].
pub const CALL_SET_BITS: u32 = 10;
