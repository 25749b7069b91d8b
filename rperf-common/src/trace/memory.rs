//! Following sampled blocks of the heap and sampled pages to their ends.
//!
//! The kernel keeps only their keys, and sends a record when one comes or goes. A key is in a set of one
//! cache line, so most pages that the machine frees cost one look at memory.

use bytemuck::{Pod, Zeroable};

use crate::counts::CountKey;
use crate::hash::{mix, slot};

/// The keys of one set. Zero is a free place.
pub type KeySet = [u64; WAYS];
/// The places of a set.
pub const WAYS: usize = 8;

/// The heap's table has two to this power of sets.
pub const BLOCK_SET_BITS: u32 = 15;

/// The indexes of what is kept apart for the heap and for pages.
pub mod stream {
    /// Blocks of the heap.
    pub const HEAP: usize = 0;
    /// Pages.
    pub const PAGES: usize = 1;
}

/// What the programs are told.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct MemoryPlan {
    /// The mean bytes between the heap's samples. Zero unless memory is profiled.
    pub distance: u64,
    /// A bit for each system call whose new pages are a file's.
    pub writes: [u64; 8],
    /// One of so many pages is sampled.
    pub pages_apart: u32,
    /// Two to this power of neighbouring pages share a set.
    pub group_shift: u32,
    /// The pages' table has two to this power of sets.
    pub page_set_bits: u32,
    /// The size of `struct page`. A page's key is its address divided by that.
    pub page_size: u32,
    /// The offset in `mm_struct` of the first count of resident pages.
    pub mm_rss: u32,
    /// The bytes from one count to the next.
    pub rss_stride: u32,
    /// The offset of `live` in `signal_struct`.
    pub signal_live: u32,
    /// The offset of a system call's number in `pt_regs`.
    pub regs_call: u32,
}

impl MemoryPlan {
    /// The set of a page's key.
    #[inline]
    #[must_use]
    pub fn set_of_page(&self, key: u64) -> u32 {
        slot(mix(0, key >> self.group_shift), self.page_set_bits) as u32
    }
}

/// The set of a block's key.
#[inline]
#[must_use]
pub fn set_of_block(key: u64) -> u32 {
    slot(key, BLOCK_SET_BITS) as u32
}

/// What a probe's cookie says of its place. At an entry, that is where the size is.
pub mod role {
    /// The preloaded library has sampled a block. Its address and its weight are the arguments.
    pub const SAMPLED: u64 = 0;
    /// The first argument is being freed.
    pub const FREE: u64 = 1;
    /// As in `malloc`.
    pub const MALLOC: u64 = 2;
    /// As in `calloc`.
    pub const CALLOC: u64 = 3;
    /// As in `realloc`.
    pub const REALLOC: u64 = 4;
    /// As in `aligned_alloc`.
    pub const ALIGNED: u64 = 5;
    /// As in `posix_memalign`.
    pub const POSIX: u64 = 6;
    /// A return instruction, which may also end another function.
    pub const RETURN: u64 = 7;
    /// A jump out of `calloc`. If it is to `memset`, the first argument is the result.
    pub const CLEAR: u64 = 8;
    /// Nothing is done there: rperf times the probe itself.
    pub const TIMED: u64 = 9;
    /// The bits that are one of those.
    pub const MASK: u64 = 15;
    /// The bit which says that the kernel must step over the instruction, and cannot emulate it.
    pub const IS_STEPPED: u64 = 16;
}

/// The values of [`MemoryChange::what`].
pub mod change {
    /// A block has been sampled.
    pub const NEW_BLOCK: u32 = 0;
    /// A page has been sampled.
    pub const NEW_PAGE: u32 = 1;
    /// Such a block is being freed.
    pub const FREED_BLOCK: u32 = 2;
    /// Such a page is being freed.
    pub const FREED_PAGE: u32 = 3;
    /// The same, by the exit of the process.
    pub const PAGE_OF_EXIT: u32 = 4;
    /// The last thread of the process is exiting.
    pub const EXIT: u32 = 5;
    /// The process has started another program.
    pub const EXEC: u32 = 6;
    /// The kernel has moved a sampled page.
    pub const MOVED_PAGE: u32 = 7;
}

/// Something that has happened to the memory that is followed.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct MemoryChange {
    /// [`crate::record::kind::MEMORY`].
    pub kind: u64,
    /// One of [`change`].
    pub what: u32,
    /// The process in which it happened.
    pub pid: u32,
    /// When.
    pub time: u64,
    /// Of the block or the page.
    pub key: u64,
    /// The key of a page that has been moved, or zero if it cannot be followed there.
    pub new_key: u64,
    /// The kernel's count of that process's anonymous and shared pages. It is zero if it was not read.
    pub anonymous: u32,
    /// And of the pages of files that it maps.
    pub files: u32,
}

/// A [`MemoryChange`] that is a new sample.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Acquisition {
    /// What all changes have.
    pub change: MemoryChange,
    /// The bytes that it stands for.
    pub weight: u64,
    /// Who asked for it.
    pub stack: CountKey,
}

/// A call of an allocator whose block is to be a sample.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct OpenAllocation {
    /// The stack pointer at the entry, and so at the return.
    pub sp: u64,
    /// See [`Acquisition::weight`].
    pub weight: u64,
    /// Where the block's address will be stored, or zero if it is returned.
    pub result: u64,
}

/// One CPU's state. It fills whole cache lines.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct MemoryCpu {
    /// The pages before the next sampled one. One random page is sampled in each stretch of [`MemoryPlan::pages_apart`].
    pub before: u64,
    /// The pages of that stretch after it.
    pub after: u64,
    /// The hits of the heap's probes: on instructions that the kernel emulates, and on the others.
    pub hits: [u64; 2],
    /// By [`stream`], the samples whose stack or record could not be sent.
    pub unsent: [u64; 2],
    /// And those whose set was full.
    pub full: [u64; 2],
    /// The ends that could not be sent. User space then compares its samples with the tables.
    pub lost_ends: u64,
    /// Fills the cache line.
    pub padding: [u64; 7],
}
