//! The target's processes, with the kernel's own count of their resident memory.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rperf_common::trace::memory::MemoryChange;

use super::ledger::{LiveSample, Requester};
use crate::base::units::{Pid, Timestamp};
use crate::binary::code::{Address, Code};
use crate::model::profile::Thread;
use crate::os::proc;

#[derive(Default)]
pub struct ResidentProcess {
    /// The keys of its sampled blocks.
    pub blocks: HashSet<u64>,
    /// How many of the sampled pages it has brought in.
    pub pages: u64,
    /// Whether it ran at the start.
    pub is_old: bool,
    pub name: Option<String>,
    /// As by [`proc::resident`], at first and at last.
    before: [u64; 2],
    last: [u64; 2],
    /// Each growth of its files' pages that still stands, and when it was first seen.
    files: Vec<(u64, Timestamp)>,
}

impl ResidentProcess {
    /// One whose counts start there. The child of a fork has its parent's pages, which it has not brought in.
    pub fn from_counts(before: [u64; 2]) -> Self {
        Self { before, last: before, ..Self::default() }
    }

    pub fn see(&mut self, counts: [u64; 2], time: Timestamp) {
        let (growth, mut since) = (counts[1].saturating_sub(self.before[1]), time);
        while let Some((_, earlier)) = self.files.pop_if(|(level, _)| *level >= growth) {
            since = earlier;
        }
        self.files.extend((growth > 0).then_some((growth, since)));
        self.last = counts;
    }

    fn growth(&self) -> i64 {
        self.last.iter().sum::<u64>().wrapping_sub(self.before.iter().sum()).cast_signed()
    }

    /// The growth of its files' pages, step by step.
    fn mapped_files(&self, pid: Pid) -> Vec<LiveSample> {
        if self.files.is_empty() {
            return Vec::new();
        }
        let thread = Thread::new(
            pid,
            pid,
            self.name.clone().or_else(|| proc::name_of(pid)).unwrap_or_default(),
        );
        let frames = [Address::of(Code::MappedFiles)].into_iter().collect();
        let (origin, mut below) = (Rc::new(Requester { thread: thread.into(), frames }), 0);
        let steps = self.files.iter().map(|&(level, since)| LiveSample {
            origin: Rc::clone(&origin),
            since,
            weight: level - std::mem::replace(&mut below, level),
        });
        steps.collect()
    }
}

/// The counts that a change has, unless its process had no memory by then.
pub fn counts_of(change: &MemoryChange) -> Option<[u64; 2]> {
    let counts =
        [change.anonymous, change.files].map(|pages| u64::from(pages) * procfs::page_size());
    Some(counts).filter(|counts| *counts != [0, 0])
}

/// The kernel's side of the resident pages at some moment.
#[derive(Clone, Default)]
pub struct ResidentCounts {
    pub growth: i64,
    pub mapped_files: Vec<LiveSample>,
}

/// Those that have not exited.
#[derive(Default)]
pub struct ResidentProcesses {
    pub all: HashMap<Pid, ResidentProcess>,
    /// The resident bytes at the start, and the part of that whose processes have exited.
    pub before: u64,
    gone: u64,
}

impl ResidentProcesses {
    pub fn start(&mut self, running: impl Iterator<Item = Pid>) {
        let pids: HashSet<Pid> = running.chain(self.all.keys().copied()).collect();
        let old = pids.into_iter().filter_map(|pid| {
            Some((
                pid,
                ResidentProcess {
                    is_old: true,
                    ..ResidentProcess::from_counts(proc::resident(pid)?)
                },
            ))
        });
        *self = Self { all: old.collect(), ..Self::default() };
        self.before = self.all.values().flat_map(|it| it.before).sum();
    }

    pub fn remove(&mut self, pid: Pid) {
        let old = self.all.remove(&pid).filter(|it| it.is_old);
        self.gone += old.iter().flat_map(|it| it.before).sum::<u64>();
    }

    pub fn update(&mut self, now: Timestamp) {
        for (&pid, process) in &mut self.all {
            if let Some(counts) = proc::resident(pid) {
                process.see(counts, now);
            }
        }
    }

    pub fn counts(&self) -> ResidentCounts {
        ResidentCounts {
            growth: self.all.values().map(ResidentProcess::growth).sum::<i64>()
                - self.gone.cast_signed(),
            mapped_files: self.all.iter().flat_map(|(&pid, it)| it.mapped_files(pid)).collect(),
        }
    }
}
