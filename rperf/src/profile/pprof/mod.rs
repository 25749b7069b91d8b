//! The recording: a gzipped pprof profile with its names in it.

mod excerpt;
mod proto;
mod read;
mod write;

pub use self::read::{Unreadable, read};
pub use self::write::write;

pub const VERSION: u32 = 1;
