//! The code behind each mapping. A file is opened while it can still be reached, and is held open.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use log::{debug, warn};
use object::elf::ELFMAG;

use super::deleted::Deletions;
use crate::base::units::{Pid, Timestamp};
use crate::binary::code::{Code, CodeFile, is_anonymous, is_shared_memory};
use crate::binary::jit::dump::{self, JitDump};
use crate::binary::jit::{Activity, Jit, JitMap};
use crate::binary::mapped_file;
use crate::binary::mapping::Mapping;
use crate::os::file::{FileVersion, OpenFile};

/// A mapping's device, inode and generation.
type Inode = (u64, u64, u64);

#[derive(Default)]
pub struct MappedFiles {
    by_inode: HashMap<Inode, Arc<CodeFile>>,
    by_version: HashMap<FileVersion, Arc<CodeFile>>,
    out_of_reach: HashMap<PathBuf, Arc<CodeFile>>,
    /// The files that were deleted or overwritten, and are still open for their samples.
    superseded: Vec<Arc<CodeFile>>,
    deletions: Deletions,
    jits: HashMap<Pid, Option<Jit>>,
    /// The most files that may be open.
    limit: usize,
    limit_reached: bool,
}

impl MappedFiles {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// What lies behind a mapping that was made at `time`.
    pub fn code(&mut self, pid: Pid, mapping: &Mapping, time: Timestamp) -> Code {
        let path = mapping.path.as_os_str().as_bytes();
        // A 32-bit program has another vDSO than rperf's own, which is the one that is read.
        if path == b"[vdso]" && mapping.start > u32::MAX.into() {
            return Code::Vdso;
        }
        // The kernel's own pages, such as `[vsyscall]`, are not JIT code.
        if path.starts_with(b"[") && !path.starts_with(b"[anon") {
            return Code::Anonymous(None);
        }
        if dump::is_named_like_one(mapping.file()) {
            let jit = self.jit(pid, None);
            // It grows while it is mapped.
            if let Some((jit, opened)) =
                jit.as_ref().zip(mapped_file::open(mapping, Timestamp::ALWAYS))
            {
                jit.map
                    .dump()
                    .get_or_insert_with(|| JitDump::new(mapping.file().to_owned(), opened));
            }
            return Code::Anonymous(jit);
        }
        match (!is_anonymous(path)).then(|| self.file(mapping, time)).flatten() {
            Some(file) => Code::File(file),
            None => Code::Anonymous(self.jit(pid, None)),
        }
    }

    /// The mapping's file. `None` if it is only a JIT's backing memory.
    pub fn file(&mut self, mapping: &Mapping, time: Timestamp) -> Option<Arc<CodeFile>> {
        let is_unchanged =
            |file: &&Arc<CodeFile>| file.opened.as_ref().is_some_and(OpenFile::is_unchanged);
        let inode = (mapping.device, mapping.inode, mapping.generation);
        if let Some(file) = self.by_inode.get(&inode).filter(is_unchanged) {
            return Some(Arc::clone(file));
        }
        let (opened, path) = (mapped_file::open(mapping, time), mapping.file());
        let is_in_memory = is_shared_memory(path.as_os_str().as_bytes());
        let Some(opened) = opened else {
            return (!is_in_memory).then(|| self.out_of_reach(mapping));
        };
        if (is_in_memory || opened.metadata.nlink() == 0) && !is_elf(&opened) {
            return None;
        }
        // On btrfs, files of different subvolumes share the device and inode that a mapping shows.
        let inode_is_unique = opened.metadata.dev() == mapping.device;
        let known = self.by_version.get(&opened.version()).filter(is_unchanged).cloned();
        let Some(file) = known.or_else(|| self.hold(opened, path, mapping.link())) else {
            return Some(self.out_of_reach(mapping));
        };
        file.mapped_by.get_or_init(|| mapping.thread);
        if inode_is_unique {
            self.by_inode.insert(inode, Arc::clone(&file));
        }
        Some(file)
    }

    /// A process's perf map. `parent` is that of the process that it was forked from.
    pub fn jit(&mut self, pid: Pid, parent: Option<&Jit>) -> Option<Jit> {
        let has_room = self.has_room();
        let found = || {
            let map = has_room.then(|| JitMap::of_running(pid))??;
            Some(Jit::undated(match parent {
                Some(parent) => map.forked_from(&parent.map),
                None => map,
            }))
        };
        self.jits.entry(pid).or_insert_with(found).clone()
    }

    /// Holds a file that is about to be mapped.
    pub fn expect(&mut self, path: &Path) -> Option<Arc<CodeFile>> {
        self.hold(OpenFile::open(path).ok()?, path, PathBuf::new())
    }

    pub fn held(&self) -> impl Iterator<Item = &Arc<CodeFile>> {
        self.by_version.values()
    }

    pub fn jit_of(&self, pid: Pid) -> Option<&Jit> {
        self.jits.get(&pid)?.as_ref()
    }

    /// Call this when the process exits or calls `exec`.
    pub fn forget_jit(&mut self, pid: Pid) {
        self.jits.remove(&pid);
    }

    /// Polls the perf maps, and gives the activity of the busiest.
    pub fn watch_jits(&self) -> Activity {
        let now = Timestamp::now();
        self.jits.values().flatten().map(|jit| jit.map.watch(now)).max().unwrap_or(Activity::Silent)
    }

    pub fn release_deleted(&mut self) {
        let released = self.deletions.release_in_turn();
        self.supersede(&released);
    }

    /// Closes the files that no process maps and no sample has hit. All samples from before `time`
    /// must have been added.
    pub fn close_unused(&mut self, time: Timestamp) {
        self.by_inode.clear();
        self.jits.retain(|_, jit| jit.as_ref().is_some_and(|jit| Arc::strong_count(&jit.map) > 1));
        self.jits.values().flatten().for_each(|jit| jit.map.forget_before(time));
        self.by_version.retain(|_, file| Arc::strong_count(file) > 1);
        self.out_of_reach.retain(|_, file| Arc::strong_count(file) > 1);
        self.superseded.retain(|file| Arc::strong_count(file) > 1);
    }

    fn has_room(&self) -> bool {
        self.by_version.len() + self.superseded.len() + self.jits.len() < self.limit
    }

    fn hold(&mut self, opened: OpenFile, path: &Path, link: PathBuf) -> Option<Arc<CodeFile>> {
        let released = self.deletions.release_among_newest();
        self.supersede(&released);
        if !self.has_room() {
            if !std::mem::replace(&mut self.limit_reached, true) {
                warn!(
                    "too many files are mapped to hold all open, so some frames will have no \
                     name; raise `ulimit -n`"
                );
            }
            return None;
        }
        let (version, opened) = (opened.version(), Some(opened.with_fingerprint()));
        let file = CodeFile::new(path.to_owned(), opened);
        self.deletions.watch(&file, link);
        self.superseded.extend(self.by_version.insert(version, Arc::clone(&file)));
        Some(file)
    }

    /// Stops finding these files by inode, since a new file may reuse it.
    fn supersede(&mut self, files: &[Arc<CodeFile>]) {
        if !files.is_empty() {
            self.by_inode.retain(|_, file| !files.contains(file));
            let known = self.by_version.extract_if(|_, file| files.contains(file));
            self.superseded.extend(known.map(|(_, file)| file));
        }
    }

    fn out_of_reach(&mut self, mapping: &Mapping) -> Arc<CodeFile> {
        let file = self.out_of_reach.entry(mapping.file().to_owned()).or_insert_with_key(|path| {
            debug!("the file that was mapped as {} cannot be opened", path.display());
            CodeFile::new(path.clone(), None)
        });
        Arc::clone(file)
    }
}

fn is_elf(opened: &OpenFile) -> bool {
    let mut magic = [0; ELFMAG.len()];
    opened.file.read_exact_at(&mut magic, 0).is_ok() && magic == ELFMAG
}
