//! Leaves `kernel.perf_event_max_sample_rate` as it was found.
//!
//! The kernel times a PMU's interrupts, with the program or the copy of the stack that they run. Once
//! they average more than `perf_cpu_time_max_percent` of the shortest period, 2.5 µs by default,
//! `perf_sample_event_took` lowers the limit for the whole machine and never raises it. No walk of
//! a stack is that quick, so a child process puts the limit back, even after `kill -9`.

use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::time::Duration;

use log::warn;
use nix::sys::signal::SigSet;
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getpid, getppid, setsid};

use crate::base::error::{Context, Result};
use crate::os::fork::{exit_child, fork};

const LIMIT: &str = "/proc/sys/kernel/perf_event_max_sample_rate";

/// Holds the limit from before the first of any overlapping runs. Each run has a shared lock on it.
const FOUND: &str = "/run/rperf-max-sample-rate";

pub fn read() -> Result<u64> {
    let text = fs::read_to_string(LIMIT).cannot(format_args!("read {LIMIT}"))?;
    text.trim().parse().cannot(format_args!("read {LIMIT}"))
}

/// Restores the limit when dropped, which must be after the last sample.
pub struct RateLimitGuard {
    child: Pid,
    /// The child restores the limit when it reads a byte from this pipe, or the pipe closes.
    done: PipeWriter,
    found: u64,
}

impl RateLimitGuard {
    /// rperf must still have only one thread.
    pub fn start() -> Result<Self> {
        let (parent, now) = (getpid(), read()?);
        let (shared, found) = join_other_runs(now).unzip();
        let found = found.unwrap_or(now);
        let (mut wait, done) = io::pipe().cannot("make a pipe")?;
        if let Some(child) = fork().cannot("start a process")? {
            return Ok(Self { child, done, found });
        }
        drop(done);
        // Signals to rperf's terminal or process group must not kill this process.
        let _ = (setsid(), SigSet::all().thread_block());
        // A killed process closes its pipes, then its events, and only then reparents its children.
        let was_killed = wait.read_exact(&mut [0]).is_err();
        while was_killed && getppid() == parent {
            std::thread::sleep(Duration::from_millis(1));
        }
        if read().is_ok_and(|now| now < found) {
            let _ = fs::write(LIMIT, found.to_string());
        }
        if shared.as_ref().is_some_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(FOUND);
        }
        exit_child(0)
    }
}

impl Drop for RateLimitGuard {
    fn drop(&mut self) {
        let _ = (self.done.write_all(&[0]), waitpid(self.child, None));
        let may_set = File::options().write(true).open(LIMIT).is_ok();
        if let Some(now) = read().ok().filter(|&now| now < self.found && !may_set) {
            warn!(
                "the kernel has lowered its limit on samples to {now} Hz, and this user may not \
                 put it back; `sudo sysctl kernel.perf_event_max_sample_rate={}` does",
                self.found
            );
        }
    }
}

/// Gives the locked file, and the limit that it holds. The first run writes `now` there.
fn join_other_runs(now: u64) -> Option<(File, u64)> {
    loop {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).mode(0o600).open(FOUND).ok()?;
        if file.try_lock().is_ok() {
            file.write_all_at(&now.to_ne_bytes(), 0).ok()?;
        }
        file.lock_shared().ok()?;
        // With no links, the last of the other runs has just removed the file: try again.
        if file.metadata().ok()?.nlink() > 0 {
            let mut found = [0; 8];
            file.read_exact_at(&mut found, 0).ok()?;
            return Some((file, u64::from_ne_bytes(found)));
        }
    }
}
