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
    /// The metadata at the time of opening.
    pub metadata: Metadata,
    /// The file's owner, if rperf does not trust them.
    pub untrusted_owner: Option<u32>,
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
    /// The contents were unchanged at the last check, when the inode had this ctime.
    OnDisk { changed: (i64, i64), fingerprint: Option<Fingerprint> },
    /// The descriptor is of a copy, or the file has been overwritten.
    Settled(Kept),
}

impl OpenFile {
    /// Opens a path that another user may control. The file's type is checked first, because merely
    /// opening a FIFO blocks, and opening a device can act on it.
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
        Ok(Self {
            untrusted_owner: users::untrusted_owner_of(&file, &metadata),
            file,
            metadata,
            contents,
        })
    }

    /// Fingerprints a file that will be held for long. Without this, a rename or an unlink counts
    /// as a change.
    pub fn with_fingerprint(self) -> Self {
        if let Contents::OnDisk { fingerprint, .. } = &mut *self.contents() {
            *fingerprint = Some(Fingerprint::of(&self.file, &self.metadata));
        }
        self
    }

    /// Identifies the file as it was when opened.
    pub fn version(&self) -> FileVersion {
        FileVersion::of(&self.metadata)
    }

    /// Whether rperf may read this file because an untrusted file links to it: its
    /// `untrusted_owner` must be able to read it too.
    pub fn may_serve(&self, untrusted_owner: Option<u32>) -> bool {
        let allows = |file: &Metadata, bit: u32| {
            Some(file.uid()) == untrusted_owner || file.mode() & bit != 0
        };
        let can_reach = |path: PathBuf| {
            path.ancestors()
                .skip(1)
                .all(|folder| folder.metadata().is_ok_and(|it| allows(&it, 0o001)))
        };
        untrusted_owner.is_none()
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

    /// Swaps the descriptor for that of an in-memory copy of `parts`. `kept` says what they cover.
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
            FileVersion::of(now) == self.version()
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
pub struct FileVersion {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl FileVersion {
    fn of(file: &Metadata) -> Self {
        let modified = (file.mtime(), file.mtime_nsec());
        Self { device: file.dev(), inode: file.ino(), size: file.size(), modified }
    }
}

/// Reads a file with `pread`, since the descriptor's own position is shared between threads.
pub struct FileReader<'a> {
    file: &'a File,
    position: u64,
}

impl<'a> FileReader<'a> {
    /// A caching reader. Files are never mapped, since their owner can truncate them.
    pub fn cached(file: &'a File) -> ReadCache<Self> {
        ReadCache::new(Self { file, position: 0 })
    }
}

impl ReadCacheOps for FileReader<'_> {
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

#[cfg(test)]
mod tests {
    use nix::sys::stat::Mode;

    use super::*;

    #[test]
    fn a_fifo_or_a_device_is_never_opened() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        nix::unistd::mkfifo(&fifo, Mode::S_IRWXU).unwrap();
        for path in [&fifo, Path::new("/dev/null")] {
            assert_eq!(OpenFile::open(path).unwrap_err().to_string(), "not a regular file");
        }
    }
}
