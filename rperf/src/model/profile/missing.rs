//! How a stack says that it lacks frames of a language's runtime.

/// The module of the frame that stands for them.
pub const MISSING: &str = "[missing frames]";

/// Why they are missing. Its number is the offset of the frame that stands for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Missing {
    /// The kernel had yet to be told of the runtime.
    NotYet = 0,
    UnknownVersion = 1,
    /// No program in the kernel could read the process's memory.
    NoAccess = 2,
    NoThread = 3,
    TooDeep = 4,
    Unreadable = 5,
    Invalid = 6,
    /// A function's name never arrived.
    Unnamed = 7,
    /// Without eBPF they are read after the sample, and the inner ones had changed of late.
    Unsteady = 8,
    /// They are a virtual thread's, and were in the heap.
    Unmounted = 9,
}

pub const MISSING_NAMES: [&str; 10] = [
    "not_yet",
    "unknown_version",
    "no_access",
    "no_thread",
    "too_deep",
    "absent_page",
    "half_built",
    "unnamed",
    "unsteady",
    "unmounted",
];
