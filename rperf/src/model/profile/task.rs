//! The lives of a profile's processes and threads.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;

use crate::base::units::Pid;

/// A thread from its start to its end. A process's first thread has its pid as `tid`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: Pid,
    pub tid: Pid,
    /// Of a process, its parent. Of another thread, the thread that started it.
    pub parent: Option<Pid>,
    /// `None` if that was before the profile began.
    pub start: Option<Duration>,
    /// `None` if it outlived the profile.
    pub end: Option<Duration>,
    /// The oldest first.
    pub names: Vec<TaskName>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskName {
    pub since: Duration,
    pub name: String,
    pub is_from_exec: bool,
}

impl Task {
    /// One that was there when the profile began.
    pub fn found(pid: Pid, tid: Pid, parent: Option<Pid>, name: String) -> Self {
        let names = vec![TaskName { since: Duration::ZERO, name, is_from_exec: false }];
        Self { pid, tid, parent, start: None, end: None, names }
    }

    pub fn is_process(&self) -> bool {
        self.pid == self.tid
    }

    /// Its last name.
    pub fn name(&self) -> &str {
        self.names.last().map_or("", |it| &it.name)
    }

    #[must_use]
    pub fn later_by(mut self, delay: Duration) -> Self {
        let names = self.names.iter_mut().map(|it| &mut it.since);
        self.start.iter_mut().chain(&mut self.end).chain(names).for_each(|time| *time += delay);
        self
    }

    /// As a profile of only that `time` has it, if it lived then.
    pub fn within(mut self, time: &Range<Duration>) -> Option<Self> {
        if self.start >= Some(time.end) || self.end.is_some_and(|end| end < time.start) {
            return None;
        }
        self.start = self.start.and_then(|start| start.checked_sub(time.start));
        self.end =
            self.end.filter(|&end| end <= time.end).map(|end| end.saturating_sub(time.start));
        let earlier = self.names.iter().filter(|it| it.since <= time.start).count();
        self.names.drain(..earlier.saturating_sub(1));
        self.names.retain(|it| it.since < time.end);
        self.names.iter_mut().for_each(|it| it.since = it.since.saturating_sub(time.start));
        Some(self)
    }
}

/// Joins the entries that the checkpoints or the periods of one run have of the same task.
pub fn join(all: Vec<Task>) -> Vec<Task> {
    let (mut tasks, mut latest) = (Vec::<Task>::new(), HashMap::<Pid, usize>::default());
    for task in all {
        match latest.get(&task.tid).map(|&index| &mut tasks[index]) {
            Some(known) if task.start.is_some() && task.start == known.start => *known = task,
            Some(known) if task.start.is_none() && known.end.is_none() && known.pid == task.pid => {
                known.end = task.end;
                for name in task.names {
                    let last = known.names.last();
                    let is_new = last.is_none_or(|it| {
                        it.since < name.since && (name.is_from_exec || it.name != name.name)
                    });
                    known.names.extend(is_new.then_some(name));
                }
            }
            _ => {
                latest.insert(task.tid, tasks.len());
                tasks.push(task);
            }
        }
    }
    tasks
}
