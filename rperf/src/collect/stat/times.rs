//! CPU time by the kernel's accounting, for `user_time`, `system_time` and the closing lines.

use std::collections::HashMap;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use procfs::process::Process;

use super::{CountPlan, Counter};
use crate::base::units::Pid;
use crate::measure::event::Tool;
use crate::measure::target::usage::{CpuTimes, from_ticks};
use crate::measure::target::{Scope, Target};
use crate::model::stat::cpu_time::CpuTime;
use crate::model::stat::split::Split;

impl CpuTime {
    fn sum(times: impl Iterator<Item = Self>) -> Self {
        times.fold(Self::default(), |sum, time| Self {
            user: sum.user + time.user,
            system: sum.system + time.system,
        })
    }

    fn of_children() -> Self {
        let duration =
            |time: TimeVal| Duration::from_micros(time.num_microseconds().cast_unsigned());
        getrusage(UsageWho::RUSAGE_CHILDREN).map_or_else(
            |_| Self::default(),
            |usage| Self {
                user: duration(usage.user_time()),
                system: duration(usage.system_time()),
            },
        )
    }

    /// A process's CPU time, with that of the children that it has waited for.
    fn of_process(pid: Pid) -> Option<Self> {
        let stat = Process::new(pid.0.cast_signed()).ok()?.stat().ok()?;
        Some(Self {
            user: from_ticks(stat.utime + stat.cutime.cast_unsigned()),
            system: from_ticks(stat.stime + stat.cstime.cast_unsigned()),
        })
    }

    fn of_thread(id: Pid) -> Option<Self> {
        let id = id.0.cast_signed();
        let stat = Process::new(id).ok()?.task_from_tid(id).ok()?.stat().ok()?;
        Some(Self { user: from_ticks(stat.utime), system: from_ticks(stat.stime) })
    }
}

/// Measures CPU time. As in perf, a launched command's own time is taken, whatever the target is.
pub struct Clock {
    /// Whether an event needs the CPU time of a target that is not a command. A split count cannot
    /// use it.
    is_wanted: bool,
    children_before: CpuTime,
    at_start: CpuTime,
    /// The last reading of each task.
    tasks: HashMap<Pid, CpuTime>,
}

impl Clock {
    pub fn new(plan: &CountPlan, has_command: bool) -> Self {
        let is_time =
            |counter: &Counter| matches!(counter.event.tool, Some(Tool::User | Tool::System));
        Self {
            is_wanted: !has_command
                && plan.split == Split::None
                && plan.counters.iter().any(is_time),
            children_before: CpuTime::of_children(),
            at_start: CpuTime::default(),
            tasks: HashMap::new(),
        }
    }

    pub fn start(&mut self, target: &Target) {
        self.at_start = self.read(target).unwrap_or_default();
    }

    /// The time for an interval. Processes get none: a child's whole time would fall into the
    /// interval in which it ends.
    pub fn of_interval(&mut self, target: &Target) -> Option<CpuTime> {
        self.read(target).filter(|_| !matches!(target.scope, Scope::Processes { .. }))
    }

    /// The target's time since the start.
    pub fn read(&mut self, target: &Target) -> Option<CpuTime> {
        let now = match self.is_wanted.then_some(&target.scope)? {
            Scope::Command => return None,
            Scope::Processes { processes: tasks, .. } | Scope::Threads(tasks) => {
                let read = if matches!(target.scope, Scope::Threads(_)) {
                    CpuTime::of_thread
                } else {
                    CpuTime::of_process
                };
                self.tasks.extend(tasks.iter().filter_map(|task| Some((task.id, read(task.id)?))));
                CpuTime::sum(self.tasks.values().copied())
            }
            Scope::Everything => {
                let [user, system] =
                    CpuTimes::of(&target.cpus).unwrap_or_default().user_and_system();
                CpuTime { user, system }
            }
            Scope::Cgroups(cgroups) => {
                let distinct: HashMap<&std::path::Path, [Duration; 2]> = cgroups
                    .iter()
                    .map(|cgroup| (cgroup.path.as_path(), cgroup.user_and_system()))
                    .collect();
                CpuTime::sum(distinct.into_values().map(|[user, system]| CpuTime { user, system }))
            }
        };
        Some(now.since(self.at_start))
    }

    /// The time of the children that have ended since this clock was made.
    pub fn of_children(&self) -> CpuTime {
        CpuTime::of_children().since(self.children_before)
    }
}
