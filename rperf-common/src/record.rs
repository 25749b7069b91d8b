//! The records that the kernel side sends through the per-CPU rings.
//!
//! Each starts with its kind. A task or a stack is sent when it is new, and stands as its id in
//! the tables of counts from then on.

use bytemuck::{Pod, Zeroable};

use crate::counts::Count;
use crate::hash::mix;
use crate::unwind::Frame;
use crate::unwind::directory::CodeMapping;

/// The most frames of a user stack, the leaf included. A ring's record must be under 64 KiB.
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
    /// A [`super::UserUnwindRecord`].
    pub const USER_UNWIND: u64 = 5;
    /// A [`super::ArgumentsRecord`].
    pub const ARGUMENTS: u64 = 6;
    /// A [`crate::trace::state::TraceEvent`] that was slow.
    pub const SLOW: u64 = 7;
    /// A [`super::StackHead`] whose leaf is a [`crate::runtime::Runtime::language`] and whose ending
    /// is a [`crate::runtime::Ending`], then a function's id and a position for each frame.
    pub const RUNTIME_STACK: u64 = 8;
    /// A [`crate::runtime::FunctionRecord`].
    pub const FUNCTION: u64 = 9;
    /// An [`super::AbsentRecord`].
    pub const ABSENT: u64 = 10;
    /// A [`crate::runtime::jit::unit::UnitRecord`].
    pub const UNIT: u64 = 11;
    /// A [`crate::trace::state::WakeupRecord`].
    pub const WAKEUP: u64 = 12;
    /// A [`super::SpillRecord`] that waits for a verdict. Its `last` is the id of its span.
    pub const HELD: u64 = 13;
    /// A [`crate::trace::state::Verdict`].
    pub const VERDICT: u64 = 14;
    /// A [`crate::trace::line::LineHead`], then its strings.
    pub const LINE: u64 = 15;
    /// A [`crate::trace::line::FileRecord`], then its path.
    pub const FILE: u64 = 16;
    /// A [`crate::trace::memory::MemoryChange`], or an `Acquisition`.
    pub const MEMORY: u64 = 17;
}

/// A thread, as it was when it was sampled.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct TaskInfo {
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

impl TaskInfo {
    /// Identifies the process together with the program that it runs. `exec` changes it.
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

/// Defines a task id.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct TaskRecord {
    /// [`kind::TASK`].
    pub kind: u64,
    /// The id.
    pub id: u64,
    /// The task.
    pub task: TaskInfo,
}

/// Defines a stack id. `depth` callers follow, innermost first. A kernel caller is a return
/// address, and a user caller is an address within the call instruction, or a [`crate::runtime::jit::unit`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct StackHead {
    /// [`kind::STACK`].
    pub kind: u64,
    /// The id.
    pub id: u64,
    /// The time of the first sample with this stack.
    pub time: u64,
    /// That sample's instruction, so that its file's symbols can be prefetched.
    pub leaf: u64,
    /// That sample's process, or zero for a kernel stack.
    pub pid: u32,
    /// How many callers follow.
    pub depth: u16,
    /// Why the walk ended: a [`crate::unwind::WalkEnd`] as a number.
    pub ending: u16,
}

/// A sample of a timeline, or one for which its table had no room.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct SpillRecord {
    /// [`kind::SPILL`].
    pub kind: u64,
    /// The sample.
    pub count: Count,
}

/// The bytes of stack in a [`PageRecord`]: the smallest page of any architecture.
pub const PAGE_SIZE: usize = 4096;

/// The most pages of one stack that can be copied. rustc's stack takes more than half as many.
pub const MOST_PAGES: usize = 256;

/// The slot of the page at `address`. Both sides keep, for each CPU, the page last sent for each
/// slot.
#[must_use]
pub fn slot_of(address: u64) -> usize {
    address as usize / PAGE_SIZE % MOST_PAGES
}

/// One page of a stack. It serves every [`UserUnwindRecord`] of the same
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
    /// The page's contents.
    pub words: [u64; PAGE_SIZE / 8],
}

/// A sample that needs a user-space unwind.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct UserUnwindRecord {
    /// [`kind::USER_UNWIND`].
    pub kind: u64,
    /// The sample, with the user callers found so far. If `samples` is zero, the record is only a
    /// stack, and `weight` is the deferred stack id by which later counts refer to it.
    pub count: Count,
    /// The frame at which the walk resumes.
    pub frame: Frame,
    /// The mapping of that frame's code, which has no table in the kernel. The file's key is zero
    /// if the lookup failed.
    pub code: CodeMapping,
    /// The address of the stack's first copied page.
    pub lowest: u64,
    /// The last address that is worth sending.
    pub last: u64,
    /// A bit for each page from `lowest` on, set if user space has the page in its slot.
    pub present: [u64; MOST_PAGES / 64],
    /// For a thread that blocks.
    pub sleep: Sleep,
}

/// What it takes to walk a runtime's frames from user space, while their thread sleeps.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Sleep {
    /// The thread pointer.
    pub thread_pointer: u64,
    /// How often the thread has blocked, this time included.
    pub blocks: u64,
}

/// Memory that a runtime's walk could not read. It may only be waiting for its first page fault,
/// as shared memory is after a fork.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct AbsentRecord {
    /// [`kind::ABSENT`].
    pub kind: u64,
    /// A thread of the process.
    pub tid: u64,
    /// The first byte.
    pub address: u64,
    /// How many bytes.
    pub length: u64,
}

/// The most bytes of a command line.
pub const MOST_ARGUMENTS: usize = 4096;

/// A program's command line. It is sent without the bytes past `length`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ArgumentsRecord {
    /// [`kind::ARGUMENTS`].
    pub kind: u64,
    /// The [`TaskInfo::program`] whose command line this is.
    pub program: u64,
    /// How many of the bytes are in use.
    pub length: u64,
    /// The arguments, each ending in a zero.
    pub bytes: [u8; MOST_ARGUMENTS],
}
