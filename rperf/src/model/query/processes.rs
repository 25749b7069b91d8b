//! The tree of a profile's processes, and the chain of them that the run waited for.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;

use super::summary::Summary;
use crate::base::units::Pid;
use crate::model::profile::task::Task;
use crate::model::profile::{Profile, Sample, Slice, Thread};

pub struct ProcessNode<'a> {
    pub pid: Pid,
    /// The first of its threads, or else any.
    pub task: &'a Task,
    /// The part of its life that the profile covers.
    pub life: Range<Duration>,
    pub has_ended: bool,
    pub threads: Vec<&'a Task>,
    pub cmdline: Option<&'a str>,
    /// The weight of its samples that are no waits, and that of all its descendants' too.
    pub own: u64,
    pub total: u64,
    /// The same of its first thread alone.
    leaders: u64,
    pub parent: Option<usize>,
    /// In the order of their starts.
    pub children: Vec<usize>,
    /// If it is on the chain, how long the run waited for it and for none of its children.
    pub waited_for: Option<Duration>,
}

impl ProcessNode<'_> {
    pub fn wall(&self) -> Duration {
        self.life.end.saturating_sub(self.life.start)
    }

    /// The programs that it has run in turn, the last under its last name.
    pub fn names(&self) -> Vec<&str> {
        let names = &self.task.names;
        let mut programs: Vec<&str> = Vec::new();
        // What it has from its parent until its first `exec` is no name of its own.
        let is_inherited = self.task.start.is_some() && names.iter().any(|it| it.is_from_exec);
        for name in names.iter().skip_while(|it| is_inherited && !it.is_from_exec) {
            programs.truncate(programs.len().saturating_sub((!name.is_from_exec).into()));
            programs.push(&name.name);
        }
        programs
    }
}

/// A process's pid, and its place in the tree if it has one.
pub type ProcessKey = (Pid, Option<usize>);

pub struct ProcessTree<'a> {
    /// In the order of their starts, so each parent comes before its children.
    pub processes: Vec<ProcessNode<'a>>,
    /// Those that have had each pid.
    by_pid: HashMap<Pid, Vec<usize>>,
}

impl<'a> ProcessTree<'a> {
    pub fn of(summary: &Summary<'a>) -> Self {
        let profile = summary.profile;
        let time = summary.time();
        let mut tree = Self { processes: Vec::new(), by_pid: HashMap::default() };
        let tasks = profile.tasks.iter().filter(|task| {
            task.start < Some(time.end) && task.end.is_none_or(|end| end >= time.start)
        });
        let mut tasks: Vec<&Task> = tasks.collect();
        tasks.sort_by_key(|task| (task.start, !task.is_process(), task.tid));
        for task in tasks {
            tree.add(task, &time);
        }
        tree.link();
        tree.weigh(summary);
        if let Some(root) = tree.root_of_run(&time) {
            tree.mark_chain(root, summary.event.is_clock());
        }
        tree
    }

    /// The process of a sample. One that has no time of its own goes by the end of its slice.
    pub fn key_of(&self, profile: &Profile, slice: &Slice, sample: &Sample) -> ProcessKey {
        let pid = profile[sample.thread].pid;
        (pid, self.find(pid, slice.time_of(sample).unwrap_or(slice.time.end)))
    }

    pub fn name_of(&self, summary: &Summary<'a>, (pid, place): ProcessKey) -> &'a str {
        place.map_or_else(|| summary.process_name(pid), |index| self.processes[index].task.name())
    }

    /// The process that had `pid` at `time`, or else the first to have it.
    fn find(&self, pid: Pid, time: Duration) -> Option<usize> {
        let all = self.by_pid.get(&pid)?;
        let started = all.partition_point(|&index| self.processes[index].life.start <= time);
        Some(all[started.saturating_sub(1)])
    }

    pub fn roots(&self) -> impl Iterator<Item = usize> {
        (0..self.processes.len()).filter(|&index| self.processes[index].parent.is_none())
    }

    /// The step of the chain that took longest, if the chain has several.
    pub fn longest_step(&self) -> Option<usize> {
        let steps = (0..self.processes.len()).filter(|&it| self.processes[it].waited_for.is_some());
        steps.clone().nth(1).and(steps.max_by_key(|&index| self.processes[index].waited_for))
    }

    fn add(&mut self, task: &'a Task, time: &Range<Duration>) {
        let clamp = |moment: Duration| moment.clamp(time.start, time.end.max(time.start));
        let life = clamp(task.start.unwrap_or_default())..clamp(task.end.unwrap_or(time.end));
        let has_ended = task.end.is_some_and(|end| end <= time.end);
        let owner = self.by_pid.get(&task.pid).and_then(|all| all.last());
        if let Some(process) =
            owner.filter(|_| !task.is_process()).map(|&it| &mut self.processes[it])
        {
            (process.life.end, process.has_ended) =
                (process.life.end.max(life.end), process.has_ended && has_ended);
            return process.threads.push(task);
        }
        self.by_pid.entry(task.pid).or_default().push(self.processes.len());
        self.processes.push(ProcessNode {
            pid: task.pid,
            task,
            life,
            has_ended,
            threads: vec![task],
            cmdline: None,
            own: 0,
            total: 0,
            leaders: 0,
            parent: None,
            children: Vec::new(),
            waited_for: None,
        });
    }

    fn link(&mut self) {
        for index in 0..self.processes.len() {
            let ProcessNode { task, life, .. } = &self.processes[index];
            let parent = task.parent.filter(|_| task.is_process());
            // A file may claim anything, and this keeps circles out.
            let parent = parent.and_then(|pid| self.find(pid, life.start)).filter(|&it| it < index);
            self.processes[index].parent = parent;
            if let Some(parent) = parent {
                self.processes[parent].children.push(index);
            }
        }
    }

    fn weigh(&mut self, summary: &Summary<'a>) {
        let (profile, keeps): (&Profile, _) =
            (summary.profile, summary.view.filter.compile(summary.profile));
        for slice in &profile.slices {
            for sample in
                slice.samples.iter().filter(|it| it.event == summary.event_id && keeps(it))
            {
                let thread: &Thread = &profile[sample.thread];
                let (_, index) = self.key_of(profile, slice, sample);
                let Some(process) = index.map(|index| &mut self.processes[index]) else { continue };
                if process.cmdline.is_none() || thread.comm == process.task.name() {
                    process.cmdline = thread.cmdline.as_deref().or(process.cmdline);
                }
                let weight = if thread.is_waiting() { 0 } else { sample.weight };
                process.own = process.own.saturating_add(weight);
                process.leaders =
                    process.leaders.saturating_add(weight * u64::from(thread.tid == thread.pid));
            }
        }
        for index in (0..self.processes.len()).rev() {
            let ProcessNode { own, total, parent, .. } = &mut self.processes[index];
            *total = total.saturating_add(*own);
            let total = *total;
            if let Some(parent) = parent.map(|parent| &mut self.processes[parent]) {
                parent.total = parent.total.saturating_add(total);
            }
        }
    }

    /// The command that was launched, or else the only root.
    fn root_of_run(&self, time: &Range<Duration>) -> Option<usize> {
        let is_launched = |&index: &usize| {
            let ProcessNode { task, life, .. } = &self.processes[index];
            task.start == Some(Duration::ZERO) && life.end > time.start
        };
        let only = self.roots().next().filter(|_| self.roots().nth(1).is_none());
        (0..self.processes.len()).find(is_launched).or(only)
    }

    /// Goes back from each process's end: it waited for the child that ended last, and before that
    /// child's start for the one that ended last before then.
    fn mark_chain(&mut self, root: usize, is_clock: bool) {
        let mut pending = vec![root];
        while let Some(index) = pending.pop() {
            let process = &self.processes[index];
            let mut children = process.children.clone();
            children.sort_by_key(|&child| Reverse((self.processes[child].life.end, child)));
            let (mut until, mut own) = (process.life.end, process.wall());
            children.retain(|&child| {
                let child = &self.processes[child];
                let is_next = child.life.end <= until && (child.has_ended || !process.has_ended);
                if is_next {
                    (until, own) = (child.life.start, own.saturating_sub(child.wall()));
                }
                is_next
            });
            // One that ran for most of that time did not wait.
            let meanwhile = Duration::from_nanos(process.leaders).saturating_sub(own);
            if is_clock && meanwhile > process.wall().saturating_sub(own) / 2 {
                (own, children) = (process.wall(), Vec::new());
            }
            self.processes[index].waited_for = Some(own);
            pending.extend(children);
        }
    }
}
