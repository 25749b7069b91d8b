//! A folder with a recording for each period, of which only the newest are kept.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::claim::Claim;
use super::pinned_path::PinnedPath;
use super::{Checkpoints, FAILED, OutputFile, periods};
use crate::model::format::pprof;
use crate::model::profile::Profile;
use crate::os::descriptors::path_of;
use crate::os::users::give_to_caller;

/// A period's name is delayed by a millisecond for each other run that has it, up to this many.
const MOST_RUNS: u64 = 256;

/// How much of the newest periods is kept.
#[derive(Clone, Copy)]
pub struct Keep {
    pub files: Option<NonZeroUsize>,
    pub bytes: Option<u64>,
}

impl Keep {
    fn is_bounded(self) -> bool {
        self.files.is_some() || self.bytes.is_some()
    }
}

pub struct Rotation {
    pub(super) folder: Arc<File>,
    most: Keep,
    pub(super) claim: Arc<Claim>,
    /// The files that this run has written and may have to remove.
    own: HashSet<PathBuf>,
    /// The period that is under way, once it has a checkpoint.
    current: Option<Period>,
}

struct Period {
    started: SystemTime,
    complete: OutputFile,
    checkpoints: Checkpoints,
}

impl Rotation {
    /// Makes the folder if it is not there. [`Self::try_out`] tells whether it takes files.
    pub fn open(path: &Path, most: Keep) -> io::Result<Self> {
        let (folder, is_new) = PinnedPath::folder(path)?;
        if is_new {
            give_to_caller(&folder);
        }
        let (claim, own) = (Arc::new(Claim::on_later_periods(&folder)), HashSet::new());
        Ok(Self { folder: Arc::new(folder), most, claim, own, current: None })
    }

    pub fn try_out(&self) -> io::Result<()> {
        self.begin(SystemTime::now())?.complete.tried_out().map(drop)
    }

    /// The checkpoints of the period that `profile` belongs to.
    pub fn checkpoints(&mut self, profile: &Profile) -> io::Result<&mut Checkpoints> {
        let period = self.take_period(profile)?;
        Ok(&mut self.current.insert(period).checkpoints)
    }

    /// The size of the current period's last checkpoint.
    pub fn bytes_so_far(&self) -> u64 {
        let partial = self.current.as_ref().map(|period| self.place(period.started, false));
        partial.and_then(|it| fs::metadata(it.path()).ok()).map_or(0, |it| it.len())
    }

    /// Writes a finished period, and gives its file's name and size.
    pub fn add(&mut self, profile: &Profile) -> io::Result<(PathBuf, u64)> {
        let Period { started, mut complete, .. } = self.take_period(profile)?;
        // As a period, a failed command's profile would rotate a good one out.
        if profile.header.failed_at_once && self.most.files.is_some() {
            let place = PinnedPath { folder: Arc::clone(&self.folder), name: "rperf".into() };
            complete = OutputFile::new_recording(place)?.beside(FAILED)?;
        }
        let file = complete.replace(|out| pprof::write(profile, out))?;
        remove(&self.place(started, false).path())?;
        let size = file.metadata()?.len();
        if self.most.is_bounded() && !profile.header.failed_at_once {
            self.remove_oldest(started, size)?;
        }
        Ok((complete.name().into(), size))
    }

    fn take_period(&mut self, profile: &Profile) -> io::Result<Period> {
        let started = profile.header.started.unwrap_or_else(SystemTime::now);
        self.current.take().map_or_else(|| self.begin(started), Ok)
    }

    fn begin(&self, started: SystemTime) -> io::Result<Period> {
        let mut starts = (0..MOST_RUNS).map(|later| started + Duration::from_millis(later));
        let period = starts.find_map(|started| {
            let places = [true, false].map(|is_complete| self.place(started, is_complete));
            let [complete, partial] = places.clone().map(OutputFile::new_recording);
            let (complete, checkpoints) = (complete.ok()?, Checkpoints::new(partial.ok()?));
            let is_free = !places.iter().any(|place| place.path().exists());
            is_free.then_some(Period { started, complete, checkpoints })
        });
        period.ok_or_else(|| io::Error::other("other runs have taken the names of its files"))
    }

    /// Removes the oldest periods. Those of another live run stay, and do not count.
    fn remove_oldest(&mut self, newest: SystemTime, mut bytes: u64) -> io::Result<()> {
        let mut others = periods::list(&path_of(&self.folder))?;
        let newest_path = self.place(newest, true).path();
        others.retain(|(started, path)| {
            *path != newest_path && (self.own.contains(path) || !self.claim.is_shared_at(*started))
        });
        self.own.insert(newest_path);
        // One from the future was written before the clock was set back.
        others.sort_by_key(|(other, _)| *other <= newest);
        let Keep { files: most_files, bytes: most_bytes } = self.most;
        let is_kept = |((_, path), count): &(&(SystemTime, PathBuf), usize)| {
            bytes +=
                most_bytes.and_then(|_| fs::symlink_metadata(path).ok()).map_or(0, |it| it.len());
            most_files.is_none_or(|most| *count <= most.get())
                && most_bytes.is_none_or(|most| bytes <= most)
        };
        others.iter().rev().zip(2..).skip_while(is_kept).try_for_each(|((_, path), _)| {
            self.own.remove(path);
            remove(path)
        })
    }

    fn place(&self, started: SystemTime, is_complete: bool) -> PinnedPath {
        PinnedPath {
            folder: Arc::clone(&self.folder),
            name: periods::name(started, is_complete).into(),
        }
    }
}

/// Whoever collects the files may have been quicker.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|it| if it.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(it) })
}
