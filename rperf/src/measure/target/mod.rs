//! What to measure: CPUs, processes, threads, cgroups or a launched command.

mod caller;
pub mod cgroup;
mod command;
pub mod cpus;
pub mod tasks;
pub mod usage;

pub use cgroup::Cgroup;
pub use command::{Command, Streams};
pub use tasks::Task;

use crate::base::units::{Cpu, Pid};
use crate::os::proc;

pub struct Target {
    pub cpus: Vec<Cpu>,
    pub scope: Scope,
    /// How to name it in a report.
    pub description: String,
}

/// Which of the tasks on the target's CPUs belong to it.
pub enum Scope {
    Everything,
    /// These and what they start. With `tree`, also the descendants that they have already.
    Processes {
        processes: Vec<Task>,
        tree: bool,
    },
    Threads(Vec<Task>),
    Cgroups(Vec<Cgroup>),
    /// The launched command and its descendants.
    Command,
}

impl Scope {
    /// Whether it is all that runs on some CPUs, or in some cgroups there, and no list of tasks.
    pub fn is_of_cpus(&self) -> bool {
        matches!(self, Self::Everything | Self::Cgroups(_))
    }

    /// Narrows it to the threads that it has now. `launched` is the command, if there is one.
    pub fn disinherit(&mut self, launched: Option<Pid>) {
        let ids: Vec<Pid> = match self {
            Self::Command => launched.into_iter().collect(),
            Self::Processes { processes, .. } => {
                (processes.iter()).flat_map(|process| proc::threads_of(process.id)).collect()
            }
            _ => return,
        };
        *self = Self::Threads(ids.into_iter().filter_map(|id| Task::find(id, true)).collect());
    }

    /// Whether the last of it has gone. A command's end is told by [`Command`].
    pub fn has_ended(&mut self) -> bool {
        match self {
            Self::Everything | Self::Command => false,
            Self::Processes { processes: tasks, .. } | Self::Threads(tasks) => {
                tasks.iter_mut().all(Task::has_ended)
            }
            Self::Cgroups(cgroups) => {
                // Each is asked every time, since it must see its cgroup in use to see it emptied.
                cgroups.iter_mut().map(Cgroup::has_ended).filter(|ended| !ended).count() == 0
            }
        }
    }
}
