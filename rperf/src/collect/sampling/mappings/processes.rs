//! The mappings of every followed process, for as long as samples may still refer to them.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use foldhash::HashMap;

use super::files::MappedFiles;
use super::moved;
use super::sideband::SidebandEvent;
use crate::base::units::{Pid, Timestamp};
use crate::binary::address_space::{AddressSpace, Placed, locate, locate_all};
use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};
use crate::binary::history::Found;
use crate::binary::mapping::Mapping;

/// The most ranges of file code, since replaced by anonymous memory, that are remembered for a
/// process.
const MOST_DISPLACED: usize = 16;

/// One program run by one process: from its `fork` or `exec` to its next `exec` or its end.
struct ProcessImage {
    time: Range<Timestamp>,
    /// Shared with the parent until either changes. `None` until it is read from `/proc`.
    space: Option<Rc<AddressSpace>>,
    /// When `space` was read from `/proc`.
    read_at: Timestamp,
    leader_exited: bool,
    /// The code that may yet be copied back to where it was.
    displaced: Vec<(Range<u64>, Placed)>,
}

pub struct Processes {
    /// Oldest first.
    images: HashMap<Pid, Vec<ProcessImage>>,
    /// The BPF functions that were loaded or unloaded during the capture.
    kernel: AddressSpace,
    pub files: MappedFiles,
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
            files: MappedFiles::new(open_files),
            followed,
            blind_until: Timestamp::ALWAYS,
        }
    }

    pub fn apply(&mut self, time: Timestamp, event: SidebandEvent) {
        match event {
            SidebandEvent::BpfFunction { start, end, name, is_new } => {
                // A function that was loaded before the start may be unloaded before
                // `/proc/kallsyms` is read.
                if is_new || matches!(self.kernel.find(start, &(time..=time)), Found::Nothing) {
                    let since = if is_new { time } else { Timestamp::ALWAYS };
                    self.kernel.insert(
                        start..end,
                        since,
                        Placed::new(Code::Bpf(name.into()), start, 0),
                    );
                }
            }
            SidebandEvent::Gap { until } => {
                // Any process may have called `exec` in the gap. Each is read again when a sample
                // hits it.
                for image in self.images.values_mut().filter_map(|images| images.last_mut()) {
                    image.end(time);
                }
                self.blind_until = self.blind_until.max(until);
            }
            SidebandEvent::Thread { .. } => {}
            _ if time <= self.blind_until => {}
            SidebandEvent::Map { pid, mapping } => self.map(pid, &mapping, time, false),
            SidebandEvent::Exec { pid } => {
                self.begin(pid, time, (self.followed)(pid).then(Rc::default));
            }
            SidebandEvent::Fork { parent, child } => {
                // What was read of the parent after the fork may be of a later program.
                let image = current(&mut self.images, parent).filter(|image| image.read_at < time);
                let space = image.and_then(|image| image.space.clone());
                self.begin(child, time, space);
                self.inherit_jit(parent, child, time);
            }
            SidebandEvent::Exit { pid } => {
                if let Some(image) = current(&mut self.images, pid) {
                    image.leader_exited = true;
                }
                self.files.forget_jit(pid);
            }
        }
    }

    /// Reads a process's mappings from `/proc` unless they are known, and says whether it did.
    pub fn discover(&mut self, pid: Pid) -> bool {
        if current(&mut self.images, pid).is_none() {
            let images = self.images.entry(pid).or_default();
            let since = images.last().map_or(Timestamp::ALWAYS, |image| image.time.end);
            images.push(ProcessImage::new(since.max(self.blind_until), None));
        }
        let Some(image) = current(&mut self.images, pid).filter(|image| image.space.is_none())
        else {
            return false;
        };
        let mut space = AddressSpace::default();
        let mappings = Mapping::all_of(pid);
        image.read_at = Timestamp::now();
        image.leader_exited |= mappings.is_empty();
        for (index, mapping) in mappings.iter().enumerate().filter(|(_, it)| it.is_executable) {
            let code = self.files.code(pid, mapping, Timestamp::ALWAYS);
            let neighbours = [index.wrapping_sub(1), index + 1].map(|index| mappings.get(index));
            let neighbours = neighbours.into_iter().flatten();
            let moved = matches!(code, Code::Anonymous(Some(_)))
                .then(|| moved::find_beside(mapping, neighbours, &mut self.files));
            let placed = Placed::new(code, mapping.start, mapping.offset);
            for (addresses, placed) in
                [(mapping.start..mapping.end, placed)].into_iter().chain(moved.flatten())
            {
                space.insert(addresses, Timestamp::ALWAYS, placed);
            }
        }
        image.space = Some(Rc::new(space));
        true
    }

    /// Notes that a sample found anonymous memory there. The kernel reports no `mremap`, so this
    /// may be the first sign of one.
    pub fn see_anonymous(
        &mut self,
        pid: Pid,
        addresses: Range<u64>,
        is_likely_moved: bool,
        time: Timestamp,
    ) {
        let image = current(&mut self.images, pid).filter(|image| image.time.contains(&time));
        let Some(space) = image.and_then(|image| image.space.as_ref()) else { return };
        let is_known = |(_, placed): (_, &Placed)| matches!(placed.code, Code::Anonymous(_));
        if !space.within(addresses.clone()).any(is_known) {
            self.map(pid, &Mapping::anonymous(pid, addresses), time, is_likely_moved);
        }
    }

    pub fn space(&self, pid: Pid, time: Timestamp) -> Option<&Rc<AddressSpace>> {
        self.images.get(&pid)?.iter().rev().find(|image| image.time.contains(&time))?.space.as_ref()
    }

    /// Adds the file and offset of each of a process's `addresses` at `time`.
    pub fn add_user_frames(
        &self,
        pid: Pid,
        time: Timestamp,
        addresses: &[u64],
        chain: &mut CallChain,
    ) {
        let unknown = AddressSpace::default();
        locate_all(self.space(pid, time).map_or(&unknown, |space| space), addresses, time, chain);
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
                if image.leader_exited
                    && image.time.end == Timestamp::NEVER
                    && !std::path::Path::new(&format!("/proc/{pid}")).exists()
                {
                    image.end(Timestamp::now());
                }
                if let Some(space) = image.space.as_mut().filter(|space| space.has_history()) {
                    Rc::make_mut(space).forget_before(time);
                }
            }
            !images.is_empty()
        });
        self.kernel.forget_before(time);
        self.files.close_unused(time);
    }

    /// Adds a mapping. With `is_likely_moved`, the displaced code is kept even if the process has
    /// exited before its bytes could be compared.
    fn map(&mut self, pid: Pid, mapping: &Mapping, time: Timestamp, is_likely_moved: bool) {
        let Some(ProcessImage { space: Some(space), displaced, .. }) =
            current(&mut self.images, pid)
        else {
            return;
        };
        let (space, addresses) = (Rc::make_mut(space), mapping.start..mapping.end);
        let code = self.files.code(pid, mapping, time);
        let is_anonymous = matches!(code, Code::Anonymous(_));
        let files =
            space.within(addresses.clone()).filter(|(_, it)| matches!(it.code, Code::File(_)));
        for (within, placed) in files.filter(|_| is_anonymous) {
            displaced.retain(|(earlier, _)| *earlier != within);
            displaced.push((within, placed.clone()));
        }
        displaced.drain(..displaced.len().saturating_sub(MOST_DISPLACED));
        space.insert(addresses.clone(), time, Placed::new(code, mapping.start, mapping.offset));
        for (earlier, placed) in displaced.iter().filter(|_| is_anonymous) {
            let within = earlier.start.max(addresses.start)..earlier.end.min(addresses.end);
            if !within.is_empty()
                && moved::holds(mapping.thread, &within, placed).unwrap_or(is_likely_moved)
            {
                space.insert(within, time, placed.clone());
            }
        }
    }

    /// Gives a forked child a perf map of its own, since the two can now have different code at one
    /// address.
    fn inherit_jit(&mut self, parent: Pid, child: Pid, time: Timestamp) {
        let Some(inherited) = self.files.jit_of(parent).cloned() else { return };
        let Some(space) = current(&mut self.images, child).and_then(|it| it.space.as_mut()) else {
            return;
        };
        let own = Placed::new(Code::Anonymous(self.files.jit(child, Some(&inherited))), 0, 0);
        let all =
            space.within(0..u64::MAX).filter(|(_, it)| matches!(it.code, Code::Anonymous(Some(_))));
        for addresses in all.map(|(addresses, _)| addresses).collect::<Vec<_>>() {
            Rc::make_mut(space).insert(addresses, time, own.clone());
        }
    }

    fn begin(&mut self, pid: Pid, time: Timestamp, space: Option<Rc<AddressSpace>>) {
        self.files.forget_jit(pid);
        if let Some(old) = current(&mut self.images, pid) {
            old.end(time);
        }
        if space.is_some() || (self.followed)(pid) {
            self.images.entry(pid).or_default().push(ProcessImage::new(time, space));
        }
    }
}

impl ProcessImage {
    fn new(since: Timestamp, space: Option<Rc<AddressSpace>>) -> Self {
        Self {
            time: since..Timestamp::NEVER,
            space,
            read_at: Timestamp::ALWAYS,
            leader_exited: false,
            displaced: Vec::new(),
        }
    }

    fn end(&mut self, time: Timestamp) {
        self.time.end = self.time.end.min(time);
        if self.read_at > time {
            // The mappings that were read belong to the next program.
            self.space = None;
        }
    }
}

fn current(images: &mut HashMap<Pid, Vec<ProcessImage>>, pid: Pid) -> Option<&mut ProcessImage> {
    images.get_mut(&pid)?.last_mut().filter(|image| image.time.end == Timestamp::NEVER)
}

/// Whether a process's mappings are of interest.
pub type Followed = Box<dyn Fn(Pid) -> bool>;
