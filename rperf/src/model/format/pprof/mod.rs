//! The recording: a gzipped pprof profile with its names in it.

mod embedded_code;
mod proto;
mod prune;
mod read;
mod write;

pub use self::read::{Unreadable, is_unfinished, read};
pub use self::write::{write, write_addition, write_unfinished};

pub const VERSION: u32 = 1;
