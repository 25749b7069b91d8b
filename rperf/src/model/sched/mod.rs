//! The scheduler's events, and the figures of `rperf sched`. Times are nanoseconds on the
//! recording's clock.

pub mod history;
pub mod latency;
pub mod replay;
pub mod summary;
pub mod tasks;

use std::borrow::Cow;

use crate::base::units::{Cpu, Pid};

/// The state of a task that has left its CPU and could run on.
pub const RUNNABLE: char = 'R';

/// A task, as a tracepoint tells of it. Its id is that of the host, in any pid namespace.
pub struct NamedTask<'a> {
    pub tid: Pid,
    pub comm: Cow<'a, str>,
}

pub struct SchedEvent<'a> {
    pub time: u64,
    pub cpu: Cpu,
    /// The host's id of the task that was running.
    pub current: Pid,
    /// Its id in the recorder's namespace, unless it had exited.
    pub current_here: Option<Pid>,
    pub kind: SchedEventKind<'a>,
}

pub enum SchedEventKind<'a> {
    Switch {
        prev: NamedTask<'a>,
        state: char,
        next: NamedTask<'a>,
    },
    Wakeup(NamedTask<'a>),
    /// The CPU time that the scheduler has charged a task.
    Runtime(NamedTask<'a>, u64),
    Migration {
        task: NamedTask<'a>,
        from: Cpu,
        to: Cpu,
    },
    /// The running task has started this one.
    Fork(NamedTask<'a>),
}
