//! A folder of periods as a queue, with hidden receipts beside them.
//!
//! A period's receipt [`BEGUN`] has a line with the id of each request that was answered for good. Its receipt
//! [`DONE`] is empty, so that a full disk has room for it.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

use crate::base::diagnostics::warn_once;
use crate::cli::output::claim::Claim;
use crate::cli::output::health::HealthFile;
use crate::cli::output::{Rotation, append, periods};
use crate::os::descriptors::path_of;
use crate::os::file::OpenFile;
use crate::os::users::give_to_caller;

const BEGUN: &str = "pushing";
const DONE: &str = "pushed";

/// In bytes. It has room for 100,000 requests.
const LONGEST_RECEIPT: u64 = 4 << 20;

pub struct Spool {
    folder: Arc<File>,
    /// Two runs would both send every period.
    _only_one: Claim,
    /// This run's, which tells of the others that record here.
    recording: Arc<Claim>,
    health: HealthFile,
    /// This run will write no more of the periods that started before this.
    finished: SystemTime,
    /// Of the periods that were last seen.
    states: HashMap<SystemTime, State>,
    /// The period that is being sent, which is not lost yet if its file goes.
    pub under_way: Option<SystemTime>,
}

enum State {
    /// With the ids that the store has, and whether it is held until the store takes some other period.
    Unsent {
        ids: HashSet<String>,
        is_held: bool,
    },
    Done {
        has_receipt: bool,
    },
}

pub struct Waiting {
    pub started: SystemTime,
    pub path: PathBuf,
    pub is_held: bool,
}

impl Spool {
    pub fn of(rotation: &Rotation, health: HealthFile) -> io::Result<Self> {
        let (folder, recording) = (Arc::clone(&rotation.folder), Arc::clone(&rotation.claim));
        let only_one = Claim::on_name(&folder, DONE.as_ref()).map_err(|cause| {
            io::Error::new(cause.kind(), "another rperf is pushing its periods")
        })?;
        // Receipts are removed with their periods, also with those that went between two runs.
        let names = fs::read_dir(path_of(&folder))?.flatten().map(|entry| entry.file_name());
        let receipted = names.filter_map(|name| {
            periods::start_by_name(name.to_str()?.strip_prefix('.')?.rsplit_once('.')?.0)
        });
        let (finished, states) = (SystemTime::now() - Duration::from_millis(1), HashMap::new());
        let mut spool = Self {
            folder,
            _only_one: only_one,
            recording,
            health,
            finished,
            states,
            under_way: None,
        };
        spool.states = receipted.map(|started| (started, spool.read_state(started))).collect();
        Ok(spool)
    }

    /// Gives the periods that the store has yet to get, the oldest first, and counts those that have gone.
    pub fn survey(&mut self) -> Vec<Waiting> {
        let Ok(all) = periods::list(&path_of(&self.folder)) else { return Vec::new() };
        let (mut gone, mut waiting) = (std::mem::take(&mut self.states), Vec::new());
        for (started, path) in all {
            let mut state = gone.remove(&started).unwrap_or_else(|| self.read_state(started));
            // What a killed run had of its last period is in a checkpoint.
            let is_abandoned = || started < self.finished && !self.recording.is_shared_at(started);
            match &mut state {
                State::Unsent { is_held, .. } if periods::is_complete(&path) || is_abandoned() => {
                    waiting.push(Waiting { started, path, is_held: *is_held });
                }
                State::Done { has_receipt: has @ false } => *has = self.write_done(started),
                _ => {}
            }
            self.states.insert(started, state);
        }
        self.states.extend(self.under_way.and_then(|started| gone.remove_entry(&started)));
        for (started, kind) in gone.keys().flat_map(|&started| [(started, BEGUN), (started, DONE)])
        {
            let _ = fs::remove_file(self.receipt(started, kind));
        }
        let dropped = gone.values().filter(|state| matches!(state, State::Unsent { .. })).count();
        if dropped > 0 {
            warn_once("periods have been removed before the store had them, and are lost".into());
        }
        self.health.update(|health| {
            let sizes = waiting.iter().filter_map(|it| fs::symlink_metadata(&it.path).ok());
            health.waiting = (waiting.len() as u64, sizes.map(|it| it.len()).sum());
            health.dropped += dropped as u64;
        });
        waiting
    }

    /// One that is written may be removed before it is ever listed, and still has to be counted.
    pub fn note_ended(&mut self, started: SystemTime, is_written: bool) {
        self.finished = started + Duration::from_millis(1);
        if is_written {
            self.states
                .entry(started)
                .or_insert(State::Unsent { ids: HashSet::new(), is_held: false });
        }
    }

    pub fn has_sent(&self, period: SystemTime, id: &[u8]) -> bool {
        matches!(self.states.get(&period), Some(State::Unsent { ids, .. }) if ids.contains(&hex::encode(id)))
    }

    /// If the disk has no room for that, a later run sends the request again, under the same id.
    pub fn note_sent(&mut self, period: SystemTime, id: &[u8]) {
        let id = hex::encode(id);
        let _ = self.create(period, BEGUN).map(|file| append(&file, format!("{id}\n").as_bytes()));
        if let Some(State::Unsent { ids, .. }) = self.states.get_mut(&period) {
            ids.insert(id);
        }
    }

    pub fn note_done(&mut self, period: SystemTime) {
        self.states.insert(period, State::Done { has_receipt: self.write_done(period) });
    }

    /// Holds one period back, or with `None` releases them all.
    pub fn hold(&mut self, period: Option<SystemTime>) {
        for (started, state) in &mut self.states {
            if let State::Unsent { is_held, .. } = state {
                *is_held = period.is_some_and(|period| *is_held || period == *started);
            }
        }
    }

    fn read_state(&self, period: SystemTime) -> State {
        if self.receipt(period, DONE).exists() {
            return State::Done { has_receipt: true };
        }
        let mut text = String::new();
        let opened = OpenFile::open(&self.receipt(period, BEGUN));
        let _ = opened.and_then(|it| it.file.take(LONGEST_RECEIPT).read_to_string(&mut text));
        State::Unsent { ids: text.lines().map(str::to_owned).collect(), is_held: false }
    }

    fn write_done(&self, period: SystemTime) -> bool {
        self.create(period, DONE)
            .inspect(|_| drop(fs::remove_file(self.receipt(period, BEGUN))))
            .is_some()
    }

    /// The folder may be another user's, who must not get rperf to write elsewhere.
    fn create(&self, period: SystemTime, kind: &str) -> Option<File> {
        let mut options = File::options();
        options.append(true).create(true).mode(0o600).custom_flags(O_NOFOLLOW | O_NONBLOCK);
        let is_own = |file: &File| file.metadata().is_ok_and(|it| it.is_file() && it.nlink() == 1);
        options.open(self.receipt(period, kind)).ok().filter(is_own).inspect(give_to_caller)
    }

    fn receipt(&self, period: SystemTime, kind: &str) -> PathBuf {
        path_of(&self.folder).join(format!(".{}.{kind}", periods::name(period, true)))
    }
}
