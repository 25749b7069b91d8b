//! Changes to a profile, and ways to join several.

pub mod allocations;
pub mod builder;
pub mod decay;
pub mod fold;
pub mod guest;
pub mod idle;
pub mod select;
pub mod sequence;
pub mod tracing;
pub mod trim;
pub mod wakers;
