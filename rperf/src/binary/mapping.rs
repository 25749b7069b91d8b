//! One mapping of a process, from an `MMAP2` record or from `/proc`.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::code::is_anonymous;
use crate::base::units::Pid;
use crate::os::proc;

#[derive(Debug)]
pub struct Mapping {
    /// A thread through which the process can be read in `/proc`.
    pub thread: Pid,
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub device: u64,
    pub inode: u64,
    /// The inode's generation, or zero where it is not known.
    pub generation: u64,
    pub is_executable: bool,
    pub path: PathBuf,
}

impl Mapping {
    /// Reads a line of `/proc/PID/maps`. The procfs crate would refuse the whole file for one path that
    /// is not UTF-8.
    pub fn parse(thread: Pid, line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let hex = |text: &str| u64::from_str_radix(text, 16).ok();
        let ((start, end), is_executable) = (field()?.split_once('-')?, field()?.contains('x'));
        let (offset, (major, minor), inode) = (field()?, field()?.split_once(':')?, field()?);
        Some(Self {
            thread,
            start: hex(start)?,
            end: hex(end)?,
            offset: hex(offset)?,
            device: nix::sys::stat::makedev(hex(major)?, hex(minor)?),
            inode: inode.parse().ok()?,
            generation: 0,
            is_executable,
            path: OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into(),
        })
    }

    pub fn anonymous(thread: Pid, Range { start, end }: Range<u64>) -> Self {
        let (offset, device, inode, generation, path) = Default::default();
        Self { thread, start, end, offset, device, inode, generation, is_executable: true, path }
    }

    /// All mappings of a running process, in order.
    pub fn all_of(pid: Pid) -> Vec<Self> {
        let read = |thread: Pid| {
            let maps =
                std::fs::read(format!("/proc/{thread}/maps")).ok().filter(|it| !it.is_empty())?;
            Some(
                maps.split(|&byte| byte == b'\n')
                    .filter_map(|line| Self::parse(thread, line))
                    .collect(),
            )
        };
        // A leader that has exited shows no mappings, but the other threads do.
        read(pid)
            .or_else(|| proc::threads_of(pid).into_iter().skip(1).find_map(read))
            .unwrap_or_default()
    }

    pub fn has_file(&self) -> bool {
        !is_anonymous(self.path.as_os_str().as_bytes())
    }

    /// The path that its file has, or had until it was deleted.
    pub fn file(&self) -> &Path {
        let path = self.path.as_os_str().as_bytes();
        OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).as_ref()
    }

    /// The mapping's link in `map_files`, which lasts as long as the mapping.
    pub fn link(&self) -> PathBuf {
        format!("/proc/{}/map_files/{:x}-{:x}", self.thread, self.start, self.end).into()
    }
}

/// The address ranges at which a running process has the code of `path`, each with its file offset.
pub fn executable_mappings(pid: Pid, path: &str) -> Vec<(Range<u64>, u64)> {
    let own = Mapping::all_of(pid).into_iter();
    let own = own.filter(|it| it.is_executable && it.file().to_string_lossy() == path);
    own.map(|mapping| (mapping.start..mapping.end, mapping.offset)).collect()
}
