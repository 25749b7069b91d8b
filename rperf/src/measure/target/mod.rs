//! What to measure: CPUs, processes, threads, cgroups or a launched command.

mod caller;
pub mod cgroup;
mod command;
pub mod cpus;
mod preload;
pub mod tasks;
pub mod usage;

pub use cgroup::Cgroup;
pub use command::{Command, Streams};
pub use preload::Preload;
pub use tasks::TargetTask;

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
    /// These processes and their new children. With `tree`, also their existing descendants.
    Processes {
        processes: Vec<TargetTask>,
        tree: bool,
    },
    Threads(Vec<TargetTask>),
    Cgroups(Vec<Cgroup>),
    /// The launched command and its descendants.
    Command,
}

impl Scope {
    /// Whether the scope is by CPU or cgroup, and not a list of tasks.
    pub fn is_of_cpus(&self) -> bool {
        matches!(self, Self::Everything | Self::Cgroups(_))
    }

    /// Narrows the scope to its current threads, for `--no-inherit`. `launched` is the command, if
    /// any.
    pub fn disinherit(&mut self, launched: Option<Pid>) {
        let ids: Vec<Pid> = match self {
            Self::Command => launched.into_iter().collect(),
            Self::Processes { processes, .. } => {
                (processes.iter()).flat_map(|process| proc::threads_of(process.id)).collect()
            }
            _ => return,
        };
        *self =
            Self::Threads(ids.into_iter().filter_map(|id| TargetTask::find(id, true)).collect());
    }

    /// Whether everything in the scope has gone. [`Command`] reports a launched command's end.
    pub fn has_ended(&mut self) -> bool {
        match self {
            Self::Everything | Self::Command => false,
            Self::Processes { processes: tasks, .. } | Self::Threads(tasks) => {
                tasks.iter_mut().all(TargetTask::has_ended)
            }
            Self::Cgroups(cgroups) => {
                // No short circuit: each cgroup must be seen in use before it can be seen to empty.
                cgroups.iter_mut().map(Cgroup::has_ended).filter(|ended| !ended).count() == 0
            }
        }
    }
}
