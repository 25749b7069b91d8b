//! Puts the kernel's records of forks, names and exits together as the lives of tasks.

use std::time::Duration;

use foldhash::HashMap;

use crate::base::diagnostics::warn_once;
use crate::base::text::count;
use crate::base::units::Pid;
use crate::model::profile::Thread;
use crate::model::profile::task::{Task, TaskName};

/// The most tasks of one recording or period, and the most names of one task.
const MOST_TASKS: usize = 1 << 18;
const MOST_NAMES: usize = 16;

#[derive(Debug)]
pub enum ThreadChange {
    /// By that thread of that process.
    Started {
        process: Pid,
        thread: Pid,
    },
    Named {
        name: String,
        is_from_exec: bool,
    },
    Ended {
        parent: Pid,
    },
}

#[derive(Default)]
pub struct Lineage {
    tasks: Vec<Task>,
    /// The last task to have had each id.
    latest: HashMap<Pid, usize>,
    /// The tasks that have changed since the last checkpoint.
    changed: Vec<bool>,
}

impl Lineage {
    pub fn get(&self, tid: Pid) -> Option<&Task> {
        Some(&self.tasks[*self.latest.get(&tid)?])
    }

    pub fn add(&mut self, task: Task) {
        if self.tasks.len() == MOST_TASKS {
            self.latest.remove(&task.tid);
            let most = count(MOST_TASKS as u64);
            return warn_once(format!(
                "only the first {most} processes and threads have their starts and ends; \
                 `--switch-output` starts afresh in each file"
            ));
        }
        self.latest.insert(task.tid, self.tasks.len());
        self.tasks.push(task);
        self.changed.push(true);
    }

    /// Adds a thread that has samples, or gives it the name that it lacks.
    pub fn add_sampled(&mut self, thread: &Thread, parent: impl FnOnce() -> Option<Pid>) {
        let Some(&index) = self.latest.get(&thread.tid) else {
            return self.add(Task::found(thread.pid, thread.tid, parent(), thread.comm.clone()));
        };
        if let Some(last) = self.tasks[index].names.last_mut().filter(|it| it.name.is_empty()) {
            last.name.clone_from(&thread.comm);
        }
    }

    /// `time` is `None` before the profile's start. A task that is not known was there before it.
    pub fn apply(&mut self, time: Option<Duration>, pid: Pid, tid: Pid, change: &ThreadChange) {
        let since = time.unwrap_or_default();
        if let ThreadChange::Started { process, thread } = *change {
            let name = self.get(thread).map(Task::name).unwrap_or_default().to_owned();
            let parent = Some(if pid == tid { process } else { thread });
            return self
                .add(Task { start: time, ..Task::found(pid, tid, parent, name).later_by(since) });
        }
        if self.get(tid).is_none() {
            self.add(Task::found(pid, tid, None, String::new()));
        }
        let Some(&index) = self.latest.get(&tid) else { return };
        self.changed[index] = true;
        let task = &mut self.tasks[index];
        match change {
            ThreadChange::Named { name, is_from_exec } if *is_from_exec || task.name() != name => {
                if time.is_none() || task.name().is_empty() {
                    task.names.clear();
                }
                // A thread may be renamed for each job that it takes.
                task.names.truncate(MOST_NAMES - 1);
                task.names.push(TaskName {
                    since,
                    name: name.clone(),
                    is_from_exec: *is_from_exec,
                });
                // A thread that calls `exec` takes the id of the first, and never exits under its own.
                if *is_from_exec && task.end.take().is_some() {
                    for (other, changed) in self.tasks.iter_mut().zip(&mut self.changed) {
                        if other.pid == pid && other.tid != tid && other.end.is_none() {
                            (other.end, *changed) = (Some(since), true);
                        }
                    }
                }
            }
            ThreadChange::Ended { parent } => {
                task.end = Some(since);
                task.parent = task.parent.or((pid == tid).then_some(*parent));
            }
            _ => {}
        }
    }

    /// Copies the tasks that have changed since the last copy, or all.
    pub fn copy(&mut self, whole: bool) -> Vec<Task> {
        let tasks = self.tasks.iter().zip(&mut self.changed);
        let tasks =
            tasks.filter_map(|(task, changed)| (std::mem::take(changed) || whole).then_some(task));
        tasks.filter(|task| task.end != Some(Duration::ZERO)).cloned().collect()
    }

    /// Ends a period, and gives its tasks. Those that live on are in the next one too.
    pub fn take(&mut self) -> Vec<Task> {
        let tasks = self.copy(true);
        *self = Self::default();
        for task in tasks.iter().filter(|task| task.end.is_none()) {
            self.add(Task::found(task.pid, task.tid, task.parent, task.name().to_owned()));
        }
        tasks
    }
}
