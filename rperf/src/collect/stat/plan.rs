//! What to count.

use std::ffi::CString;
use std::path::PathBuf;

use crate::measure::event::EventSpec;
use crate::measure::metric::Metric;
use crate::model::stat::counts::CountedEvent;
use crate::model::stat::split::Split;

#[derive(Clone)]
pub struct Counter {
    pub event: EventSpec,
    /// Adjacent counters with the same number form a group.
    pub group: usize,
    /// A tracepoint's filter.
    pub filter: Option<CString>,
    /// Its index among the target's cgroups, and its name as it was typed.
    pub cgroup: Option<(usize, String)>,
    /// The key of the term that it is in the metrics' formulas.
    pub term: Option<String>,
    /// The vendor's name for a raw event.
    pub known_as: Option<String>,
}

impl Counter {
    pub fn new(event: EventSpec, group: usize) -> Self {
        Self { event, group, filter: None, cgroup: None, term: None, known_as: None }
    }

    pub fn shown(&self) -> CountedEvent {
        let EventSpec { name, scale, unit, .. } = self.event.clone();
        let cgroup = self.cgroup.clone().map(|(_, name)| name);
        CountedEvent { name, known_as: self.known_as.clone(), scale, unit, cgroup }
    }
}

pub struct CountPlan {
    pub counters: Vec<Counter>,
    pub metrics: Vec<Metric>,
    pub split: Split,
    /// Whether what a task starts is counted with it.
    pub inherit: bool,
    /// Whether to scale counts for multiplexing.
    pub scale: bool,
    /// The command's program, in which a probe's file is looked for first.
    pub program: Option<PathBuf>,
}

impl CountPlan {
    /// The indices of each group's counters.
    pub fn groups(&self) -> Vec<std::ops::Range<usize>> {
        let mut end = 0;
        let groups = self.counters.chunk_by(|a, b| a.group == b.group);
        groups
            .map(|group| {
                end += group.len();
                end - group.len()..end
            })
            .collect()
    }

    /// Makes each of these counters a group of its own.
    pub fn split_up(&mut self, group: std::ops::Range<usize>) {
        let unused = self.counters.iter().map(|counter| counter.group + 1).max().unwrap_or(0);
        for (counter, number) in self.counters[group].iter_mut().zip(unused..) {
            counter.group = number;
        }
    }
}
