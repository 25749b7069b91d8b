//! The tasks of a recording.

use std::time::Duration;

use super::proto;
use crate::base::units::Pid;
use crate::model::profile::task::{Task, TaskName};

pub fn encode(task: &Task) -> proto::Task {
    let start = task.start.unwrap_or_default().as_micros();
    let after_start = |time: Duration| time.as_micros().saturating_sub(start) as u64;
    let names = task.names.iter().map(|it| proto::TaskName {
        since: after_start(it.since),
        name: it.name.clone(),
        is_from_exec: it.is_from_exec,
    });
    proto::Task {
        pid: task.pid.0,
        tid: (!task.is_process()).then_some(task.tid.0),
        parent: task.parent.map(|parent| parent.0),
        start: task.start.and(Some(start as u64)),
        end: task.end.map(after_start),
        names: names.collect(),
    }
}

pub fn decode(task: &proto::Task) -> Task {
    let time = |after: u64| Duration::from_micros(task.start.unwrap_or(0).saturating_add(after));
    let names = task.names.iter().map(|it| TaskName {
        since: time(it.since),
        name: it.name.clone(),
        is_from_exec: it.is_from_exec,
    });
    Task {
        pid: Pid(task.pid),
        tid: Pid(task.tid.unwrap_or(task.pid)),
        parent: task.parent.map(Pid),
        start: task.start.map(Duration::from_micros),
        end: task.end.map(time),
        names: names.collect(),
    }
}
