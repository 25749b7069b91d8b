//! The target's processes, with the kernel's own count of their resident memory.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rperf_common::trace::memory::Change;

use super::ledger::{Held, Origin};
use crate::base::units::{Pid, Timestamp};
use crate::binary::code::{Address, Code};
use crate::model::profile::Thread;
use crate::os::proc;

#[derive(Default)]
pub struct Process {
    /// The keys of its sampled blocks.
    pub blocks: HashSet<u64>,
    /// How many of the sampled pages it has brought in.
    pub pages: u64,
    pub has_exited: bool,
    /// Whether it ran at the start.
    pub is_old: bool,
    pub name: Option<String>,
    /// As by [`proc::resident`], at first and at last.
    before: [u64; 2],
    last: [u64; 2],
    /// Each growth of its files' pages that still stands, and when it was first seen.
    files: Vec<(u64, Timestamp)>,
}

impl Process {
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

    pub fn growth(&self) -> i64 {
        self.last.iter().sum::<u64>().wrapping_sub(self.before.iter().sum()).cast_signed()
    }

    /// The growth of its files' pages, step by step.
    pub fn mapped_files(&self, pid: Pid) -> Vec<Held> {
        if self.files.is_empty() {
            return Vec::new();
        }
        let running = || proc::name_of(pid).filter(|_| !self.has_exited);
        let thread =
            Thread::new(pid, pid, running().or_else(|| self.name.clone()).unwrap_or_default());
        let frames = [Address::of(Code::MappedFiles)].into_iter().collect();
        let (origin, mut below) = (Rc::new(Origin { thread: thread.into(), frames }), 0);
        let steps = self.files.iter().map(|&(level, since)| Held {
            origin: Rc::clone(&origin),
            since,
            weight: level - std::mem::replace(&mut below, level),
        });
        steps.collect()
    }
}

/// The counts that a change has, unless its process had no memory by then.
pub fn counts_of(change: &Change) -> Option<[u64; 2]> {
    let counts =
        [change.anonymous, change.files].map(|pages| u64::from(pages) * procfs::page_size());
    Some(counts).filter(|counts| *counts != [0, 0])
}

#[derive(Default)]
pub struct Processes {
    pub all: HashMap<Pid, Process>,
    /// The resident bytes at the start.
    pub before: u64,
    /// The growth of the processes that have exited: of those that ran at the start, to nothing, and of all, to their exit.
    pub old_loss: u64,
    pub growth_to_exit: i64,
}

impl Processes {
    pub fn start(&mut self, running: impl Iterator<Item = Pid>) {
        let pids: HashSet<Pid> = running.chain(self.all.keys().copied()).collect();
        let old = pids.into_iter().filter_map(|pid| {
            Some((pid, Process { is_old: true, ..Process::from_counts(proc::resident(pid)?) }))
        });
        *self = Self { all: old.collect(), ..Self::default() };
        self.before = self.all.values().flat_map(|it| it.before).sum();
    }

    pub fn exit(&mut self, pid: Pid) -> Option<&mut Process> {
        let process = self.all.get_mut(&pid).filter(|it| !it.has_exited)?;
        process.has_exited = true;
        self.growth_to_exit += process.growth();
        self.old_loss += if process.is_old { process.before.iter().sum() } else { 0 };
        Some(process)
    }

    /// Reads the counts of those that still run.
    pub fn update(&mut self, now: Timestamp) {
        for (&pid, process) in self.all.iter_mut().filter(|(_, it)| !it.has_exited) {
            if let Some(counts) = proc::resident(pid) {
                process.see(counts, now);
            }
        }
    }

    pub fn running(&self) -> impl Iterator<Item = (Pid, &Process)> {
        self.all.iter().filter(|(_, it)| !it.has_exited).map(|(&pid, it)| (pid, it))
    }

    pub fn forget_exited(&mut self) {
        self.all.retain(|_, process| !process.has_exited || process.pages > 0);
    }
}
