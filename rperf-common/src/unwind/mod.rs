//! Walks a user stack, a frame at a time.
//!
//! Memory and rules come through traits, so the same code runs in the kernel and on a copy of a
//! stack in user space. All of it is inlined: an eBPF function takes five arguments at most, and
//! the verifier must see the architecture's numbers as constants.

#![expect(clippy::inline_always, reason = "see above")]

pub mod architecture;
mod chain;
pub mod directory;
mod end;
mod frame;
mod go;
mod memory;
pub mod rule;
pub mod short;
mod step;
pub mod table;
#[cfg(test)]
mod tests;
mod walk;

pub use self::end::WalkEnd;
pub use self::frame::Frame;
pub use self::memory::Memory;
pub use self::step::step;
pub use self::walk::{NoMapping, Walk, WalkOptions, advance, method};
