//! Opens each mapped file while it can still be reached, and makes sure that it is that file.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use log::{debug, warn};

use super::sideband::Mapping;
use crate::code::{Code, CodeFile, is_anonymous};
use crate::file::{OpenFile, Version};
use crate::jit::JitMap;
use crate::units::{Pid, Timestamp};

/// A mapping's device, inode and generation.
type Inode = (u64, u64, u64);

pub struct Files {
    by_inode: HashMap<Inode, Arc<CodeFile>>,
    by_version: HashMap<Version, Arc<CodeFile>>,
    out_of_reach: HashMap<PathBuf, Arc<CodeFile>>,
    jits: HashMap<Pid, Option<Arc<JitMap>>>,
    /// How many may be open.
    limit: usize,
    limit_reached: bool,
}

impl Files {
    pub fn new(limit: usize) -> Self {
        let (by_inode, by_version, out_of_reach, jits) = Default::default();
        Self { by_inode, by_version, out_of_reach, jits, limit, limit_reached: false }
    }

    /// What lies behind a mapping that was made at `time`.
    pub fn code(&mut self, pid: Pid, mapping: &Mapping, time: Timestamp) -> Code {
        let path = mapping.path.as_os_str().as_bytes();
        // A 32-bit program has another vDSO than rperf's own, which is the one that is read.
        if path == b"[vdso]" && mapping.start > u32::MAX.into() {
            return Code::Vdso;
        }
        if is_anonymous(path) {
            let has_room = self.by_version.len() + self.jits.len() < self.limit;
            let found = || JitMap::of_running(pid).filter(|_| has_room).map(Arc::new);
            // The kernel's own pages, such as `[vsyscall]`, are of no JIT.
            let is_made = !path.starts_with(b"[") || path.starts_with(b"[anon");
            return Code::Anonymous(
                is_made.then(|| self.jits.entry(pid).or_insert_with(found).clone()).flatten(),
            );
        }
        let path = Path::new(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)));
        Code::File(self.reach(mapping, path, time).unwrap_or_else(|| {
            let file = self.out_of_reach.entry(path.to_owned()).or_insert_with(|| {
                debug!("the file that was mapped as {} is out of reach", path.display());
                Arc::new(CodeFile { path: path.to_owned(), opened: None })
            });
            Arc::clone(file)
        }))
    }

    /// The process has become another.
    pub fn forget_jit(&mut self, pid: Pid) {
        self.jits.remove(&pid);
    }

    /// Closes the files that no process maps and no sample has hit.
    pub fn close_unused(&mut self) {
        self.by_inode.clear();
        self.jits.retain(|_, map| map.as_ref().is_some_and(|map| Arc::strong_count(map) > 1));
        self.by_version.retain(|_, file| Arc::strong_count(file) > 1);
        self.out_of_reach.retain(|_, file| Arc::strong_count(file) > 1);
    }

    fn reach(&mut self, mapping: &Mapping, path: &Path, time: Timestamp) -> Option<Arc<CodeFile>> {
        let inode = (mapping.device, mapping.inode, mapping.generation);
        let known = self.by_inode.get(&inode);
        if let Some(file) =
            known.filter(|file| file.opened.as_ref().is_some_and(OpenFile::is_unchanged))
        {
            return Some(Arc::clone(file));
        }
        let opened = open(mapping, path, time)?;
        // On btrfs, files of different subvolumes share the device and inode that a mapping shows.
        let inode_is_unique = opened.metadata.dev() == mapping.device;
        let version = opened.version();
        if !self.by_version.contains_key(&version) && self.by_version.len() >= self.limit {
            if !std::mem::replace(&mut self.limit_reached, true) {
                warn!(
                    "too many files are mapped to hold all open, so some \
                     frames will have no name; raise `ulimit -n`"
                );
            }
            return None;
        }
        let file = self.by_version.entry(version);
        let file = file
            .or_insert_with(|| Arc::new(CodeFile { path: path.to_owned(), opened: Some(opened) }));
        if inode_is_unique {
            self.by_inode.insert(inode, Arc::clone(file));
        }
        Some(Arc::clone(file))
    }
}

fn open(mapping: &Mapping, path: &Path, time: Timestamp) -> Option<OpenFile> {
    let process = PathBuf::from(format!("/proc/{}", mapping.thread));
    let while_mapped = [
        process.join(format!("map_files/{:x}-{:x}", mapping.start, mapping.end)),
        process.join("exe"),
    ];
    let by_name = [process.join("root").join(path.strip_prefix("/").ok()?), path.to_owned()];
    let since_mapped = |seconds: i64, nanoseconds: i64| {
        let after_epoch =
            Duration::new(seconds.try_into().unwrap_or(0), nanoseconds.cast_unsigned() as u32);
        let moment = SystemTime::UNIX_EPOCH.checked_add(after_epoch);
        time != Timestamp::ALWAYS
            && moment.is_some_and(|moment| (time.wall_clock()..SystemTime::now()).contains(&moment))
    };
    let candidate = |path: &PathBuf| {
        OpenFile::open(path).ok().filter(|OpenFile { metadata, .. }| {
            // btrfs and overlayfs show `stat` another device than the mapping's.
            let is_virtual = |device: u64| nix::sys::stat::major(device) == 0;
            metadata.ino() == mapping.inode
                && (metadata.dev() == mapping.device || is_virtual(metadata.dev()))
                && !since_mapped(metadata.mtime(), metadata.mtime_nsec())
        })
    };
    // Once nothing maps a file, its inode's number may go to a new one, and its times be set back.
    let untouched =
        |file: &OpenFile| !since_mapped(file.metadata.ctime(), file.metadata.ctime_nsec());
    while_mapped
        .iter()
        .find_map(candidate)
        .or_else(|| by_name.iter().filter_map(candidate).find(untouched))
}
