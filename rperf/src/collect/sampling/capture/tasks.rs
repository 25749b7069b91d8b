//! Follows the starts, names and ends of the target's tasks.

use std::time::Duration;

use foldhash::HashSet;

use crate::base::units::Pid;
use crate::collect::lineage::{Lineage, ThreadChange};
use crate::measure::target::Scope;
use crate::model::profile::Thread;
use crate::model::profile::task::Task;
use crate::os::proc;

pub struct TaskTracker {
    pub lineage: Lineage,
    /// The target's processes. The records tell of the whole machine, whose other tasks are none of
    /// a recording's business. `None` if the machine is the target.
    processes: Option<HashSet<Pid>>,
    /// Whether the target is only some threads, and not what they start.
    is_of_threads: bool,
}

impl TaskTracker {
    pub fn new(scope: &Scope, launched: Option<Pid>, running: &[Pid]) -> Self {
        // Beside another target, a command only tells how long to run.
        let launched = launched.filter(|&pid| match scope {
            Scope::Command | Scope::Everything => true,
            Scope::Threads(threads) => threads.iter().any(|thread| thread.id == pid),
            Scope::Processes { .. } | Scope::Cgroups(_) => false,
        });
        let mut tasks = Self {
            lineage: Lineage::default(),
            processes: (!matches!(scope, Scope::Everything))
                .then(|| running.iter().copied().chain(launched).collect()),
            is_of_threads: matches!(scope, Scope::Threads(_)),
        };
        if let Some(pid) = launched {
            // It has no name of its own until it calls `exec`.
            let task = Task::found(pid, pid, None, String::new());
            tasks.lineage.add(Task { start: Some(Duration::ZERO), ..task });
        }
        match scope {
            Scope::Threads(threads) => {
                for thread in threads {
                    tasks.look_up(thread.process, thread.id);
                }
            }
            Scope::Processes { .. } => {
                for &pid in running {
                    for tid in proc::threads_of(pid) {
                        tasks.look_up(pid, tid);
                    }
                }
            }
            _ => {}
        }
        tasks
    }

    pub fn see(&mut self, time: Option<Duration>, pid: Pid, tid: Pid, change: &ThreadChange) {
        // Those of another pid namespace have no ids here.
        if tid.0.cast_signed() <= 0 {
            return;
        }
        if let ThreadChange::Started { process, thread } = *change {
            let is_followed = !self.is_of_threads && self.follows(process);
            if let Some(processes) = self.processes.as_mut().filter(|_| pid == tid) {
                _ = if is_followed { processes.insert(pid) } else { processes.remove(&pid) };
            }
            if !is_followed {
                return;
            }
            self.look_up(process, process);
            self.look_up(process, thread);
        } else if !self.follows(pid) || self.is_of_threads && self.lineage.get(tid).is_none() {
            return;
        }
        self.lineage.apply(time, pid, tid, change);
    }

    /// Adds the threads that have samples, though no record has told of them.
    pub fn add_sampled<'a>(&mut self, threads: impl Iterator<Item = &'a Thread>) {
        for thread in threads.filter(|thread| thread.tid != Pid(0)) {
            self.lineage.add_sampled(thread, || parent_of(thread.pid, thread.tid));
            self.processes.iter_mut().for_each(|processes| _ = processes.insert(thread.pid));
        }
    }

    fn follows(&self, pid: Pid) -> bool {
        self.processes.as_ref().is_none_or(|processes| processes.contains(&pid))
    }

    fn look_up(&mut self, pid: Pid, tid: Pid) {
        if self.lineage.get(tid).is_none() && tid.0.cast_signed() > 0 {
            let name = proc::name_of(tid).unwrap_or_default();
            self.lineage.add(Task::found(pid, tid, parent_of(pid, tid), name));
        }
    }
}

/// The kernel does not keep which thread has started another.
fn parent_of(pid: Pid, tid: Pid) -> Option<Pid> {
    (pid == tid).then(|| proc::parent_of(pid))?
}
