//! Tells other runs of rperf which files of a folder this one writes.
//!
//! A claim is a lock on some bytes of the folder itself, so it leaves no file behind and ends with
//! its process. A folder takes only read locks, which exclude nobody: each run takes its own, and then
//! looks for others.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, flock};
use rperf_common::hash::mix;

use crate::os::descriptors::path_of;

/// Lock offsets below this stand for milliseconds since 1970, and those from it on for names.
const NAMES: i64 = 1 << 61;

/// Two runs that claim a name at the same moment both give way, and try again.
const TRIES: usize = 4;

/// A held lock. It is empty if the folder cannot be read or locked.
pub struct Claim(Option<File>);

impl Claim {
    /// Claims a name. Fails with [`io::ErrorKind::ResourceBusy`] if another run has it.
    pub fn on_name(folder: &File, name: &OsStr) -> io::Result<Self> {
        let hash = name.as_bytes().iter().fold(0, |hash, &byte| mix(hash, byte.into()));
        let byte = NAMES + (hash >> 3).cast_signed();
        for _ in 0..TRIES {
            let claim = Self::on(folder, byte, 1);
            if claim.others_lock(byte).is_none_or(|lock| lock.l_len != 1) {
                return Ok(claim);
            }
            drop(claim);
            std::thread::sleep(Duration::from_micros(fastrand::u64(..2000)));
        }
        Err(io::Error::new(io::ErrorKind::ResourceBusy, "another rperf is writing it"))
    }

    /// Any number of runs may claim the periods that start from now on.
    pub fn on_later_periods(folder: &File) -> Self {
        let now = byte_of(SystemTime::now());
        Self::on(folder, now, NAMES - now)
    }

    /// Whether another run that is still going may have written the period that started then.
    pub fn is_shared_at(&self, started: SystemTime) -> bool {
        self.others_lock(byte_of(started)).is_some_and(|lock| lock.l_start + lock.l_len == NAMES)
    }

    fn on(folder: &File, start: i64, length: i64) -> Self {
        let lock = bytes(F_RDLCK, start, length);
        let is_locked = |folder: &File| fcntl(folder, FcntlArg::F_OFD_SETLK(&lock)).is_ok();
        Self(File::open(path_of(folder)).ok().filter(is_locked))
    }

    fn others_lock(&self, byte: i64) -> Option<flock> {
        let mut lock = bytes(F_WRLCK, byte, 1);
        fcntl(self.0.as_ref()?, FcntlArg::F_OFD_GETLK(&mut lock)).ok()?;
        (i32::from(lock.l_type) != F_UNLCK).then_some(lock)
    }
}

fn bytes(kind: i32, start: i64, length: i64) -> flock {
    flock { l_type: kind as i16, l_whence: 0, l_start: start, l_len: length, l_pid: 0 }
}

fn byte_of(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
