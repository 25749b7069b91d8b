//! What `rperf trace` prints.

use std::borrow::Cow;
use std::rc::Rc;
use std::time::Duration;

use super::hist::histogram::Histogram;
use super::profile::NamedFrame;
use crate::base::units::Pid;

pub enum TraceEntry {
    Line(TraceLine),
    /// That many lines of one CPU are missing, from that time on.
    Lost(Duration, u64),
}

pub struct TraceLine {
    /// When it began, from the start of the run.
    pub time: Duration,
    pub comm: String,
    pub pid: Pid,
    pub tid: Pid,
    pub name: Rc<str>,
    pub arguments: Vec<(Rc<str>, Value)>,
    pub outcome: CallOutcome,
    /// Innermost first.
    pub frames: Vec<NamedFrame>,
}

pub enum Value {
    Number(i128),
    Address(u64),
    /// A string of the target's.
    Text(Vec<u8>),
    /// With the path of its file, if it was open.
    Descriptor(i32, Option<Rc<[u8]>>),
    /// The names of flags or of a constant.
    Symbolic(Cow<'static, str>),
}

pub enum CallOutcome {
    /// It is a tracepoint or a probe, and no system call.
    Hit,
    Returned(Duration, Value),
    /// With the error's number, its name and its meaning.
    Failed(Duration, i32, Cow<'static, str>, &'static str),
    /// Such a call never returns.
    Final,
    /// It had taken this long when the run ended.
    Unfinished(Duration),
}

/// The system calls of one thread, the longest in all first.
pub struct ThreadSummary {
    pub comm: String,
    pub tid: Pid,
    pub calls: Vec<(String, Histogram)>,
}
