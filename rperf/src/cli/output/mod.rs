//! Where results go: standard output, and files that belong to the user behind `sudo`.

mod checkpoints;
mod claim;
mod file;
pub mod health;
mod log;
pub mod periods;
mod pinned_path;
pub mod push;
mod rotation;
mod temporary;

use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub use self::checkpoints::Checkpoints;
pub use self::file::OutputFile;
pub use self::log::Log;
pub use self::rotation::{Keep, Rotation};
use crate::base::error::{Context, Error, Result};

/// The extension of a profile whose command failed at once.
pub const FAILED: &str = "failed";

pub fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {cause}", path.display())).hint(match cause.kind() {
        io::ErrorKind::InvalidData => {
            "see that the target ran, and that the filters leave something"
        }
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "make room there, or give `-o` a file on another disk; what was written earlier is kept"
        }
        io::ErrorKind::ResourceBusy => "give `-o` another name, or wait for that run to end",
        io::ErrorKind::ExecutableFileBusy => "give `-o` another name",
        io::ErrorKind::BrokenPipe => "see why its reader ended, or give `-o` a file",
        _ => "give `-o` the name of a file in a folder that you can write to",
    })
}

/// Writes to standard output. A closed pipe is not an error.
pub fn print(contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    print_if_open(contents).map(drop)
}

/// Writes to standard output, and says whether it is still open.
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

/// Adds all of `bytes` to a file that is open at its end, or none of them.
fn append(mut file: &fs::File, bytes: &[u8]) -> io::Result<()> {
    let before = file.metadata()?.len();
    // A pipe or a device cannot be cut, and need not be.
    file.write_all(bytes).inspect_err(|_| drop(file.set_len(before)))
}

pub fn buffered(
    out: impl Write,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    contents(&mut out)?;
    out.flush()
}
