//! Writes a file so that it is whole or absent, and belongs to the user behind `sudo`.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use log::warn;
use nix::unistd::{AccessFlags, access, geteuid};
use tempfile::NamedTempFile;

use crate::error::{Context, Error, Result};

/// As many links as the kernel follows.
const MOST_LINKS: usize = 40;

pub struct OutputFile {
    path: PathBuf,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Only its owner may read it, and the one before it is kept.
    Recording,
    Report,
    /// A device or a FIFO, which is written in place.
    Stream,
}

impl OutputFile {
    /// Makes sure that the file can be written, and leaves no trace of that.
    pub fn check(path: &Path, is_recording: bool) -> io::Result<Self> {
        let path = follow_trusted_links(path)?;
        let kind = match fs::metadata(&path) {
            Ok(file) if file.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(file) if !file.is_file() => Kind::Stream,
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ if path.as_os_str().as_bytes().ends_with(b"/") => {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            _ if is_recording => Kind::Recording,
            _ => Kind::Report,
        };
        let file = Self { path, kind };
        match kind {
            Kind::Stream => access(&file.path, AccessFlags::W_OK)?,
            // A full disk still takes an empty file.
            _ => file.draft()?.as_file().write_all(&[0])?,
        }
        Ok(file)
    }

    /// Gives the size of the file, if it is a regular one.
    pub fn write(
        &self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Option<u64>> {
        if self.kind == Kind::Stream {
            return buffered(File::options().write(true).open(&self.path)?, contents)
                .map(|()| None);
        }
        let draft = self.draft()?;
        buffered(draft.as_file(), contents)?;
        give_to_sudo_user(draft.as_file());
        if self.kind == Kind::Recording {
            let old = self.path.with_added_extension("old");
            if let Err(cause) = fs::rename(&self.path, &old)
                && cause.kind() != io::ErrorKind::NotFound
            {
                warn!("cannot keep the earlier recording as {}: {cause}", old.display());
            }
        }
        Ok(Some(draft.persist(&self.path)?.metadata()?.len()))
    }

    /// A new file beside the final one.
    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
        let mode = if self.kind == Kind::Recording { 0o600 } else { 0o666 };
        let mut builder = tempfile::Builder::new();
        builder.prefix(".rperf-").permissions(Permissions::from_mode(mode));
        // Its own message would name the draft, which means nothing to the user.
        builder.tempfile_in(folder).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => {
                io::Error::other("its folder does not exist or takes no files")
            }
            kind => kind.into(),
        })
    }
}

/// Opens a file that is written bit by bit, at its end. What it holds is left there.
pub fn open_log(path: &Path) -> io::Result<File> {
    let path = follow_trusted_links(path)?;
    let is_new = !path.exists();
    let no_link = if path.is_symlink() { 0 } else { nix::libc::O_NOFOLLOW };
    let file = File::options().append(true).create(true).custom_flags(no_link).open(path)?;
    if is_new {
        give_to_sudo_user(&file);
    }
    Ok(file)
}

pub fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {cause}", path.display()))
        .hint("give `-o` the name of a file in a folder that you can write to")
}

/// Writes to standard output. Whoever has closed it wants no more, which is no error.
pub fn print(contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    print_if_open(contents).map(drop)
}

/// The same, and gives whether it is still open.
pub fn print_if_open(contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<bool> {
    match buffered(io::stdout().lock(), contents) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        printed => printed.map(|()| true).cannot("write to standard output"),
    }
}

/// Whether `path` leads to rperf's standard output, as `/dev/stdout` does.
pub fn is_standard_output(path: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let is_null = identity(path) == identity(Path::new("/dev/null"));
    !is_null && identity(path).is_some() && identity(path) == identity(Path::new("/proc/self/fd/1"))
}

fn buffered(
    out: impl Write,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    contents(&mut out)?;
    out.flush()
}

/// Gives the path that a link of the user's own leads to. Another user's link is refused: it could
/// make root overwrite any file.
fn follow_trusted_links(path: &Path) -> io::Result<PathBuf> {
    let trusted = [Some(0), Some(geteuid().as_raw()), sudo_user().map(|(user, _)| user)];
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Some(link) = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_symlink) else {
            break;
        };
        if !trusted.contains(&Some(link.uid())) {
            return Err(io::Error::other("it is another user's symbolic link"));
        }
        let next = path.parent().unwrap_or(Path::new("")).join(fs::read_link(&path)?);
        // `/dev/fd/63` leads to a pipe, and its text is no path.
        if path.exists() && !next.exists() {
            break;
        }
        path = next;
    }
    Ok(path)
}

fn give_to_sudo_user(file: &File) {
    if let Some((user, group)) = sudo_user() {
        // Some file systems have no owners.
        let _ = fchown(file, Some(user), Some(group));
    }
}

/// The ids of the user and the group that called `sudo`.
fn sudo_user() -> Option<(u32, u32)> {
    let id = |name: &str| std::env::var(name).ok()?.parse().ok();
    id("SUDO_UID").zip(id("SUDO_GID")).filter(|_| geteuid().is_root())
}
