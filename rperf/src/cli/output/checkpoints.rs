//! Keeps the file of a running capture up to date, so that little is lost if rperf is killed.

use std::fs::File;
use std::io;

use super::{OutputFile, append};
use crate::base::diagnostics::warn_once;
use crate::model::format::pprof::Writer;
use crate::model::profile::Profile;

/// A long capture merges its older slices, and a file cannot. Once the additions have more samples
/// than this and than the whole before them, the file is written afresh.
const ROOM_FOR_ADDITIONS: usize = 1 << 20;

pub struct Checkpoints {
    destination: OutputFile,
    /// `None` if the next checkpoint must be whole.
    open: Option<OpenRecording>,
}

struct OpenRecording {
    file: File,
    writer: Writer,
    /// How many more samples it may get.
    room: usize,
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

    fn replace(&self, profile: &Profile) -> io::Result<OpenRecording> {
        let mut writer = Writer::default();
        let file = self.destination.replace(|out| writer.write_checkpoint(profile, out))?;
        Ok(OpenRecording { file, writer, room: profile.samples().count().max(ROOM_FOR_ADDITIONS) })
    }

    fn append(&mut self, profile: &Profile) -> io::Result<Option<OpenRecording>> {
        let Some(mut open) = self.open.take() else { return Ok(None) };
        // In one write, since other tools refuse a file that ends within a gzip member.
        let mut member = Vec::new();
        open.writer.write_checkpoint(profile, &mut member)?;
        append(&open.file, &member)?;
        Ok(open
            .room
            .checked_sub(profile.samples().count())
            .map(|room| OpenRecording { room, ..open }))
    }
}
