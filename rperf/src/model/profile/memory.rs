//! The events of a profile of memory, and what its run has learnt besides.

pub const BYTES: &str = "bytes";

/// The only frame of the pages of files, which are counted by the kernel and not by stack.
pub const MAPPED_FILES: &str = "[mapped files]";

/// The start of the preloaded library's name.
pub const PRELOADED: &str = "rperf-preload-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryEvent {
    Allocated,
    InUse,
    Peak,
    Resident,
    /// Only where it tells what no other does.
    PeakResident,
}

impl MemoryEvent {
    pub const ALL: [Self; 5] =
        [Self::Allocated, Self::InUse, Self::Peak, Self::Resident, Self::PeakResident];

    pub fn name(self) -> &'static str {
        match self {
            Self::Allocated => "alloc_space",
            Self::InUse => "inuse_space",
            Self::Peak => "peak_space",
            Self::Resident => "resident_space",
            Self::PeakResident => "peak_resident_space",
        }
    }

    /// Whether it tells how things stand since the start of the run, so that a later period's replaces an earlier one's.
    pub fn is_level(self) -> bool {
        self != Self::Allocated
    }
}

/// How the heap was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HeapSource {
    /// The target is too wide, or has no allocator that rperf knows.
    #[default]
    None,
    Preloaded,
    Probed,
    /// The probes were too dear, and were taken off.
    Dropped,
}

impl HeapSource {
    pub const ALL: [Self; 4] = [Self::None, Self::Preloaded, Self::Probed, Self::Dropped];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Preloaded => "preloaded",
            Self::Probed => "probed",
            Self::Dropped => "dropped",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryAccount {
    pub heap: HeapSource,
    /// Whether most of the growth came from outside the heap that was seen.
    pub is_heap_hidden: bool,
    /// Whether the target has exited. Its pages are then those at its largest process's exit.
    pub has_exited: bool,
    /// By how much the probes slowed the target, as a share of its own time.
    pub slowdown: f64,
    /// The kernel's count of the target's resident bytes at the start, and the change since.
    pub resident_before: u64,
    pub resident_growth: i64,
}
