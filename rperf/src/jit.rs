//! The `/tmp/perf-PID.map` in which a process lists the code that it has made.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use log::debug;
use nix::libc::{O_DIRECTORY, O_NOFOLLOW, O_PATH};

use crate::allowance;
use crate::file::{OpenFile, path_of};
use crate::units::Pid;

/// In bytes. A map is read into memory whole.
const LARGEST: u64 = 1 << 30;
const LONGEST_NAME: usize = 16 << 10;

/// The times of files and of processes are each a little coarse.
const SLACK: Duration = Duration::from_secs(2);

/// Two are equal only if they are the same value.
#[derive(Debug)]
pub struct JitMap {
    /// The process's `/tmp`, held open, if that is not this one's.
    folder: Option<File>,
    /// As the process knows itself.
    pid: Pid,
    /// Anyone can write to that folder, so only a file of the process's own user is believed.
    owner: Option<u32>,
    /// An older file is of an earlier process with that id.
    since: SystemTime,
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
    /// Learns what it must while the process runs. The file is read later, and may not exist yet.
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
        Some(Self {
            folder,
            pid: last_of("NSpid:").map_or(pid, Pid),
            owner: Some(last_of("Uid:")?),
            since: SystemTime::UNIX_EPOCH + Duration::from_secs(started),
        })
    }

    /// For a process of which only the id is known.
    pub fn of_recorded(pid: Pid) -> Self {
        Self { folder: None, pid, owner: None, since: SystemTime::UNIX_EPOCH }
    }

    /// The name of the code at each of those addresses that the file tells of.
    pub fn names(&self, mut addresses: BTreeSet<u64>) -> HashMap<u64, Arc<str>> {
        let mut names = HashMap::new();
        let Some(opened) = self.open() else { return names };
        allowance::on_behalf_of(opened.stranger, || {
            allowance::spend(opened.metadata.len()).ok()?;
            let mut bytes = Vec::new();
            opened.file.take(opened.metadata.len()).read_to_end(&mut bytes).ok()?;
            // From the end, since later code replaces earlier.
            for line in bytes.rsplit(|&byte| byte == b'\n') {
                allowance::spend(line.len().clamp(16, LONGEST_NAME) as u64).ok()?;
                let line = String::from_utf8_lossy(&line[..line.len().min(LONGEST_NAME)]);
                let Some((start, end, name)) = parse(&line) else { continue };
                let name = LazyCell::new(|| Arc::<str>::from(name));
                let within = addresses.extract_if(start..end, |_| true);
                names.extend(within.map(|address| (address, Arc::clone(&name))));
                if addresses.is_empty() {
                    break;
                }
            }
            Some(())
        });
        names
    }

    fn open(&self) -> Option<OpenFile> {
        let folder = self.folder.as_ref().map_or_else(|| "/tmp".into(), path_of);
        let path = folder.join(format!("perf-{}.map", self.pid));
        let (link, opened) = (fs::symlink_metadata(&path).ok()?, OpenFile::open(&path).ok()?);
        let file = &opened.metadata;
        let is_own = (link.dev(), link.ino()) == (file.dev(), file.ino())
            && self.owner.is_none_or(|owner| owner == file.uid())
            && file.modified().is_ok_and(|time| time >= self.since - SLACK);
        if !is_own || file.len() > LARGEST {
            debug!("perf-{}.map is a link, another user's, too old or too large", self.pid);
            return None;
        }
        Some(opened)
    }
}

/// `START SIZE NAME`
pub fn parse(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.trim().split_once(char::is_whitespace)?;
    let (size, name) = rest.trim_start().split_once(char::is_whitespace)?;
    let start = hex(start)?;
    Some((start, start.checked_add(hex(size)?)?, name.trim_start()))
}
