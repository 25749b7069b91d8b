//! What can be told of a pipe on standard input without reading from it.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::unistd::{Pid, getpgid, getpgrp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PipeState {
    HasData,
    /// Its writers have gone, and have left nothing.
    Closed,
    Silent,
}

pub struct StdinPipe(Metadata);

impl StdinPipe {
    /// `None` if standard input is anything else.
    pub fn find() -> Option<Self> {
        let file = super::descriptors::inherited(libc::STDIN_FILENO).ok()?;
        file.metadata().ok().filter(|it| it.file_type().is_fifo()).map(Self)
    }

    /// Whether it is another process's standard output, as in a shell's pipeline. `sshd` and the
    /// runners of tests hold their end under another number.
    pub fn is_of_a_pipeline(&self) -> bool {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut pids = entries.filter_map(|it| it.file_name().to_str()?.parse().ok());
        pids.any(|pid: i32| match fs::metadata(format!("/proc/{pid}/fd/1")) {
            Ok(output) => (output.dev(), output.ino()) == (self.0.dev(), self.0.ino()),
            // A writer under `sudo` hides its descriptors, but is in the pipeline's process group.
            Err(cause) => {
                cause.kind() == io::ErrorKind::PermissionDenied
                    && getpgid(Some(Pid::from_raw(pid))) == Ok(getpgrp())
            }
        })
    }
}

/// Waits for as long as the pipe is silent, or at most for `patience`.
pub fn wait(patience: Option<Duration>) -> PipeState {
    let mut wanted = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
    let timeout = patience.and_then(|it| i32::try_from(it.as_millis()).ok()).unwrap_or(-1);
    // SAFETY: the pointer is to one entry, as the call is told.
    while Errno::result(unsafe { libc::poll(&raw mut wanted, 1, timeout) }) == Err(Errno::EINTR) {}
    match wanted.revents {
        0 => PipeState::Silent,
        events if events & libc::POLLIN != 0 => PipeState::HasData,
        _ => PipeState::Closed,
    }
}
