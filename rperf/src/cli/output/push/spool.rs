//! A folder of periods as a queue. Beside each that a store has had some of lies its receipt.
//!
//! A receipt has a line with the id of each request that was answered for good, and at last [`DONE`].

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::cli::output::claim::Claim;
use crate::cli::output::pinned_path::PinnedPath;
use crate::cli::output::{Rotation, append, periods};
use crate::os::descriptors::path_of;
use crate::os::file::OpenFile;
use crate::os::users::give_to_caller;

const RECEIPT: &str = "pushed";
const DONE: &str = "done";

/// In bytes. It has room for 100,000 requests.
const LONGEST_RECEIPT: u64 = 4 << 20;

pub struct Spool {
    folder: Arc<File>,
    /// Two runs would both send every period.
    _only_one: Claim,
    /// This run's, which tells of the others that record here.
    recording: Arc<Claim>,
    /// This run will write no more of the periods that started before this.
    finished: SystemTime,
    /// The receipts of the periods that were last seen. A full disk may lack the newest lines.
    receipts: HashMap<SystemTime, Receipt>,
}

#[derive(Default)]
struct Receipt {
    ids: HashSet<String>,
    is_done: bool,
}

pub struct Waiting {
    pub started: SystemTime,
    pub path: PathBuf,
    pub bytes: u64,
}

impl Spool {
    pub fn of(rotation: &Rotation) -> io::Result<Self> {
        let (folder, recording) = (Arc::clone(&rotation.folder), Arc::clone(&rotation.claim));
        let only_one = Claim::on_name(&folder, RECEIPT.as_ref()).map_err(|cause| {
            io::Error::new(cause.kind(), "another rperf is pushing its periods")
        })?;
        // Receipts are removed with their periods, also with those that went between two runs.
        let names = fs::read_dir(path_of(&folder))?.flatten().map(|entry| entry.file_name());
        let periods = names.filter_map(|name| {
            periods::start_by_name(
                name.to_str()?.strip_prefix('.')?.strip_suffix(RECEIPT)?.strip_suffix('.')?,
            )
        });
        let (finished, receipts) = (SystemTime::now() - Duration::from_millis(1), HashMap::new());
        let mut spool = Self { folder, _only_one: only_one, recording, finished, receipts };
        spool.receipts = periods.map(|started| (started, spool.read_receipt(started))).collect();
        Ok(spool)
    }

    /// The periods that the store has yet to get, the oldest first, and how many such have gone since the last
    /// call.
    pub fn waiting(&mut self) -> (Vec<Waiting>, u64) {
        let Ok(all) = periods::list(&path_of(&self.folder)) else { return Default::default() };
        let mut gone = std::mem::take(&mut self.receipts);
        let mut waiting = Vec::new();
        for (started, path) in all {
            let receipt = gone.remove(&started).unwrap_or_else(|| self.read_receipt(started));
            // What a killed run had of its last period is in a checkpoint.
            let is_abandoned = || started < self.finished && !self.recording.is_shared_at(started);
            if !receipt.is_done && (periods::is_complete(&path) || is_abandoned()) {
                let bytes = fs::symlink_metadata(&path).map_or(0, |it| it.len());
                waiting.push(Waiting { started, path, bytes });
            }
            self.receipts.insert(started, receipt);
        }
        for started in gone.keys() {
            let _ = fs::remove_file(self.receipt(*started).path());
        }
        (waiting, gone.values().filter(|receipt| !receipt.is_done).count() as u64)
    }

    /// One that is written may be removed before it is ever listed, and still has to be counted.
    pub fn note_ended(&mut self, (started, is_written): (SystemTime, bool)) {
        self.finished = started + Duration::from_millis(1);
        if is_written {
            self.receipts.entry(started).or_default();
        }
    }

    pub fn has_sent(&self, period: SystemTime, id: &[u8]) -> bool {
        self.receipts.get(&period).is_some_and(|receipt| receipt.ids.contains(&hex::encode(id)))
    }

    pub fn note_sent(&mut self, period: SystemTime, id: &[u8]) {
        self.write(period, &hex::encode(id));
        self.receipts.entry(period).or_default().ids.insert(hex::encode(id));
    }

    pub fn note_done(&mut self, period: SystemTime) {
        self.write(period, DONE);
        self.receipts.insert(period, Receipt { is_done: true, ..Receipt::default() });
    }

    /// Leaves the period to a later run.
    pub fn pass_over(&mut self, period: SystemTime) {
        self.receipts.insert(period, Receipt { is_done: true, ..Receipt::default() });
    }

    fn read_receipt(&self, period: SystemTime) -> Receipt {
        let mut text = String::new();
        let opened = OpenFile::open(&self.receipt(period).path());
        let _ = opened.and_then(|it| it.file.take(LONGEST_RECEIPT).read_to_string(&mut text));
        let is_done = text.lines().any(|line| line == DONE);
        Receipt { ids: text.lines().filter(|_| !is_done).map(str::to_owned).collect(), is_done }
    }

    /// If it fails, a later run sends that request again, under the same id.
    fn write(&self, period: SystemTime, line: &str) {
        let mut options = File::options();
        options
            .append(true)
            .create(true)
            .mode(0o600)
            .custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK);
        let is_own = |file: &File| file.metadata().is_ok_and(|it| it.is_file() && it.nlink() == 1);
        if let Some(file) = options.open(self.receipt(period).path()).ok().filter(is_own) {
            give_to_caller(&file);
            let _ = append(&file, format!("{line}\n").as_bytes());
        }
    }

    /// Its name is hidden, and is not like a period's.
    fn receipt(&self, period: SystemTime) -> PinnedPath {
        let name = format!(".{}.{RECEIPT}", periods::name(period, true));
        PinnedPath { folder: Arc::clone(&self.folder), name: name.into() }
    }
}
