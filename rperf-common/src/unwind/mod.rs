//! Walks a user stack, a frame at a time.
//!
//! Memory and rules come through traits, so the same code runs in the kernel and on a copy of a
//! stack in user space. All of it is inlined: an eBPF function takes five arguments at most, and
//! the verifier must see the architecture's numbers as constants.

#![expect(clippy::inline_always, reason = "see above")]

pub mod architecture;
mod chain;
pub mod directory;
mod frame;
mod go;
pub mod rule;
mod step;
pub mod table;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};

use self::architecture::Architecture;
pub use self::frame::Frame;
use self::rule::{NO_RULE, Rule, kind};
pub use self::step::step;

/// The values of [`WalkOptions::method`].
pub mod method {
    /// By tables, and by frame pointers through code that has none.
    pub const AUTO: u32 = 0;
    /// By frame pointers.
    pub const FRAME_POINTERS: u32 = 1;
    /// By tables.
    pub const TABLES: u32 = 2;
    /// Not at all.
    pub const NONE: u32 = 3;
}

/// How to walk.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct WalkOptions {
    /// The bits that a user address can have. A signed return address has its signature above.
    pub address_mask: u64,
    /// One of [`method`].
    pub method: u32,
    /// The most frames, the leaf included.
    pub frames: u32,
}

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
    /// There are more frames than [`WalkOptions::frames`].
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

/// The memory of the sampled process.
pub trait Memory: Sized {
    /// Fills `into`, or gives `None`.
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()>;

    /// Reads a return address. It is usually a little above the last one, so an implementation may
    /// read ahead.
    #[inline(always)]
    fn next_word(&self, address: u64) -> Option<u64> {
        frame::read_word(address, self).ok()
    }
}

/// Why an address has no mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoMapping {
    /// The address is not in executable memory.
    NoCode,
    /// The mapping cannot be found right now.
    NotYet,
}

/// The code of the sampled process, and the callers that have been found in it.
pub trait Walk<'a> {
    /// Selects the mapping that holds `address`.
    ///
    /// # Errors
    ///
    /// If there is none, or it cannot be found.
    fn enter(&mut self, address: u64) -> Result<(), NoMapping>;

    /// The rule at an address of the selected mapping. `None` if its table is not loaded.
    fn rule(&mut self, address: u64) -> Option<&'a Rule>;

    /// Adds a caller, which is in the selected mapping.
    fn push(&mut self, address: u64);
}

/// Adds `frame` to the walk unless it is the leaf, and turns it into its caller.
///
/// # Errors
/// With the reason that the walk ends here.
#[inline(always)]
pub fn advance<'a>(
    frame: &mut Frame,
    walk: &mut impl Walk<'a>,
    memory: &impl Memory,
    architecture: &Architecture,
    options: &WalkOptions,
) -> Result<(), WalkEnd> {
    let site = frame.site(architecture);
    // This check keeps a word that is not a return address from becoming a frame.
    walk.enter(site).map_err(|absent| match absent {
        NoMapping::NotYet => WalkEnd::Waiting,
        // A fiber's first function is given a zero to return to.
        NoMapping::NoCode if frame.is_by_rule() && site == u64::MAX && frame.depth > 1 => {
            WalkEnd::Whole
        }
        NoMapping::NoCode if frame.is_by_rule() => WalkEnd::UnreadableMemory,
        NoMapping::NoCode => WalkEnd::NoTable,
    })?;
    if options.method == method::NONE {
        return Err(WalkEnd::Whole);
    }
    if frame.depth >= options.frames {
        return Err(WalkEnd::TooDeep);
    }
    // Where a chain of frame pointers ends, only a table can tell whether that is the entry code.
    let by_chain = options.method == method::FRAME_POINTERS;
    let mut rule = if by_chain && frame.values[architecture.fp] != 0 {
        &NO_RULE
    } else {
        walk.rule(site).ok_or(WalkEnd::Waiting)?
    };
    if by_chain && rule.kind != kind::ENTRY {
        rule = &NO_RULE;
    }
    let is_root = rule.kind == kind::NONE && chain::is_fiber_root(frame, memory, architecture);
    if frame.depth != 0 {
        // Nothing calls these: a signal's handler, or a fiber's first function, returns to their first byte.
        let is_uncalled = is_root || matches!(rule.kind, kind::SIGNAL | kind::FIBER_EXIT);
        walk.push(if is_uncalled { frame.values[architecture.ip] } else { site });
    }
    if is_root {
        return Err(WalkEnd::Whole);
    }
    frame.depth += 1;
    if options.method == method::TABLES && rule.kind == kind::NONE {
        return Err(WalkEnd::NoTable);
    }
    step(frame, rule, memory, architecture, options.address_mask)
}
