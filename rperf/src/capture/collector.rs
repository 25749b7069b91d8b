//! Turns the kernel's counts, which refer to ids and raw addresses, into stacks that stand alone.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::mpsc::Sender;
use std::time::Duration;

use rperf_common::counts::{Count, Key};
use rperf_common::record::{HandoverRecord, SpillRecord, StackHead, Task, TaskRecord, kind};
use rperf_common::unwind::{Ending, directory};

use super::processes::{Processes, locate};
use super::sideband::split;
use super::sightings::Sightings;
use super::stacks::Stacks;
use super::unwinder::Unfinished;
use crate::code::{Address, Code};
use crate::profile::{EventId, Sample, Thread, ThreadId};
use crate::target::cgroup;
use crate::units::{Cpu, Pid, Timestamp};
use crate::unwind::{Pages, StackCopy, marker};

/// Samples whose addresses have been turned into places in files.
pub struct Located {
    /// The leaf first.
    pub frames: Vec<Address>,
    /// That of the first.
    pub time: Timestamp,
    pid: Pid,
    thread: ThreadId,
    cpu: Cpu,
    count: u64,
    weight: u64,
}

struct Callers {
    /// Innermost first.
    addresses: Box<[u64]>,
    ending: Ending,
}

pub struct Collector {
    pub stacks: Stacks,
    /// Samples that referred to an id that never arrived.
    pub undefined: u64,
    tasks: HashMap<u64, Task>,
    /// By [`Task::program`].
    command_lines: HashMap<u64, String>,
    callers: HashMap<u64, Callers>,
    spilled: HashMap<(Cpu, Key), Count>,
    /// The user stacks that have arrived since sightings were last reported.
    arrived: Vec<StackHead>,
    pages: HashMap<Cpu, Pages>,
    handed_over: Vec<(Cpu, HandoverRecord, StackCopy)>,
    sightings: Sightings,
    cgroup_root: Option<PathBuf>,
    cgroup_paths: HashMap<u64, String>,
}

impl Collector {
    pub fn new(sightings: Sender<Address>) -> Self {
        let (stacks, tasks, callers, spilled, arrived, pages, handed_over, cgroup_paths) =
            Default::default();
        let cgroup_root = cgroup::unified_root();
        Self {
            stacks,
            undefined: 0,
            tasks,
            command_lines: HashMap::new(),
            callers,
            spilled,
            arrived,
            pages,
            handed_over,
            sightings: Sightings::new(sightings),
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
                let addresses = words.copied().map(u64::from_ne_bytes).collect();
                let ending = Ending::ALL[usize::from(head.ending)];
                self.callers.insert(head.id, Callers { addresses, ending });
                self.arrived.extend((head.pid != 0).then_some(head));
            }
            Some(kind::ARGUMENTS) => {
                let Some(([_, program, length], words)) = split::<[u64; 3]>(record) else { return };
                let words = String::from_utf8_lossy(words.get(..length as usize).unwrap_or(words));
                self.command_lines.insert(program, words.trim_end_matches('\0').replace('\0', " "));
            }
            Some(kind::PAGE) => {
                let Some((page, _)) = split(record) else { return };
                self.pages.entry(cpu).or_default().add(&page);
            }
            Some(kind::HANDOVER) => {
                let Some((record, _)) = split::<HandoverRecord>(record) else { return };
                let copy = self.pages.entry(cpu).or_default().copy_for(&record);
                self.handed_over.push((cpu, record, copy));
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
        let tasks = self.handed_over.iter().map(|(_, record, _)| record.count.key.task);
        let pids = tasks.filter_map(|task| Some(self.tasks.get(&task)?.pid));
        self.arrived.iter().map(|head| head.pid).chain(pids).map(Pid).collect()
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
        for head in self.arrived.drain(..).filter(|head| is_other(Pid(head.pid))) {
            let (pid, time) = (Pid(head.pid), Timestamp(head.time));
            for address in user_frames(processes, pid, time, head.leaf, &self.callers[&head.id]) {
                self.sightings.report(&address);
            }
        }
    }

    /// Gives the samples that the kernel side has handed over.
    pub fn take_unfinished(&mut self, processes: &Processes) -> Vec<Unfinished> {
        let handed_over = std::mem::take(&mut self.handed_over);
        let unfinished = handed_over.into_iter().filter_map(|(cpu, record, stack)| {
            let (sample, _) = self.place(cpu, &record.count, processes)?;
            let space = processes.space(sample.pid, sample.time).cloned().unwrap_or_default();
            Some(Unfinished { sample, frame: record.frame, file: record.file, stack, space })
        });
        unfinished.collect()
    }

    /// Takes one of those back, with all its frames.
    pub fn add_finished(&mut self, sample: Located, ending: Ending, started: Timestamp) {
        for address in sample.frames.iter().filter(|_| is_other(sample.pid)) {
            self.sightings.report(address);
        }
        let time = sample.time.since(started);
        let sample = self.complete(sample, ending);
        self.stacks.add(time, sample);
    }

    /// Drops the pages of stack that no sample taken after `time` can refer to.
    pub fn forget_before(&mut self, time: Timestamp) {
        self.pages.retain(|_, pages| directory::tick(pages.time) >= directory::tick(time.0));
    }

    /// Ends the time slice at `end` after the start.
    pub fn close_slice(&mut self, end: Duration, counts: &[(Cpu, Count)], processes: &Processes) {
        let samples = counts.iter().filter_map(|(cpu, count)| {
            let (sample, ending) = self.place(*cpu, count, processes)?;
            Some(self.complete(sample, ending))
        });
        let samples = samples.collect();
        self.stacks.push_slice(end, samples);
    }

    /// Gives the ending of its user stack too.
    fn place(
        &mut self,
        cpu: Cpu,
        count: &Count,
        processes: &Processes,
    ) -> Option<(Located, Ending)> {
        let found = self.frames(count, processes);
        let Some(((frames, ending), task)) = found.zip(self.tasks.get(&count.key.task)) else {
            self.undefined += count.samples;
            return None;
        };
        let (pid, time) = (Pid(task.pid), Timestamp(count.first));
        let thread = self.stacks.thread_id(self.thread(task));
        let (count, weight) = (count.samples, count.weight);
        Some((Located { frames, time, pid, thread, cpu, count, weight }, ending))
    }

    fn frames(&self, count: &Count, processes: &Processes) -> Option<(Vec<Address>, Ending)> {
        let (key, first) = (&count.key, Timestamp(count.first));
        let mut frames = Vec::new();
        if key.kernel_leaf != 0 {
            let callers = self.callers.get(&key.kernel_callers)?;
            // A return address points after its call, which may be the next function's first byte.
            let calls = callers.addresses.iter().map(|address| address.wrapping_sub(1));
            let during = first..=Timestamp(count.last);
            let addresses = [key.kernel_leaf].into_iter().chain(calls);
            frames.extend(addresses.map(|address| processes.kernel_address(address, &during)));
            frames.extend(marker(callers.ending));
        }
        if key.user_leaf == 0 && key.kernel_leaf != 0 {
            return Some((frames, Ending::Whole));
        }
        let callers = self.callers.get(&key.user_callers)?;
        let pid = Pid(self.tasks.get(&key.task)?.pid);
        frames.extend(user_frames(processes, pid, first, key.user_leaf, callers));
        Some((frames, callers.ending))
    }

    fn complete(&mut self, sample: Located, ending: Ending) -> Sample {
        let Located { mut frames, thread, cpu, count, weight, .. } = sample;
        frames.extend(marker(ending));
        let stack = self.stacks.stack_id(frames);
        Sample { event: EventId(0), stack, thread, cpu: Some(cpu), count, weight }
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
            cmdline: self.command_lines.get(&task.program()).cloned(),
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

/// Reading rperf's own symbols during the capture would only give it more samples of its own.
fn is_other(pid: Pid) -> bool {
    static OWN: LazyLock<Pid> = LazyLock::new(|| Pid(std::process::id()));
    pid != *OWN
}

/// The id of a user stack tells its files, so the time of any of its samples serves for all.
fn user_frames(
    processes: &Processes,
    pid: Pid,
    time: Timestamp,
    leaf: u64,
    callers: &Callers,
) -> impl Iterator<Item = Address> {
    let space = processes.space(pid, time);
    [leaf].into_iter().chain(callers.addresses.iter().copied()).map(move |address| {
        let found = space.and_then(|space| locate(space, address, &(time..=time)));
        found.unwrap_or(Address { code: Code::Unknown, offset: address })
    })
}
