//! Opens and reads files that another user may control.

pub mod copy;
mod fingerprint;

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::libc::{O_NONBLOCK, O_PATH};
use nix::unistd::geteuid;
use object::{ReadCache, ReadCacheOps};

use self::fingerprint::Fingerprint;
use super::descriptors::{self, path_of};
use super::{budget, users};

/// A regular file, held open so that deleting or renaming it changes nothing.
#[derive(Debug)]
pub struct OpenFile {
    pub file: File,
    /// As it was when the file was opened.
    pub metadata: Metadata,
    /// The untrusted user who may have crafted it.
    pub stranger: Option<u32>,
    contents: Mutex<Contents>,
}

/// How much of what a file held when it was opened can still be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kept {
    Nothing,
    /// Its headers, symbols and unwinding tables.
    Symbols,
    All,
}

#[derive(Debug)]
enum Contents {
    /// They were the same at the last look, when the inode had this time of change.
    OnDisk { changed: (i64, i64), fingerprint: Option<Fingerprint> },
    /// The descriptor is of a copy, or the file has been overwritten.
    Settled(Kept),
}

impl OpenFile {
    /// Opens a path that another user may control. What it leads to is looked at first, because
    /// merely opening a FIFO blocks, and opening a device can act on it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let place = File::options().read(true).custom_flags(O_PATH).open(path)?;
        let metadata = place.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        // Without `O_NONBLOCK`, the owner's lease on the file would hold this call up.
        let file = File::options().read(true).custom_flags(O_NONBLOCK).open(path_of(&place))?;
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        let contents = Mutex::new(Contents::OnDisk { changed, fingerprint: None });
        Ok(Self { stranger: users::stranger_behind(&file, &metadata), file, metadata, contents })
    }

    /// For a file that is held for long. Without this, renaming or deleting it counts as a change.
    pub fn with_fingerprint(self) -> Self {
        if let Contents::OnDisk { fingerprint, .. } = &mut *self.contents() {
            *fingerprint = Some(Fingerprint::of(&self.file, &self.metadata));
        }
        self
    }

    /// What tells this file, as it was when opened, from any other.
    pub fn version(&self) -> Version {
        Version::of(&self.metadata)
    }

    /// Whether it may be read on behalf of a file of `stranger`'s, who must be able to read it too.
    pub fn may_serve(&self, stranger: Option<u32>) -> bool {
        let allows =
            |file: &Metadata, bit: u32| Some(file.uid()) == stranger || file.mode() & bit != 0;
        let can_reach = |path: PathBuf| {
            path.ancestors()
                .skip(1)
                .all(|folder| folder.metadata().is_ok_and(|it| allows(&it, 0o001)))
        };
        stranger.is_none()
            || !geteuid().is_root()
            || allows(&self.metadata, 0o004) && path_of(&self.file).read_link().is_ok_and(can_reach)
    }

    /// Whether it still holds what it held when opened. `cp` overwrites a file in place.
    pub fn is_unchanged(&self) -> bool {
        self.kept() == Kept::All
    }

    pub fn kept(&self) -> Kept {
        self.look(&mut self.contents())
    }

    /// From now on, the descriptor is that of a copy of those `parts`, which hold what is `kept`.
    pub fn replace_by_copy(&self, parts: &[Range<u64>], kept: Kept) -> io::Result<()> {
        let size = if parts.is_empty() { 0 } else { self.metadata.len() };
        let copy = copy::sealed(&self.file, size, parts)?;
        let mut contents = self.contents();
        let kept = kept.min(self.look(&mut contents));
        descriptors::replace(&self.file, &copy)?;
        *contents = Contents::Settled(kept);
        Ok(())
    }

    fn look(&self, contents: &mut Contents) -> Kept {
        let (changed, fingerprint) = match contents {
            Contents::OnDisk { changed, fingerprint } => (changed, fingerprint),
            Contents::Settled(kept) => return *kept,
        };
        let is_same = |now: &Metadata| {
            let is_vouched_for = |earlier: &mut Fingerprint| {
                let later = Fingerprint::of(&self.file, now);
                std::mem::replace(earlier, later).vouches_for(earlier)
            };
            let time = (now.ctime(), now.ctime_nsec());
            Version::of(now) == self.version()
                && (std::mem::replace(changed, time) == time
                    || fingerprint.as_mut().is_some_and(is_vouched_for))
        };
        if self.file.metadata().as_ref().is_ok_and(is_same) {
            return Kept::All;
        }
        *contents = Contents::Settled(Kept::Nothing);
        Kept::Nothing
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl Version {
    fn of(file: &Metadata) -> Self {
        let modified = (file.mtime(), file.mtime_nsec());
        Self { device: file.dev(), inode: file.ino(), size: file.size(), modified }
    }
}

/// Reads a file from a position of its own. That of its descriptor is shared between threads.
pub struct Reader<'a> {
    file: &'a File,
    position: u64,
}

impl<'a> Reader<'a> {
    /// It keeps what it has read. A file is never mapped, since its owner can truncate it.
    pub fn cached(file: &'a File) -> ReadCache<Self> {
        ReadCache::new(Self { file, position: 0 })
    }
}

impl ReadCacheOps for Reader<'_> {
    fn len(&mut self) -> Result<u64, ()> {
        self.file.metadata().map(|metadata| metadata.len()).map_err(drop)
    }

    fn seek(&mut self, position: u64) -> Result<u64, ()> {
        self.position = position;
        Ok(position)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ()> {
        let length = self.file.read_at(buffer, self.position).map_err(drop)?;
        self.position += length as u64;
        Ok(length)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ()> {
        // The buffer's pages are not touched yet.
        budget::spend(buffer.len() as u64).map_err(drop)?;
        self.file.read_exact_at(buffer, self.position).map_err(drop)?;
        self.position += buffer.len() as u64;
        Ok(())
    }
}
