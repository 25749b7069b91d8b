//! The recording: a gzipped pprof profile with its names in it.

mod embedded_code;
mod extension;
pub(super) mod proto;
mod prune;
mod read;
mod samples;
mod tasks;
mod timeline;
mod write;

pub use self::read::{Unreadable, is_unfinished, read};
pub use self::write::{Writer, write};

pub const VERSION: u32 = 2;

/// Version 2 changed only the checkpoints, so the first release can read a finished recording.
const FINISHED_VERSION: u32 = 1;
