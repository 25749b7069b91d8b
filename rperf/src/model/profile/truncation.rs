//! How a stack says that it lacks its outer frames.

/// The name of the frame that stands for missing callers, and of its module.
pub const TRUNCATED: &str = "[truncated]";

/// Why a stack stops early. Its number is the offset of the stack's [`TRUNCATED`] frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Truncation {
    TooDeep = 0,
    NoTable = 1,
    UnsupportedRule = 2,
    UnreadableMemory = 3,
    /// The ring had no room for the copy of the stack that a user-space unwind needed.
    Behind = 4,
}

pub const TRUNCATION_NAMES: [&str; 5] =
    ["too_deep", "no_table", "unsupported_rule", "unreadable_memory", "behind"];
