//! The records that the kernel side sends through the per-CPU rings.
//!
//! Each starts with its kind. A task or a stack is sent when it is new, and stands as its id in
//! the tables of counts from then on.

use bytemuck::{Pod, Zeroable};

use crate::counts::Count;
use crate::hash::mix;
use crate::unwind::Frame;
use crate::unwind::directory::Mapping;

/// The most frames of a user stack, the leaf included. A record of a ring is under 64 KiB.
pub const MAX_FRAMES: usize = 8000;

/// The values of a record's first word.
pub mod kind {
    /// A [`super::TaskRecord`].
    pub const TASK: u64 = 1;
    /// A [`super::StackHead`], then its callers.
    pub const STACK: u64 = 2;
    /// A [`super::SpillRecord`].
    pub const SPILL: u64 = 3;
    /// A [`super::PageRecord`].
    pub const PAGE: u64 = 4;
    /// A [`super::HandoverRecord`].
    pub const HANDOVER: u64 = 5;
    /// A [`super::ArgumentsRecord`].
    pub const ARGUMENTS: u64 = 6;
    /// A [`crate::trace::state::Occurrence`] that was slow.
    pub const SLOW: u64 = 7;
}

/// A thread, as it was when it was sampled.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Task {
    /// The process, or zero if it is outside rperf's pid namespace.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The command name, padded with zeros.
    pub comm: [u8; 16],
    /// The id of its cgroup in the unified hierarchy.
    pub cgroup: u64,
    /// Tells apart the programs that have run under this pid.
    pub generation: u64,
    /// One for a CPU's idle task.
    pub idle: u64,
}

impl Task {
    /// Stands for this run of a program by this process.
    #[must_use]
    pub fn program(&self) -> u64 {
        mix(self.generation, self.pid.into())
    }

    /// The id that stands for this task.
    #[must_use]
    pub fn id(&self, seed: u64) -> u64 {
        let words: &[u64; size_of::<Self>() / 8] = bytemuck::cast_ref(self);
        words.iter().fold(seed, |hash, &word| mix(hash, word))
    }
}

/// Gives a task's id its meaning.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct TaskRecord {
    /// [`kind::TASK`].
    pub kind: u64,
    /// The id.
    pub id: u64,
    /// The task.
    pub task: Task,
}

/// Gives a stack's id its meaning. `depth` callers follow it, innermost first: the kernel's by
/// their return addresses, and a process's by an address within their calls.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct StackHead {
    /// [`kind::STACK`].
    pub kind: u64,
    /// The id.
    pub id: u64,
    /// The time of the sample that had it first.
    pub time: u64,
    /// That sample's instruction, so that its file can be read before the next drain.
    pub leaf: u64,
    /// That sample's process, or zero for a kernel stack.
    pub pid: u32,
    /// How many callers follow.
    pub depth: u16,
    /// The number of its [`crate::unwind::Ending`].
    pub ending: u16,
}

/// A sample for which its table had no room.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct SpillRecord {
    /// [`kind::SPILL`].
    pub kind: u64,
    /// The sample.
    pub count: Count,
}

/// The bytes of stack in a [`PageRecord`]. No page of any architecture is smaller.
pub const PAGE_SIZE: usize = 4096;

/// The most pages of one stack. rustc's takes more than half of them.
pub const MOST_PAGES: usize = 256;

/// Where both sides keep what they know of the page that a CPU last sent from `address`.
#[must_use]
pub fn slot_of(address: u64) -> usize {
    address as usize / PAGE_SIZE % MOST_PAGES
}

/// A piece of a stack. It stays in its slot for the [`HandoverRecord`]s of the same
/// [`crate::unwind::directory::tick`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct PageRecord {
    /// [`kind::PAGE`].
    pub kind: u64,
    /// The time of the sample.
    pub time: u64,
    /// A multiple of [`PAGE_SIZE`].
    pub address: u64,
    /// What lay there.
    pub words: [u64; PAGE_SIZE / 8],
}

/// A sample whose walk user space must finish.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct HandoverRecord {
    /// [`kind::HANDOVER`].
    pub kind: u64,
    /// The sample, with the user callers that were found so far. If it has no samples, it is only a
    /// stack, and its weight is the ticket by which later counts refer to it.
    pub count: Count,
    /// Where the walk goes on.
    pub frame: Frame,
    /// The mapping that holds that frame's code, and has no table in the kernel. The key of its file
    /// is zero if the kernel side could not tell.
    pub code: Mapping,
    /// The address of the first page of its stack.
    pub lowest: u64,
    /// The last address that is worth sending.
    pub last: u64,
    /// A bit for each page from there on that is in its slot.
    pub present: [u64; MOST_PAGES / 64],
}

/// The most bytes of a command line.
pub const MOST_ARGUMENTS: usize = 4096;

/// A program's command line. It is sent without the bytes past `length`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ArgumentsRecord {
    /// [`kind::ARGUMENTS`].
    pub kind: u64,
    /// The [`Task::program`] that it is of.
    pub program: u64,
    /// How many of the bytes are in use.
    pub length: u64,
    /// The words, each ending in a zero.
    pub bytes: [u8; MOST_ARGUMENTS],
}
