//! The one writer of files. Each is whole or absent, and a failure leaves the earlier one as it was.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::unistd::{AccessFlags, access, close};
use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};
use tempfile::NamedTempFile;

use super::claim::Claim;
use super::pinned_path::{PinnedPath, starts_with};
use super::{append, buffered, temporary};
use crate::os::descriptors::path_of;
use crate::os::file::OpenFile;
use crate::os::users::give_to_caller;

/// The extension of the previous recording.
const OLD: &str = "old";
/// The first bytes of rperf's recordings, and of perf's.
const RECORDINGS: [&[u8]; 2] = [b"\x1f\x8b", b"PERFILE2"];

#[derive(Clone)]
pub struct OutputFile {
    place: PinnedPath,
    kind: FileKind,
    /// Whether the file that is there must first become `.old`.
    keeps_earlier: Arc<AtomicBool>,
    _claim: Option<Arc<Claim>>,
}

#[derive(Clone)]
enum FileKind {
    /// A recording, which only its owner may read.
    Recording,
    Report,
    /// A report that no other file can replace: it is a mount point, or its folder is read-only.
    Fixed(Arc<File>),
    /// A device, a FIFO, an open descriptor or a log, which is appended to.
    Stream(Arc<File>),
}

impl OutputFile {
    /// A recording's file. Checks that it can be written, and leaves no trace of the check.
    pub fn recording(path: &Path) -> io::Result<Self> {
        let (place, found) = PinnedPath::for_file(path)?;
        if let Some(found) = found.filter(|found| place.is_stream(found)) {
            return Self::stream(place, found);
        }
        let old = place.with_added_extension(OLD);
        if place.path().exists() && fs::symlink_metadata(old.path()).is_ok_and(|it| it.is_dir()) {
            return Err(cannot_keep(&old, &io::ErrorKind::IsADirectory.into()));
        }
        Self::new_recording(place)?.tried_out()
    }

    /// A report's file, checked in the same way.
    pub fn report(path: &Path) -> io::Result<Self> {
        let (place, found) = PinnedPath::for_file(path)?;
        let Some(found) = found else { return Self::claimed(place, FileKind::Report)?.tried_out() };
        if place.is_stream(&found) {
            return Self::stream(place, found);
        }
        access(&path_of(&found), AccessFlags::W_OK)?;
        let is_mounted = statx(&found, "", AtFlags::EMPTY_PATH, StatxFlags::empty())
            .is_ok_and(|it| it.stx_attributes.contains(StatxAttributes::MOUNT_ROOT));
        if is_mounted || access(&path_of(&place.folder), AccessFlags::W_OK).is_err() {
            return Self::claimed(place, FileKind::Fixed(Arc::new(found)));
        }
        let keeps_earlier = Arc::new(RECORDINGS.iter().any(|it| starts_with(&found, it)).into());
        Self { keeps_earlier, ..Self::claimed(place, FileKind::Report)? }.tried_out()
    }

    pub(super) fn for_appending(path: &Path) -> io::Result<Self> {
        let (place, found) = PinnedPath::for_file(path)?;
        let mut options = File::options();
        // Another run may be making it too.
        options.append(true).create(true).custom_flags(nix::libc::O_NOFOLLOW);
        let file = found.map_or_else(|| options.open(place.path()).inspect(give_to_caller), Ok)?;
        Self::stream(place, file)
    }

    pub(super) fn new_recording(place: PinnedPath) -> io::Result<Self> {
        Ok(Self {
            keeps_earlier: Arc::new(true.into()),
            ..Self::claimed(place, FileKind::Recording)?
        })
    }

    /// A private file beside this one, which takes the place of any earlier one of that name.
    pub fn beside(&self, extension: &str) -> io::Result<Self> {
        Self::claimed(self.place.with_added_extension(extension), FileKind::Recording)
    }

    fn claimed(place: PinnedPath, kind: FileKind) -> io::Result<Self> {
        let claim = Claim::on_name(&place.folder, &place.name)?;
        Ok(Self { place, kind, keeps_earlier: Arc::default(), _claim: Some(Arc::new(claim)) })
    }

    fn stream(place: PinnedPath, found: File) -> io::Result<Self> {
        access(&path_of(&found), AccessFlags::W_OK)?;
        let kind = FileKind::Stream(Arc::new(found));
        Ok(Self { place, kind, keeps_earlier: Arc::default(), _claim: None })
    }

    pub(super) fn tried_out(self) -> io::Result<Self> {
        // A full disk still takes an empty file.
        self.new_file()?.as_file().write_all(&[0])?;
        Ok(self)
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.kind, FileKind::Recording)
    }

    /// The file that this one would replace, unless that is empty.
    pub fn earlier(&self) -> Option<OpenFile> {
        let is_replaced = matches!(self.kind, FileKind::Recording | FileKind::Report);
        OpenFile::open(&self.place.path()).ok().filter(|it| is_replaced && it.metadata.len() > 0)
    }

    /// Whether writing it would move, change or remove the file at `path`.
    pub fn would_displace(&self, path: &Path) -> bool {
        let identity = |file: fs::Metadata| file.is_file().then(|| (file.dev(), file.ino()));
        let old = self.keeps_earlier.load(Relaxed).then(|| self.place.with_added_extension(OLD));
        let mut own = [&self.place].into_iter().chain(&old).map(|it| fs::metadata(it.path()));
        let other = fs::metadata(path).ok().and_then(identity);
        other.is_some() && own.any(|own| own.ok().and_then(identity) == other)
    }

    /// Gives the size of the file, if it is a regular one.
    pub fn write(
        &self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Option<u64>> {
        let size = self.replace(contents)?.metadata()?.len();
        Ok((!matches!(self.kind, FileKind::Stream(_))).then_some(size))
    }

    /// Gives the new file, open at its end.
    pub(super) fn replace(
        &self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<File> {
        let at_end = |file: &File| File::options().append(true).open(path_of(file));
        let mut bytes = Vec::new();
        match &self.kind {
            FileKind::Stream(stream) if stream.metadata()?.is_file() => {
                contents(&mut bytes)?;
                at_end(stream).and_then(|file| append(&file, &bytes).map(|()| file))
            }
            FileKind::Stream(stream) => {
                at_end(stream).and_then(|file| buffered(&file, contents).map(|()| file))
            }
            FileKind::Fixed(file) => {
                contents(&mut bytes)?;
                // Append first, which proves that there is room.
                let log = at_end(file)?;
                append(&log, &bytes)?;
                File::options().write(true).open(path_of(file))?.write_all_at(&bytes, 0)?;
                log.set_len(bytes.len() as u64).map(|()| log)
            }
            FileKind::Recording | FileKind::Report => {
                let new_file = self.new_file()?;
                buffered(new_file.as_file(), contents)?;
                // NFS reports a full disk only at close.
                close(new_file.as_file().try_clone()?)?;
                self.put_in_place(new_file)
            }
        }
    }

    /// Renames the temporary file into place. If that fails it is kept, since a run cannot be
    /// repeated.
    fn put_in_place(&self, new_file: NamedTempFile) -> io::Result<File> {
        let (cause, new_file) = match self.keep_earlier() {
            Err(cause) => (cause, new_file),
            Ok(()) => match new_file.persist(self.place.path()) {
                Ok(file) => return Ok(file),
                Err(failure) => (failure.error, failure.file),
            },
        };
        let spare = self.place.with_added_extension("new");
        Err(match new_file.persist(spare.path()) {
            Ok(_) => io::Error::other(format!("{cause}; the new one is {}", spare.name.display())),
            Err(_) => cause,
        })
    }

    fn keep_earlier(&self) -> io::Result<()> {
        let old = self.place.with_added_extension(OLD);
        if self.keeps_earlier.load(Relaxed)
            && let Err(cause) = fs::rename(self.place.path(), old.path())
            && cause.kind() != io::ErrorKind::NotFound
        {
            return Err(cannot_keep(&old, &cause));
        }
        self.keeps_earlier.store(false, Relaxed);
        Ok(())
    }

    fn new_file(&self) -> io::Result<NamedTempFile> {
        if self.is_recording() {
            temporary::private(&self.place)
        } else {
            temporary::like_earlier(&self.place)
        }
    }

    pub(super) fn name(&self) -> &OsString {
        &self.place.name
    }
}

fn cannot_keep(old: &PinnedPath, cause: &io::Error) -> io::Error {
    io::Error::other(format!("the earlier recording cannot become {}: {cause}", old.name.display()))
}
