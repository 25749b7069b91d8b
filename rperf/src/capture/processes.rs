//! The mappings of every followed process, for as long as samples may still refer to them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::{Range, RangeInclusive};
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use super::files::Files;
use super::members::Followed;
use super::sideband::{Change, Mapping};
use crate::code::{Address, Code};
use crate::space::{AddressSpace, Placed, locate};
use crate::target::tasks;
use crate::timeline::Found;
use crate::units::{Pid, Timestamp};

/// One program run by one process: from its `fork` or `exec` to its next `exec` or its end.
struct Image {
    time: Range<Timestamp>,
    /// Shared with the parent until either changes. `None` if it has yet to be read from `/proc`.
    space: Option<Rc<AddressSpace>>,
    /// When it was read from there.
    read_at: Timestamp,
    leader_exited: bool,
}

pub struct Processes {
    /// Oldest first.
    images: HashMap<Pid, Vec<Image>>,
    /// The BPF functions that were loaded or unloaded during the capture.
    kernel: AddressSpace,
    files: Files,
    followed: Followed,
    /// The end of the last gap in the records.
    blind_until: Timestamp,
}

impl Processes {
    pub fn new(followed: Followed, open_files: usize) -> Self {
        let (images, kernel) = Default::default();
        Self {
            images,
            kernel,
            files: Files::new(open_files),
            followed,
            blind_until: Timestamp::ALWAYS,
        }
    }

    pub fn apply(&mut self, time: Timestamp, change: Change) {
        match change {
            Change::BpfFunction { start, end, name, is_new } => {
                // One from before the start may have gone before `/proc/kallsyms` has been read.
                if is_new || matches!(self.kernel.find(start, &(time..=time)), Found::Nothing) {
                    let since = if is_new { time } else { Timestamp::ALWAYS };
                    self.kernel.insert(
                        start..end,
                        since,
                        Placed::new(Code::Bpf(name.into()), start, 0),
                    );
                }
            }
            Change::Gap { until } => {
                // Any process may have become another. They are read again as samples hit them.
                for image in self.images.values_mut().filter_map(|images| images.last_mut()) {
                    image.end(time);
                }
                self.blind_until = self.blind_until.max(until);
            }
            Change::Thread(..) => {}
            _ if time <= self.blind_until => {}
            Change::Map { pid, mapping } => {
                if let Some(space) =
                    current(&mut self.images, pid).and_then(|image| image.space.as_mut())
                {
                    place(Rc::make_mut(space), pid, &mapping, time, &mut self.files);
                }
            }
            Change::Exec { pid } => self.begin(pid, time, (self.followed)(pid).then(Rc::default)),
            Change::Fork { parent, child } => {
                // What was read of the parent after the fork may be of a later program.
                let parent = current(&mut self.images, parent).filter(|image| image.read_at < time);
                let space = parent.and_then(|image| image.space.clone());
                self.begin(child, time, space);
            }
            Change::Exit { pid } => {
                if let Some(image) = current(&mut self.images, pid) {
                    image.leader_exited = true;
                }
            }
        }
    }

    /// Reads a process's mappings from `/proc`, unless they are known. Gives whether it did.
    pub fn discover(&mut self, pid: Pid) -> bool {
        if current(&mut self.images, pid).is_none() {
            let images = self.images.entry(pid).or_default();
            let since = images.last().map_or(Timestamp::ALWAYS, |image| image.time.end);
            images.push(Image::new(since.max(self.blind_until), None));
        }
        let Some(image) = current(&mut self.images, pid).filter(|image| image.space.is_none())
        else {
            return false;
        };
        let mut space = AddressSpace::default();
        let mappings = read_mappings(pid);
        image.read_at = Timestamp::now();
        image.leader_exited |= mappings.is_empty();
        for mapping in mappings {
            place(&mut space, pid, &mapping, Timestamp::ALWAYS, &mut self.files);
        }
        image.space = Some(Rc::new(space));
        true
    }

    pub fn space(&self, pid: Pid, time: Timestamp) -> Option<&Rc<AddressSpace>> {
        self.images.get(&pid)?.iter().rev().find(|image| image.time.contains(&time))?.space.as_ref()
    }

    pub fn kernel_address(&self, address: u64, during: &RangeInclusive<Timestamp>) -> Address {
        locate(&self.kernel, address, during)
            .unwrap_or(Address { code: Code::Kernel, offset: address })
    }

    pub fn had_gaps(&self) -> bool {
        self.blind_until != Timestamp::ALWAYS
    }

    /// Drops what no sample taken after `time` can refer to.
    pub fn forget_before(&mut self, time: Timestamp) {
        self.images.retain(|pid, images| {
            images.retain(|image| image.time.end >= time);
            for image in images.iter_mut() {
                if image.leader_exited && !std::path::Path::new(&format!("/proc/{pid}")).exists() {
                    image.end(Timestamp::now());
                }
                if let Some(space) = image.space.as_mut().filter(|space| space.has_history()) {
                    Rc::make_mut(space).forget_before(time);
                }
            }
            !images.is_empty()
        });
        self.kernel.forget_before(time);
        self.files.close_unused();
    }

    fn begin(&mut self, pid: Pid, time: Timestamp, space: Option<Rc<AddressSpace>>) {
        self.files.forget_jit(pid);
        if let Some(old) = current(&mut self.images, pid) {
            old.end(time);
        }
        if space.is_some() || (self.followed)(pid) {
            self.images.entry(pid).or_default().push(Image::new(time, space));
        }
    }
}

impl Image {
    fn new(since: Timestamp, space: Option<Rc<AddressSpace>>) -> Self {
        Self {
            time: since..Timestamp::NEVER,
            space,
            read_at: Timestamp::ALWAYS,
            leader_exited: false,
        }
    }

    fn end(&mut self, time: Timestamp) {
        self.time.end = self.time.end.min(time);
        if self.read_at > time {
            // What was read is of whatever came next.
            self.space = None;
        }
    }
}

fn current(images: &mut HashMap<Pid, Vec<Image>>, pid: Pid) -> Option<&mut Image> {
    images.get_mut(&pid)?.last_mut().filter(|image| image.time.end == Timestamp::NEVER)
}

fn place(
    space: &mut AddressSpace,
    pid: Pid,
    mapping: &Mapping,
    time: Timestamp,
    files: &mut Files,
) {
    let placed = Placed::new(files.code(pid, mapping, time), mapping.start, mapping.offset);
    space.insert(mapping.start..mapping.end, time, placed);
}

/// Where a running process has the code of that file, each with the offset of its first byte.
pub fn executable_mappings(pid: Pid, path: &str) -> Vec<(Range<u64>, u64)> {
    let own = read_mappings(pid)
        .into_iter()
        .filter(|mapping| mapping.path.to_string_lossy().trim_end_matches(" (deleted)") == path);
    own.map(|mapping| (mapping.start..mapping.end, mapping.offset)).collect()
}

fn read_mappings(pid: Pid) -> Vec<Mapping> {
    let read = |thread: Pid| {
        let maps =
            std::fs::read(format!("/proc/{thread}/maps")).ok().filter(|maps| !maps.is_empty())?;
        Some(
            maps.split(|&byte| byte == b'\n')
                .filter_map(|line| parse_mapping(thread, line))
                .collect(),
        )
    };
    // A leader that has exited shows no mappings, but the other threads do.
    read(pid)
        .or_else(|| tasks::threads_of(pid).into_iter().skip(1).find_map(read))
        .unwrap_or_default()
}

/// Reads a line of `/proc/PID/maps`, if it is executable. The procfs crate would refuse the whole
/// file for one path that is not UTF-8.
pub fn parse_mapping(thread: Pid, line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let hex = |text: &str| u64::from_str_radix(text, 16).ok();
    let (start, end) = field()?.split_once('-')?;
    field().filter(|permissions| permissions.contains('x'))?;
    let (offset, (major, minor), inode) = (field()?, field()?.split_once(':')?, field()?);
    Some(Mapping {
        thread,
        start: hex(start)?,
        end: hex(end)?,
        offset: hex(offset)?,
        device: nix::sys::stat::makedev(hex(major)?, hex(minor)?),
        inode: inode.parse().ok()?,
        generation: 0,
        path: OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into(),
    })
}
