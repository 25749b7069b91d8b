//! What reports ask of a profile.

pub mod coverage;
pub mod diff;
pub mod filter;
pub mod flame;
pub mod inlined;
pub mod key;
pub mod moments;
pub mod paths;
pub mod processes;
pub mod relatives;
pub mod rows;
pub mod summary;
pub mod tree;
pub mod waits;
pub mod wholeness;
