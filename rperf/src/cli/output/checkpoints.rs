//! Keeps the file of a running capture up to date, so that little is lost if rperf is killed.

use std::fs::File;
use std::io::{self, Seek};

use super::{OutputFile, buffered};
use crate::base::diagnostics::warn_once;
use crate::model::format::pprof;
use crate::model::profile::Profile;

/// Additions repeat their names and stacks. Once they are larger than this and than the whole before
/// them, the file is written afresh.
const ROOM_FOR_ADDITIONS: u64 = 1 << 20;

pub struct Checkpoints {
    destination: OutputFile,
    /// The open file and the size that it may grow to. `None` if the next checkpoint must be whole.
    open: Option<(File, u64)>,
}

impl Checkpoints {
    pub fn new(destination: OutputFile) -> Self {
        Self { destination, open: None }
    }

    /// Saves a checkpoint: the whole profile so far, or an addition. Says whether the next may be
    /// an addition.
    pub fn keep(&mut self, profile: &Profile, is_whole: bool) -> bool {
        let open = if is_whole { self.replace(profile).map(Some) } else { self.append(profile) };
        self.open = open.inspect_err(Self::warn).ok().flatten();
        self.open.is_some()
    }

    pub fn warn(cause: &io::Error) {
        warn_once(format!("cannot save the recording so far: {cause}; rperf goes on trying"));
    }

    fn replace(&self, profile: &Profile) -> io::Result<(File, u64)> {
        let mut file = self.destination.replace(|out| pprof::write_unfinished(profile, out))?;
        let size = file.stream_position()?;
        Ok((file, size + size.max(ROOM_FOR_ADDITIONS)))
    }

    fn append(&mut self, profile: &Profile) -> io::Result<Option<(File, u64)>> {
        let Some((mut file, most)) = self.open.take() else { return Ok(None) };
        buffered(&file, |out| pprof::write_addition(profile, out))?;
        Ok((file.stream_position()? <= most).then_some((file, most)))
    }
}
