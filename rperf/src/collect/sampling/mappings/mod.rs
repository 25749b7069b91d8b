//! Follows what each process has mapped where, and holds those files open.

pub mod deleted;
pub mod files;
pub mod moved;
pub mod processes;
pub mod sideband;
