//! Why a walk ends.

/// Why a walk went no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum WalkEnd {
    /// The walk reached the entry code of a program, a loader, a thread or a fiber.
    Whole,
    /// The code has no rule, and no frame pointer led on from it.
    NoTable,
    /// The code's rule has a form that `Rule` cannot hold, or needs a register that is lost.
    UnsupportedRule,
    /// The stack could not be read, or what it held was no return address.
    UnreadableMemory,
    /// There are more frames than [`super::WalkOptions::frames`].
    TooDeep,
    /// The code's table is not loaded. The walk can resume from the same frame once it is.
    Waiting,
}

impl WalkEnd {
    /// Each at the index that is its number.
    pub const ALL: [Self; 6] = [
        Self::Whole,
        Self::NoTable,
        Self::UnsupportedRule,
        Self::UnreadableMemory,
        Self::TooDeep,
        Self::Waiting,
    ];
}
