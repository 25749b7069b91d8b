//! Which steps `sched timehist` shows.

use std::ops::RangeInclusive;

use super::replay::{Step, StepKind, Switch, Turn};
use super::tasks::{SchedTasks, TaskId};
use crate::base::units::{Cpu, Pid};

/// An empty list leaves nothing out.
pub struct TaskFilter {
    pub pids: Vec<Pid>,
    pub tids: Vec<Pid>,
    pub cpus: Vec<RangeInclusive<u32>>,
    pub time: RangeInclusive<u64>,
}

pub fn has_cpu(cpus: &[RangeInclusive<u32>], cpu: Cpu) -> bool {
    cpus.is_empty() || cpus.iter().any(|range| range.contains(&cpu.0))
}

impl TaskFilter {
    pub fn has_all_tasks(&self, tasks: &SchedTasks) -> bool {
        self.pids.is_empty() && self.tids.is_empty() && !tasks.has_targets()
    }

    pub fn has_task(&self, tasks: &SchedTasks, id: TaskId) -> bool {
        let task = &tasks[id];
        tasks.is_wanted(id)
            && (self.pids.is_empty() || self.pids.contains(&task.pid.unwrap_or(task.tid)))
            && (self.tids.is_empty() || self.tids.contains(&task.tid))
    }

    /// The step if it is chosen, with its turn cut to the chosen time.
    pub fn apply(&self, tasks: &SchedTasks, mut step: Step) -> Option<Step> {
        let (from, to) = (*self.time.start(), *self.time.end());
        let other = match &mut step.kind {
            StepKind::Switch(Switch { turn: Turn::Whole { start, .. }, .. }) if *start <= to => {
                (*start, step.time) = (from.max(*start), to.min(step.time));
                None
            }
            StepKind::Switch(_) => None,
            &mut (StepKind::Wakeup(task) | StepKind::Migration { task, .. }) => Some(task),
            StepKind::Runtime(..) => return None,
        };
        let is_chosen = self.time.contains(&step.time)
            && has_cpu(&self.cpus, step.cpu)
            && other.into_iter().chain([step.current]).any(|id| self.has_task(tasks, id));
        is_chosen.then_some(step)
    }
}
