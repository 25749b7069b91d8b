//! The `/tmp/perf-PID.map` in which a process lists the code that it has made, and its jitdump.

pub mod dump;
mod growth;
pub mod lines;
mod names;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use log::debug;
use nix::libc::{O_DIRECTORY, O_NOFOLLOW, O_PATH};

use self::dump::JitDump;
pub use self::growth::Activity;
use self::growth::{Growth, LARGEST_BATCH};
use self::lines::WrittenOffsets;
use self::names::{JitQuery, NameAtTime};
use crate::base::units::{Pid, Timestamp};
use crate::os::descriptors::path_of;
use crate::os::file::OpenFile;
use crate::os::{budget, users};

/// In bytes. A map is read into memory whole.
const LARGEST: u64 = 1 << 30;

/// The times of files and of processes are each a little coarse.
const SLACK: Duration = Duration::from_secs(2);

/// A JIT's code at one time. An address is reused once its old code has been collected.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Jit {
    pub map: Arc<JitMap>,
    pub written: WrittenOffsets,
}

/// One process's perf map. Equality is by identity.
pub struct JitMap {
    /// The process's `/tmp`, held open, if it differs from rperf's.
    folder: Option<File>,
    /// The pid in the process's own namespace.
    pid: Pid,
    /// The process's user. Anyone can write to `/tmp`, so only a map of this user or of root is
    /// trusted.
    owner: Option<u32>,
    /// When the process started. An older map belongs to an earlier process with that pid.
    since: SystemTime,
    /// The parent's map, as it was at the fork.
    inherited: Option<Jit>,
    growth: Mutex<Growth>,
    dump: Mutex<Option<JitDump>>,
}

impl Jit {
    pub fn undated(map: JitMap) -> Self {
        Self { map: Arc::new(map), written: WrittenOffsets::default() }
    }

    /// Notes how much of the map there was at the `first` and the `last` of some samples at `address`.
    pub fn date(&mut self, address: u64, first: Timestamp, last: Timestamp) {
        let mut growth = self.map.growth();
        if growth.last_look < last {
            self.map.look(&mut growth);
        }
        self.written = growth.written(address, first, last);
    }
}

impl std::fmt::Debug for JitMap {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.path().fmt(formatter)
    }
}

impl PartialEq for JitMap {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for JitMap {}

impl Hash for JitMap {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl JitMap {
    /// Records what can be read only while the process runs. The map is read later, and may not
    /// exist yet.
    pub fn of_running(pid: Pid) -> Option<Self> {
        let status =
            String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/status")).ok()?).into_owned();
        let last_of = |name: &str| {
            status
                .lines()
                .find_map(|line| line.strip_prefix(name))?
                .split_whitespace()
                .last()?
                .parse()
                .ok()
        };
        let ticks = procfs::process::Process::new(pid.0.cast_signed()).ok()?.stat().ok()?.starttime;
        let started = procfs::boot_time_secs().ok()? + ticks / procfs::ticks_per_second();
        let mut options = File::options();
        let folder = options.read(true).custom_flags(O_PATH | O_DIRECTORY | O_NOFOLLOW);
        let identity = |folder: fs::Metadata| (folder.dev(), folder.ino());
        let folder = folder.open(format!("/proc/{pid}/root/tmp")).ok().filter(|folder| {
            folder.metadata().ok().map(identity) != fs::metadata("/tmp").ok().map(identity)
        });
        let map = Self {
            folder,
            pid: last_of("NSpid:").map_or(pid, Pid),
            owner: Some(last_of("Uid:")?),
            since: SystemTime::UNIX_EPOCH + Duration::from_secs(started),
            ..Self::of_recorded(pid)
        };
        map.watch(Timestamp::NEVER);
        Some(map)
    }

    /// For a process of which only the id is known.
    pub fn of_recorded(pid: Pid) -> Self {
        let (folder, owner, inherited, growth, dump) = Default::default();
        Self { folder, pid, owner, since: SystemTime::UNIX_EPOCH, inherited, growth, dump }
    }

    /// Inherits the code that `parent` has listed so far, until the child lists other code there.
    pub fn forked_from(self, parent: &Arc<Self>) -> Self {
        let mut growth = parent.growth();
        parent.look(&mut growth);
        let written = WrittenOffsets { surely: growth.size, maybe: growth.size };
        // Only one level is kept, since a chain of forks may be endless.
        let has_own = growth.size > 0 && parent.inherited.is_none();
        let own = has_own.then(|| Jit { map: Arc::clone(parent), written });
        Self {
            inherited: own.or_else(|| parent.inherited.clone().filter(|_| growth.size == 0)),
            ..self
        }
    }

    /// Polls the map's size if a poll is due.
    pub fn watch(&self, now: Timestamp) -> Activity {
        let mut growth = self.growth();
        if growth.is_due(now) {
            self.look(&mut growth);
        }
        growth.activity().max(if self.dump().is_some() {
            Activity::Settled
        } else {
            Activity::Silent
        })
    }

    /// Drops the history before `time`. Only long waits can still refer to it.
    pub fn forget_before(&self, time: Timestamp) {
        self.growth().forget_before(time);
        self.dump().iter_mut().for_each(|dump| dump.forget_before(time));
    }

    /// The process's jitdump, which has priority over the map.
    pub fn dump(&self) -> MutexGuard<'_, Option<JitDump>> {
        self.dump.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The names of those addresses that the map names unambiguously.
    pub fn names(&self, queries: Vec<JitQuery>) -> HashMap<JitQuery, Arc<str>> {
        let mut answers = self.answers(queries.into_iter());
        if let Some(Jit { map, written }) = &self.inherited {
            let unlisted = answers.iter().filter(|(_, answer)| !answer.has_line());
            let parents = map.answers(unlisted.map(|((address, _), _)| (*address, *written)));
            for ((address, _), answer) in answers.iter_mut().filter(|(_, it)| !it.has_line()) {
                let inherited = parents.get(&(*address, *written)).filter(|it| it.is_timely);
                *answer = inherited.cloned().unwrap_or_default();
            }
        }
        answers
            .into_iter()
            .filter_map(|(query, answer)| Some((query, answer.into_name()?)))
            .collect()
    }

    fn answers(&self, queries: impl Iterator<Item = JitQuery>) -> BTreeMap<JitQuery, NameAtTime> {
        let mut answers = queries.map(|query| (query, NameAtTime::default())).collect();
        let read = |opened: OpenFile| {
            budget::charge_to(opened.untrusted_owner, || {
                budget::spend(opened.metadata.len()).ok()?;
                let mut bytes = vec![0; opened.metadata.len() as usize];
                opened.file.read_exact_at(&mut bytes, 0).ok()?;
                names::answer(&bytes, &mut answers)
            })?
        };
        // A partly read map gives no names, since a later line may override an earlier one.
        if self.open().and_then(read).is_none() {
            for answer in answers.values_mut() {
                *answer = NameAtTime::default();
            }
        }
        answers
    }

    fn look(&self, growth: &mut Growth) {
        // The time is read first, so that no line is dated later than it was written.
        let (now, seen) = (Timestamp::now(), u64::from(growth.size));
        let has_changed = fs::symlink_metadata(self.path()).is_ok_and(|it| it.len() != seen);
        let Some(opened) = has_changed.then(|| self.open()).flatten() else {
            return growth.saw_no_change(now);
        };
        let size = opened.metadata.len();
        let more = size.checked_sub(seen).filter(|&more| more <= LARGEST_BATCH).and_then(|more| {
            let mut bytes = vec![0; more as usize];
            opened.file.read_exact_at(&mut bytes, seen).ok().map(|()| bytes)
        });
        match more {
            Some(bytes) => growth.saw_more(Timestamp::now(), &bytes),
            None => growth.saw_size(Timestamp::now(), size as u32),
        }
        growth.last_look = now;
    }

    fn growth(&self) -> MutexGuard<'_, Growth> {
        self.growth.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn path(&self) -> PathBuf {
        let folder = self.folder.as_ref().map_or_else(|| "/tmp".into(), path_of);
        folder.join(format!("perf-{}.map", self.pid))
    }

    fn open(&self) -> Option<OpenFile> {
        let path = self.path();
        let (link, opened) = (fs::symlink_metadata(&path).ok()?, OpenFile::open(&path).ok()?);
        let file = &opened.metadata;
        // A user may have hard-linked one of root's files there, to have it read.
        let is_roots = users::is_trusted(file.uid()) && file.nlink() == 1;
        let is_own = (link.dev(), link.ino()) == (file.dev(), file.ino())
            && (self.owner.is_none_or(|owner| owner == file.uid()) || is_roots)
            && file.modified().is_ok_and(|time| time >= self.since - SLACK);
        if !is_own || file.len() > LARGEST {
            debug!("perf-{}.map is a link, another user's, too old or too large", self.pid);
            return None;
        }
        Some(opened)
    }
}
