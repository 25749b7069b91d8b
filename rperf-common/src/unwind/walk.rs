//! One frame of a walk: finds its rule, and steps to its caller.

use bytemuck::{Pod, Zeroable};

use super::architecture::Architecture;
use super::chain;
use super::end::WalkEnd;
use super::frame::Frame;
use super::memory::Memory;
use super::rule::{NO_RULE, Rule, kind};
use super::step::step;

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
