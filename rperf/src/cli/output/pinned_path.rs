//! Walks a path without following another user's link, which could make root overwrite any file.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::libc::{O_DIRECTORY, O_NOFOLLOW, O_PATH};
use object::elf::ELFMAG;
use rustix::fs::{PROC_SUPER_MAGIC, fstatfs, readlinkat};

use crate::os::descriptors::path_of;
use crate::os::file::OpenFile;
use crate::os::users::is_trusted;

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// A name in a folder that is held open, so that no link can be slipped into its path later.
#[derive(Clone)]
pub struct PinnedPath {
    pub folder: Arc<File>,
    pub name: OsString,
}

impl PinnedPath {
    /// Resolves `path`. Also gives what is there now, not yet open for writing.
    fn find(path: &Path) -> io::Result<(Self, Option<File>)> {
        let steps = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<OsString>>();
        let (mut folder, mut left, mut links) = (hold(Path::new("."), 0)?, steps(path), 0);
        while let Some(name) = left.pop() {
            let entry = path_of(&folder).join(&name);
            let place = |folder: File| Self { folder: Arc::new(folder), name: name.clone() };
            let mut found = match hold(&entry, O_NOFOLLOW) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound && left.is_empty() => {
                    return Ok((place(folder), None));
                }
                found => found?,
            };
            let metadata = found.metadata()?;
            if metadata.is_symlink() {
                // The text of a `/proc` link need not be a path, as for a pipe.
                let is_kernels = fstatfs(&found)?.f_type == PROC_SUPER_MAGIC;
                if is_kernels {
                    found = hold(&entry, 0)?;
                } else if !is_trusted(metadata.uid()) {
                    let cause = format!("{} is another user's symbolic link", name.display());
                    return Err(io::Error::other(cause));
                } else if links == MOST_LINKS {
                    return Err(io::Error::from_raw_os_error(nix::libc::ELOOP));
                } else {
                    let text = readlinkat(&found, "", Vec::new())?.into_bytes();
                    left.extend(steps(OsStr::from_bytes(&text).as_ref()));
                    links += 1;
                    continue;
                }
            }
            if left.is_empty() {
                return Ok((place(folder), Some(found)));
            }
            folder = found;
        }
        Err(io::ErrorKind::InvalidFilename.into())
    }

    /// Resolves the path of a file that is to be written.
    pub fn for_file(path: &Path) -> io::Result<(Self, Option<File>)> {
        let (place, found) = Self::find(path).map_err(without_folder)?;
        let is_folders_name = path.as_os_str().as_bytes().ends_with(b"/");
        match found.as_ref().map(File::metadata).transpose()? {
            Some(file) if file.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            // Its owner would get what is written.
            Some(file) if file.file_type().is_fifo() && !is_trusted(file.uid()) => {
                Err(io::Error::other("it is another user's FIFO"))
            }
            // Nobody means to write a result over a program, least of all over the one that is measured.
            Some(file) if found.as_ref().is_some_and(|it| is_program(it, &file)) => {
                Err(io::Error::new(io::ErrorKind::ExecutableFileBusy, "it is a program"))
            }
            Some(_) if is_folders_name => Err(io::ErrorKind::NotADirectory.into()),
            None if is_folders_name => Err(io::ErrorKind::IsADirectory.into()),
            _ => Ok((place, found)),
        }
    }

    /// Opens a folder, creating it if needed, and says whether it is new.
    pub fn folder(path: &Path) -> io::Result<(File, bool)> {
        let (place, found) = Self::find(path)?;
        if found.is_none() {
            fs::create_dir(place.path())?;
        }
        let folder =
            found.as_ref().map_or_else(|| (place.path(), O_NOFOLLOW), |it| (path_of(it), 0));
        let opened = File::options().read(true).custom_flags(O_DIRECTORY | folder.1).open(folder.0);
        Ok((opened?, found.is_none()))
    }

    /// Whether what was `found` here is no regular file, or is one of the kernel's links, such as `/dev/fd/3`.
    pub fn is_stream(&self, found: &File) -> bool {
        !found.metadata().is_ok_and(|it| it.is_file())
            || fstatfs(&self.folder).is_ok_and(|it| it.f_type == PROC_SUPER_MAGIC)
    }

    pub fn with_added_extension(&self, extension: &str) -> Self {
        let name = Path::new(&self.name).with_added_extension(extension).into();
        Self { folder: Arc::clone(&self.folder), name }
    }

    pub fn path(&self) -> PathBuf {
        path_of(&self.folder).join(&self.name)
    }
}

fn hold(path: &Path, flags: i32) -> io::Result<File> {
    File::options().read(true).custom_flags(O_PATH | flags).open(path)
}

fn is_program(found: &File, metadata: &fs::Metadata) -> bool {
    starts_with(found, &ELFMAG) || metadata.mode() & 0o111 != 0 && starts_with(found, b"#!")
}

/// Whether what was `found` is a regular file that starts with `magic`.
pub fn starts_with(found: &File, magic: &[u8]) -> bool {
    let mut start = vec![0; magic.len()];
    let read = OpenFile::open(&path_of(found)).and_then(|it| it.file.read_exact_at(&mut start, 0));
    read.is_ok() && start == magic
}

pub fn without_folder(cause: io::Error) -> io::Error {
    match cause.kind() {
        io::ErrorKind::NotFound => {
            io::Error::other("its folder does not exist, or no file can be made in it")
        }
        _ => cause,
    }
}
