//! What to read from each event, and what to do with it.
//!
//! User space sets it before the programs are loaded, so the verifier removes all that it rules out.

use bytemuck::{Pod, Zeroable};

use super::line::PathOffsets;
use super::memory::MemoryPlan;

/// The most tracepoints or kinds of probe.
pub const MOST_PROBES: usize = 6;
/// The probe whose key and tests serve the system calls of `rperf trace`.
pub const SYSTEM_CALLS: usize = 4;
/// The most parts of a key.
pub const MOST_PARTS: usize = 6;
/// The most words of a key.
pub const KEY_WORDS: usize = 24;
/// The most fields by which a start and an end are paired.
pub const MOST_MATCHED: usize = 4;
/// The most comparisons of a filter.
pub const MOST_TESTS: usize = 10;
/// The most words of a string that is compared.
pub const TEXT_WORDS: usize = 8;
/// The most words of a string that is matched with a [`Glob`].
pub const GLOB_WORDS: usize = 32;

/// The values of [`Operand::source`].
pub mod source {
    /// This probe does not read the operand.
    pub const NONE: u32 = 0;
    /// An unsigned field, or the bytes of an array.
    pub const UNSIGNED: u32 = 1;
    /// A signed field.
    pub const SIGNED: u32 = 2;
    /// An array that holds a string.
    pub const TEXT: u32 = 3;
    /// A `__data_loc` string: the field has its offset in the record, and its length above that.
    pub const LOCATED_TEXT: u32 = 4;
    /// Any other `__data_loc` array. Its first word receives its length in bytes.
    pub const LOCATED_BYTES: u32 = 5;
    /// A pointer from the kernel to a string, in its own memory or the process's.
    pub const KERNEL_TEXT: u32 = 6;
    /// A pointer to a string in user memory.
    pub const USER_TEXT: u32 = 7;
    /// The task's name.
    pub const COMM: u32 = 8;
    /// The process id.
    pub const PID: u32 = 9;
    /// The thread id.
    pub const TID: u32 = 10;
    /// The cgroup id.
    pub const CGROUP: u32 = 11;
    /// The CPU.
    pub const CPU: u32 = 12;
    /// The number of a system call, with [`super::IS_32_BIT`] set for a 32-bit call.
    pub const SYSTEM_CALL: u32 = 13;
    /// The [`crate::trace::site::ProbeSite::name`] of the event's site. Only a key can hold it.
    pub const SITE: u32 = 14;
}

/// See [`source::SYSTEM_CALL`].
pub const IS_32_BIT: u64 = 1 << 32;

/// A system call's results from here up are errors.
pub const FIRST_ERROR: u64 = 4095u64.wrapping_neg();

/// A value that is read when an event fires.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Operand {
    /// One of [`source`].
    pub source: u32,
    /// The field's offset in the tracepoint's record.
    pub offset: u32,
    /// The bytes of the field, or the most that are read through it.
    pub size: u32,
    /// The base of a `__rel_loc` array's offset. Zero for other fields.
    pub origin: u32,
}

/// The values of [`Probe::role`].
pub mod role {
    /// The histogram is of a field's value.
    pub const VALUE: u32 = 0;
    /// The histogram is of the time since the last hit with the same key.
    pub const GAP: u32 = 1;
    /// The probe starts a duration.
    pub const START: u32 = 2;
    /// The probe starts a duration, unless one is already open.
    pub const FIRST_START: u32 = 3;
    /// The probe ends a duration.
    pub const END: u32 = 4;
    /// The probe adds to its stack's count.
    pub const STACK: u32 = 5;
    /// The probe sends a line.
    pub const LINE: u32 = 6;
}

/// The values of [`TracePlan::pairing`]: what a start and its end have in common, besides their fields.
pub mod pairing {
    /// The thread.
    pub const THREAD: u32 = 0;
    /// Only the fields.
    pub const FIELDS: u32 = 1;
    /// The CPU.
    pub const CPU: u32 = 2;
    /// The thread and its stack pointer.
    pub const FRAME: u32 = 3;
    /// The goroutine and the depth of its stack, which moves as it grows.
    pub const GO_FRAME: u32 = 4;
    /// As [`FRAME`], but the end comes after the return address has been popped.
    pub const RETURN_PROBE: u32 = 5;
}

/// The scheduler's histograms. A set of them has the bit of each.
pub mod series {
    /// The time on a CPU, from one switch to the next.
    pub const ON_CPU: u32 = 0;
    /// The time blocked.
    pub const OFF_CPU: u32 = 1;
    /// The time from runnable to running.
    pub const RUNQ: u32 = 2;
}

/// The bits of [`TracePlan::blocked_states`].
pub mod blocked {
    /// `S`.
    pub const INTERRUPTIBLE: u32 = 1;
    /// `D`.
    pub const UNINTERRUPTIBLE: u32 = 2;
    /// `I`: an idle kernel thread.
    pub const IDLE: u32 = 4;
    /// `T`, and whatever else.
    pub const STOPPED: u32 = 8;
    /// All of them.
    pub const ANY: u32 = 15;
}

/// The values of [`TracePlan::stacks`].
pub mod stacks {
    /// No stacks are taken.
    pub const NONE: u32 = 0;
    /// The stacks of slow events are sent.
    pub const OF_SLOW: u32 = 1;
    /// Events are counted by stack, and not in histograms.
    pub const COUNTED: u32 = 2;
    /// A line or a lock's key holds its stack's key.
    pub const KEYED: u32 = 3;
}

/// One tracepoint or kind of probe.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Probe {
    /// One of [`role`].
    pub role: u32,
    /// The histogram that the probe adds to.
    pub series: u32,
    /// A bit for each argument of its site that is read. If there is any, fields are among the arguments.
    pub arguments: u32,
    /// One if it asks at which site it is. Each attachment then has a cookie.
    pub has_sites: u32,
    /// The value to measure. For the end of a duration, the return value that marks an error.
    pub value: Operand,
    /// See [`TracePlan::pairing`].
    pub matched: [Operand; MOST_MATCHED],
    /// The parts of the key. A start probe and an end probe each fill in the parts that they can
    /// read.
    pub key: [Operand; MOST_PARTS],
    /// The operand of each of [`TracePlan::tests`].
    pub tested: [Operand; MOST_TESTS],
}

/// One comparison of a filter. It passes if the masked value is at most `span` above `low`. A
/// string's value is `low` if it matches `glob`, or with no glob if it equals `text` in every bit of
/// `text_mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[expect(missing_docs, reason = "see above")]
pub struct Test {
    pub mask: u64,
    pub low: u64,
    pub span: u64,
    pub text: [u64; TEXT_WORDS],
    pub text_mask: [u64; TEXT_WORDS],
    pub glob: Glob,
}

/// A pattern as an automaton, whose states are bits: one for its start, and one after each of its
/// letters. So a byte takes one step, with no backtracking. All are zero for no pattern.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Glob {
    /// The state before the first byte.
    pub start: u64,
    /// The states that a `*` follows, which any byte keeps.
    pub stars: u64,
    /// The state in which a string that matches ends.
    pub end: u64,
}

impl Glob {
    /// The states after a byte, whose entry of [`TracePlan::glob_steps`] is `entered`.
    #[inline]
    #[must_use]
    pub fn step(&self, states: u64, entered: u64) -> u64 {
        states << 1 & entered | states & self.stars
    }
}

impl Test {
    /// See [`Test`].
    #[inline]
    #[must_use]
    pub fn is_passed_by(&self, value: u64) -> bool {
        (value & self.mask).wrapping_sub(self.low) <= self.span
    }
}

/// Everything that the tracing programs are told.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct TracePlan {
    /// The scheduler's programs use the key and the tests of the first probe.
    pub probes: [Probe; MOST_PROBES],
    /// The filter's comparisons.
    pub tests: [Test; MOST_TESTS],
    /// The filter's truth table: for each set of passed tests, a bit that rejects the event.
    pub rejects: [u64; (1 << MOST_TESTS) / 64],
    /// For each byte, the states of the filter's globs that it leads into.
    pub glob_steps: [u64; 256],
    /// One if each tracepoint's stacks are counted apart.
    pub counts_by_site: u64,
    /// Set only for a profile of memory.
    pub memory: MemoryPlan,
    /// Shorter waits are left out of a profile, in nanoseconds.
    pub shortest_block: u64,
    /// One if ends without a start are normal, and so are not counted as unpaired.
    pub allows_unpaired_ends: u64,
    /// Quicker system calls are left out of a trace, and quicker spans out of a profile.
    pub shortest_call: u64,
    /// One if a pair's value is a field of its start or its end, and not the time between them.
    pub has_field_value: u32,
    /// One if pairs are spans, outside of which nothing is counted.
    pub has_spans: u32,
    /// One if each block is counted together with its waker.
    pub has_wakers: u32,
    /// One if system calls have lines.
    pub has_lines: u32,
    /// One if only the system calls that fail are traced.
    pub wants_only_failures: u32,
    /// rperf's own process, which has no lines.
    pub own_pid: u32,
    /// One if a start and its end must be of one function.
    pub pairs_by_site: u32,
    /// One if any of the tests is in use.
    pub has_filter: u32,
    /// Set only if system calls have lines.
    pub paths: PathOffsets,
    /// One if the probes are of rperf's own making, so that no other tool can be using them.
    pub has_own_probes: u32,
    /// One if calls end at return probes, and have no key, filter or stack.
    pub has_plain_calls: u32,
    /// Where in the key each part starts, in words.
    pub part_starts: [u32; MOST_PARTS],
    /// The words of the key that are in use.
    pub key_words: u32,
    /// The cells of each of the two tables. A power of two.
    pub cells: u32,
    /// The key slots of each of the two tables. A power of two.
    pub keys: u32,
    /// The bits of a CPU's number that choose its shard of the cells, so that CPUs seldom share
    /// one.
    pub shard_mask: u32,
    /// One if no two CPUs share a shard.
    pub has_own_shards: u32,
    /// One if a histogram is of a uprobe's argument, with no key, filter or stack, and its CPUs have own shards.
    pub has_plain_values: u32,
    /// One of [`pairing`].
    pub pairing: u32,
    /// The set of the scheduler's [`series`] that is wanted.
    pub series: u32,
    /// The set of [`blocked`] states that counts.
    pub blocked_states: u32,
    /// One of [`stacks`].
    pub stacks: u32,
}
