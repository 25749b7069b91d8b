//! Who the tasks of the scheduler's events are.

use std::ops::Index;

use foldhash::{HashMap, HashSet};

use super::NamedTask;
use crate::base::units::{Cpu, Pid};

/// A tid that is used again gets a new one, and each CPU's idle task has its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TaskId(usize);

#[derive(Clone)]
pub struct SchedTask {
    pub tid: Pid,
    pub pid: Option<Pid>,
    /// The thread that started it.
    pub parent: Option<Pid>,
    /// The latest.
    pub comm: String,
    is_target: bool,
}

impl SchedTask {
    fn unknown(tid: Pid) -> Self {
        Self { tid, pid: None, parent: None, comm: format!(":{tid}"), is_target: false }
    }

    pub fn is_idle(&self) -> bool {
        self.tid == Pid(0)
    }
}

#[derive(Default)]
pub struct SchedTasks {
    all: Vec<SchedTask>,
    live: HashMap<(Pid, Option<Cpu>), TaskId>,
    /// What the sideband records tell, by the ids of the recorder's namespace.
    described: HashMap<Pid, SchedTask>,
    /// The threads that the recording was made for, by those ids too. `None` if it is of whole CPUs.
    targets: Option<HashSet<Pid>>,
    /// Whether that namespace is not the host's, so that its ids are not the tracepoints'.
    pub is_in_namespace: bool,
}

impl SchedTasks {
    pub fn add_targets(&mut self, threads: Vec<Pid>) {
        if !threads.is_empty() {
            self.targets.get_or_insert_default().extend(threads);
        }
    }

    pub fn has_targets(&self) -> bool {
        self.targets.is_some()
    }

    /// Whether the recording was made for that task, or for one that started it.
    pub fn is_wanted(&self, id: TaskId) -> bool {
        !self.has_targets() || self[id].is_target
    }

    pub fn see_name(&mut self, pid: Pid, tid: Pid, comm: &str) {
        let described = self.described.entry(tid).or_insert_with(|| SchedTask::unknown(tid));
        let live = self.live.get(&(tid, None)).filter(|_| !self.is_in_namespace);
        for task in live.map(|id| &mut self.all[id.0]).into_iter().chain([described]) {
            (task.pid, task.comm) = (Some(pid), comm.into());
        }
    }

    /// `is_new` is false for a task that ran before the recording.
    pub fn see_start(&mut self, pid: Pid, tid: Pid, parent: Pid, is_new: bool) {
        let task = SchedTask { pid: Some(pid), parent: Some(parent), ..SchedTask::unknown(tid) };
        self.described.insert(tid, task);
        if is_new {
            // A target's id may have passed to a stranger.
            if let Some(targets) = self.targets.as_mut().filter(|it| !it.contains(&parent)) {
                targets.remove(&tid);
            }
            if !self.is_in_namespace {
                self.live.remove(&(tid, None));
            }
        }
    }

    /// The task that runs on `cpu`. `here` is its id in the recorder's namespace.
    pub(super) fn current(&mut self, tid: Pid, here: Option<Pid>, cpu: Cpu) -> TaskId {
        self.is_in_namespace |= here.is_some_and(|here| here != tid);
        let id = self.find(tid, cpu);
        if self.is_in_namespace {
            self.all[id.0].is_target |= here.is_some_and(|here| self.is_listed(here));
        }
        id
    }

    pub(super) fn named(&mut self, NamedTask { tid, comm }: &NamedTask, cpu: Cpu) -> TaskId {
        let id = self.find(*tid, cpu);
        comm.as_ref().clone_into(&mut self.all[id.0].comm);
        id
    }

    pub(super) fn fork(&mut self, parent: TaskId, child: &NamedTask, cpu: Cpu) {
        self.live.remove(&(child.tid, None));
        let (id, SchedTask { tid, is_target, .. }) = (self.named(child, cpu), &self[parent]);
        (self.all[id.0].parent, self.all[id.0].is_target) = (Some(*tid), *is_target);
    }

    fn is_listed(&self, tid: Pid) -> bool {
        self.targets.as_ref().is_some_and(|targets| targets.contains(&tid))
    }

    fn find(&mut self, tid: Pid, cpu: Cpu) -> TaskId {
        let key = (tid, (tid == Pid(0)).then_some(cpu));
        self.live.get(&key).copied().unwrap_or_else(|| {
            let mut task = SchedTask::unknown(tid);
            if !self.is_in_namespace {
                task = self.described.get(&tid).cloned().unwrap_or(task);
                task.is_target = self.is_listed(tid);
            }
            self.all.push(task);
            *self.live.entry(key).or_insert(TaskId(self.all.len() - 1))
        })
    }
}

impl Index<TaskId> for SchedTasks {
    type Output = SchedTask;

    fn index(&self, id: TaskId) -> &SchedTask {
        &self.all[id.0]
    }
}
