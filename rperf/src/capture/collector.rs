//! Turns the kernel's counts, which refer to ids and raw addresses, into stacks that stand alone.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::Duration;

use rperf_common::counts::{Count, Key};
use rperf_common::record::{SpillRecord, StackHead, Task, TaskRecord, kind};

use super::processes::{Processes, locate};
use super::sideband::split;
use super::stacks::Stacks;
use crate::code::{Address, Code};
use crate::profile::{Sample, Thread};
use crate::target::cgroup;
use crate::units::{Cpu, Pid, Timestamp};

/// One sighting is reported for each run of this many bytes of a file.
const SIGHTING_SPAN: u64 = 4096;

struct Callers {
    /// Innermost first.
    return_addresses: Box<[u64]>,
    truncated: bool,
}

pub struct Collector {
    pub stacks: Stacks,
    /// Samples that referred to an id that never arrived.
    pub undefined: u64,
    tasks: HashMap<u64, Task>,
    callers: HashMap<u64, Callers>,
    spilled: HashMap<(Cpu, Key), Count>,
    /// The user stacks that have arrived since sightings were last reported.
    arrived: Vec<StackHead>,
    sighted: HashSet<Address>,
    sightings: Sender<Address>,
    own_pid: u32,
    cgroup_root: Option<PathBuf>,
    cgroup_paths: HashMap<u64, String>,
}

impl Collector {
    pub fn new(sightings: Sender<Address>) -> Self {
        let (stacks, tasks, callers, spilled, arrived, sighted, cgroup_paths) = Default::default();
        let cgroup_root = cgroup::unified_root();
        Self {
            stacks,
            undefined: 0,
            tasks,
            callers,
            spilled,
            arrived,
            sighted,
            sightings,
            own_pid: std::process::id(),
            cgroup_root,
            cgroup_paths,
        }
    }

    /// Takes in one of the program's records.
    pub fn receive(&mut self, cpu: Cpu, record: &[u8]) {
        match split::<u64>(record).map(|(kind, _)| kind) {
            Some(kind::TASK) => {
                let Some((TaskRecord { id, task, .. }, _)) = split(record) else { return };
                self.learn_cgroup(&task);
                self.tasks.insert(id, task);
            }
            Some(kind::STACK) => {
                let Some((head, rest)) = split::<StackHead>(record) else { return };
                let words = rest.as_chunks().0.iter().take(head.depth.into());
                let return_addresses = words.copied().map(u64::from_ne_bytes).collect();
                self.callers
                    .insert(head.id, Callers { return_addresses, truncated: head.truncated != 0 });
                // Reading rperf's own symbols now would only give it more samples of its own.
                self.arrived.extend((head.pid != 0 && head.pid != self.own_pid).then_some(head));
            }
            Some(kind::SPILL) => {
                let Some((SpillRecord { count, .. }, _)) = split(record) else { return };
                self.spilled
                    .entry((cpu, count.key))
                    .and_modify(|sum| sum.add(&count))
                    .or_insert(count);
            }
            _ => {}
        }
    }

    pub fn processes_with_new_stacks(&self) -> Vec<Pid> {
        self.arrived.iter().map(|head| Pid(head.pid)).collect()
    }

    /// The processes whose user code `counts` have hit.
    pub fn processes_of(&self, counts: &[(Cpu, Count)]) -> Vec<Pid> {
        let keys = counts.iter().map(|(_, count)| &count.key).filter(|key| key.user_leaf != 0);
        keys.filter_map(|key| Some(Pid(self.tasks.get(&key.task)?.pid))).collect()
    }

    /// Adds to a table's counts those that it had no room for.
    pub fn with_spilled(
        &mut self,
        counts: impl Iterator<Item = (Cpu, Count)>,
    ) -> Vec<(Cpu, Count)> {
        counts.chain(self.spilled.drain().map(|((cpu, _), count)| (cpu, count))).collect()
    }

    /// Tells of the files that the new stacks run through.
    pub fn report_sightings(&mut self, processes: &Processes) {
        for head in self.arrived.drain(..) {
            let during = Timestamp(head.time)..=Timestamp(head.time);
            for address in
                user_frames(processes, Pid(head.pid), head.leaf, &self.callers[&head.id], &during)
            {
                let span = Address { offset: address.offset / SIGHTING_SPAN, ..address.clone() };
                if matches!(address.code, Code::File(_)) && self.sighted.insert(span) {
                    // They are only a head start, so it is no harm if nobody listens.
                    let _ = self.sightings.send(address);
                }
            }
        }
    }

    /// Ends the time slice at `end` after the start.
    pub fn close_slice(&mut self, end: Duration, counts: &[(Cpu, Count)], processes: &Processes) {
        let mut samples = Vec::new();
        for (cpu, count) in counts {
            match self.sample(*cpu, count, processes) {
                Some(sample) => samples.push(sample),
                None => self.undefined += count.samples,
            }
        }
        self.stacks.push_slice(end, samples);
    }

    fn sample(&mut self, cpu: Cpu, count: &Count, processes: &Processes) -> Option<Sample> {
        let key = &count.key;
        let task = self.tasks.get(&key.task)?;
        let during = Timestamp(count.first)..=Timestamp(count.last);
        let mut frames = Vec::new();
        if key.kernel_leaf != 0 {
            let callers = self.callers.get(&key.kernel_callers)?;
            let addresses = call_sites(key.kernel_leaf, callers);
            frames.extend(addresses.map(|address| processes.kernel_address(address, &during)));
            frames.extend(callers.truncated.then_some(TRUNCATED));
        }
        if key.user_leaf != 0 || key.kernel_leaf == 0 {
            let callers = self.callers.get(&key.user_callers)?;
            frames.extend(user_frames(processes, Pid(task.pid), key.user_leaf, callers, &during));
        }
        let thread = self.thread(task);
        Some(Sample {
            stack: self.stacks.stack_id(frames),
            thread: self.stacks.thread_id(thread),
            cpu,
            count: count.samples,
            weight: count.weight,
        })
    }

    fn thread(&self, task: &Task) -> Thread {
        let name = task.comm.split(|&byte| byte == 0).next().unwrap_or_default();
        let is_idle = task.idle != 0;
        Thread {
            pid: Pid(task.pid),
            tid: Pid(task.tid),
            // The idle tasks are named after their CPUs, and `perf` shows them as one.
            comm: if is_idle { "swapper".into() } else { String::from_utf8_lossy(name).into() },
            cgroup: self.cgroup_paths.get(&task.cgroup).cloned(),
            is_idle,
        }
    }

    fn learn_cgroup(&mut self, task: &Task) {
        if let Some(root) = &self.cgroup_root
            && !self.cgroup_paths.contains_key(&task.cgroup)
            && let Some(path) = cgroup::path_by_id(root, task.cgroup, Pid(task.tid))
        {
            self.cgroup_paths.insert(task.cgroup, path);
        }
    }
}

const TRUNCATED: Address = Address { code: Code::Truncated, offset: 0 };

fn call_sites(leaf: u64, callers: &Callers) -> impl Iterator<Item = u64> {
    // A return address points after its call, which may be the next function's first byte.
    [leaf].into_iter().chain(callers.return_addresses.iter().map(|address| address.wrapping_sub(1)))
}

fn user_frames(
    processes: &Processes,
    pid: Pid,
    leaf: u64,
    callers: &Callers,
    during: &RangeInclusive<Timestamp>,
) -> Vec<Address> {
    let space = processes.space(pid, during);
    // A word that is no address of code was no return address, and neither is any after it.
    let mut frames: Vec<Address> =
        call_sites(leaf, callers).map_while(|address| locate(space?, address, during)).collect();
    if frames.is_empty() {
        frames.push(Address { code: Code::Unknown, offset: leaf });
    } else if callers.truncated && frames.len() > callers.return_addresses.len() {
        frames.push(TRUNCATED);
    }
    frames
}
