//! A folder with a recording for each period, of which only the newest are kept.

use std::fs::{self, File};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::place::Place;
use super::{Checkpoints, OutputFile, periods};
use crate::file::path_of;
use crate::profile::{Profile, pprof};
use crate::users::give_to_caller;

pub struct Rotation {
    folder: Arc<File>,
    most: Option<NonZeroUsize>,
    /// The start of the period that is under way, once it has a checkpoint.
    current: Option<(SystemTime, Checkpoints)>,
}

impl Rotation {
    /// Makes the folder if it is not there.
    pub fn open(path: &Path, most: Option<NonZeroUsize>) -> io::Result<Self> {
        let (folder, is_new) = Place::folder(path)?;
        if is_new {
            give_to_caller(&folder);
        }
        let rotation = Self { folder: Arc::new(folder), most, current: None };
        OutputFile::recording(rotation.place(SystemTime::now(), true)).try_out().map(|()| rotation)
    }

    /// Those of the period that `profile` is a part of.
    pub fn checkpoints(&mut self, profile: &Profile) -> &mut Checkpoints {
        let started = start_of(profile);
        let file = OutputFile::recording(self.place(started, false));
        &mut self.current.get_or_insert_with(|| (started, Checkpoints::new(file))).1
    }

    /// Gives the name and the size of its file.
    pub fn add(&mut self, period: &Profile) -> io::Result<(PathBuf, u64)> {
        let started = self.current.take().map_or_else(|| start_of(period), |(started, _)| started);
        let place = self.place(started, true);
        let file = OutputFile::recording(place.clone()).replace(|out| pprof::write(period, out))?;
        remove(&self.place(started, false).path())?;
        if let Some(most) = self.most {
            let mut others = periods::list(&path_of(&self.folder))?;
            others.retain(|(_, path)| *path != place.path());
            // One from the future was written before the clock was set back.
            others.sort_by_key(|(other, _)| *other <= started);
            others.iter().rev().skip(most.get() - 1).try_for_each(|(_, path)| remove(path))?;
        }
        Ok((place.name.into(), file.metadata()?.len()))
    }

    fn place(&self, started: SystemTime, is_complete: bool) -> Place {
        Place { folder: Arc::clone(&self.folder), name: periods::name(started, is_complete).into() }
    }
}

fn start_of(profile: &Profile) -> SystemTime {
    profile.header.started.unwrap_or_else(SystemTime::now)
}

/// Whoever collects the files may have been quicker.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|it| if it.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(it) })
}
