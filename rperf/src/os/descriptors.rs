//! This process's file descriptors, and the limit on them.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::path::PathBuf;
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The soft and the hard limit that rperf was started with.
static INHERITED_LIMIT: OnceLock<(u64, u64)> = OnceLock::new();

/// Raises the limit on open files as far as it goes, and gives it.
pub fn raise_limit() -> nix::Result<u64> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    INHERITED_LIMIT.get_or_init(|| (soft, hard));
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    Ok(hard)
}

/// Restores the inherited limit in a child, which must behave as it would without rperf.
pub fn restore_limit() -> nix::Result<()> {
    INHERITED_LIMIT
        .get()
        .map_or(Ok(()), |&(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, soft, hard))
}

/// A copy of a descriptor that rperf was started with.
pub fn inherited(number: RawFd) -> io::Result<File> {
    // SAFETY: the call checks the number, and nothing else owns the copy.
    unsafe { Ok(File::from_raw_fd(Errno::result(libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3))?)) }
}

/// Makes `held`'s descriptor refer to `other`, which closes the file that it held.
pub fn replace(held: &File, other: &File) -> io::Result<()> {
    // SAFETY: the descriptor stays open throughout, and keeps its owner.
    Errno::result(unsafe { libc::dup3(other.as_raw_fd(), held.as_raw_fd(), libc::O_CLOEXEC) })?;
    Ok(())
}

/// Marks every descriptor but the three standard streams close-on-exec.
pub fn close_others_on_exec() -> io::Result<()> {
    for entry in std::fs::read_dir("/proc/self/fd")? {
        let number = entry?.file_name().to_str().and_then(|name| name.parse::<RawFd>().ok());
        if let Some(number) = number.filter(|&number| number > libc::STDERR_FILENO) {
            // SAFETY: the call checks the number, and closes nothing now.
            Errno::result(unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) })?;
        }
    }
    Ok(())
}

/// A path that leads to exactly this open file.
pub fn path_of(file: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}
