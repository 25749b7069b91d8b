//! Writes a file so that it is whole or absent.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use log::warn;
use nix::unistd::{AccessFlags, access};
use tempfile::NamedTempFile;

use super::buffered;
use super::place::Place;
use crate::file::path_of;
use crate::users::{give_to_caller, is_trusted};

#[derive(Clone)]
pub struct OutputFile {
    place: Place,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    /// Only its owner may read it. The one from an earlier run is kept.
    Recording {
        is_of_this_run: Arc<AtomicBool>,
    },
    Report,
    /// A device, a FIFO or an open descriptor, which is written in place.
    Stream(Arc<File>),
}

impl OutputFile {
    /// Makes sure that the file can be written, and leaves no trace of that.
    pub fn check(path: &Path, is_recording: bool) -> io::Result<Self> {
        let (place, found) = find(path)?;
        let file = match found {
            Some(found) if !found.metadata()?.is_file() || place.is_descriptor() => {
                access(&path_of(&found), AccessFlags::W_OK)?;
                return Ok(Self { place, kind: Kind::Stream(Arc::new(found)) });
            }
            _ if is_recording => Self::recording(place),
            _ => Self { place, kind: Kind::Report },
        };
        file.try_out().map(|()| file)
    }

    pub(super) fn recording(place: Place) -> Self {
        Self { place, kind: Kind::Recording { is_of_this_run: Arc::default() } }
    }

    pub(super) fn try_out(&self) -> io::Result<()> {
        // A full disk still takes an empty file.
        self.draft()?.as_file().write_all(&[0])
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.kind, Kind::Recording { .. })
    }

    /// Gives the size of the file, if it is a regular one.
    pub fn write(
        &self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Option<u64>> {
        if let Kind::Stream(stream) = &self.kind {
            return buffered(File::options().append(true).open(path_of(stream))?, contents)
                .map(|()| None);
        }
        Ok(Some(self.replace(contents)?.metadata()?.len()))
    }

    /// Gives the new file, open at its end.
    pub(super) fn replace(
        &self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<File> {
        let (draft, path) = (self.draft()?, self.place.path());
        buffered(draft.as_file(), contents)?;
        give_to_caller(draft.as_file());
        if let Kind::Recording { is_of_this_run } = &self.kind
            && !is_of_this_run.swap(true, Relaxed)
            && let Err(cause) = fs::rename(&path, path.with_added_extension("old"))
            && cause.kind() != io::ErrorKind::NotFound
        {
            let name = self.place.name.display();
            warn!("cannot keep the earlier recording as {name}.old: {cause}");
        }
        Ok(draft.persist(path)?)
    }

    /// A new file beside the final one.
    fn draft(&self) -> io::Result<NamedTempFile> {
        let mode = if self.is_recording() { 0o600 } else { 0o666 };
        let mut builder = tempfile::Builder::new();
        builder.prefix(".rperf-").permissions(Permissions::from_mode(mode));
        // Its own message would name the draft, which means nothing to the user.
        let draft = builder.tempfile_in(path_of(&self.place.folder));
        draft.map_err(|cause| without_folder(cause.kind().into()))
    }
}

/// Opens a file that is written bit by bit, at its end. What it holds is left there.
pub fn open_log(path: &Path) -> io::Result<File> {
    match find(path)? {
        (_, Some(found)) => File::options().append(true).open(path_of(&found)),
        (place, None) => {
            File::options().append(true).create_new(true).open(place.path()).inspect(give_to_caller)
        }
    }
}

fn find(path: &Path) -> io::Result<(Place, Option<File>)> {
    let (place, found) = Place::find(path).map_err(without_folder)?;
    let is_folders_name = path.as_os_str().as_bytes().ends_with(b"/");
    match found.as_ref().map(File::metadata).transpose()? {
        Some(file) if file.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        // Its owner would get what is written.
        Some(file) if file.file_type().is_fifo() && !is_trusted(file.uid()) => {
            Err(io::Error::other("it is another user's FIFO"))
        }
        Some(_) if is_folders_name => Err(io::ErrorKind::NotADirectory.into()),
        None if is_folders_name => Err(io::ErrorKind::IsADirectory.into()),
        _ => Ok((place, found)),
    }
}

fn without_folder(cause: io::Error) -> io::Error {
    match cause.kind() {
        io::ErrorKind::NotFound => io::Error::other("its folder does not exist or takes no files"),
        _ => cause,
    }
}
