//! Each task's delays, from being runnable to running.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::replay::{Step, StepKind, Switch};
use super::tasks::{SchedTasks, TaskId};
use crate::base::units::Pid;

#[derive(Clone, Copy)]
pub enum Key {
    Avg,
    Max,
    Switches,
    Runtime,
    Tid,
}

#[derive(Clone, Default)]
pub struct Delays {
    pub runtime: u64,
    pub count: u64,
    pub total: u64,
    /// The first of the longest.
    pub longest: Range<u64>,
}

impl Delays {
    pub fn mean(&self) -> u64 {
        self.total / self.count.max(1)
    }

    pub fn max(&self) -> u64 {
        self.longest.end - self.longest.start
    }

    fn add(&mut self, other: &Self) {
        self.runtime = self.runtime.saturating_add(other.runtime);
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        if other.max() > self.max() {
            self.longest = other.longest.clone();
        }
    }
}

pub struct LatencyRow<'a> {
    pub comm: &'a str,
    /// The lowest of its threads' ids.
    pub tid: Pid,
    pub threads: usize,
    pub delays: Delays,
}

#[derive(Default)]
pub struct Latency(HashMap<TaskId, Delays>);

impl Latency {
    pub fn add(&mut self, step: &Step) {
        let mut add = |task, delays| self.0.entry(task).or_default().add(&delays);
        match step.kind {
            StepKind::Switch(Switch { next, ready, .. }) => {
                add(step.current, Delays::default());
                let delay = |ready: u64| Delays {
                    runtime: 0,
                    count: 1,
                    total: step.time - ready,
                    longest: ready..step.time,
                };
                add(next, ready.map(delay).unwrap_or_default());
            }
            StepKind::Runtime(task, runtime) => add(task, Delays { runtime, ..Delays::default() }),
            StepKind::Wakeup(task) => add(task, Delays::default()),
            StepKind::Migration { .. } => {}
        }
    }

    /// The rows that have a delay, the largest first. Unless `by_thread`, threads of one name share
    /// a row.
    pub fn rows<'a>(
        &self,
        tasks: &'a SchedTasks,
        by_thread: bool,
        keys: &[Key],
    ) -> Vec<LatencyRow<'a>> {
        let mut each: Vec<_> = self.0.iter().filter(|&(&id, _)| tasks.is_wanted(id)).collect();
        each.sort_by_key(|&(&id, delays)| (tasks[id].tid, delays.longest.start));
        let mut rows = BTreeMap::new();
        for (index, (&id, delays)) in each.into_iter().enumerate() {
            let (task, delays_so_far) = (&tasks[id], Delays::default());
            if !task.is_idle() {
                let new = LatencyRow {
                    comm: &task.comm,
                    tid: task.tid,
                    threads: 0,
                    delays: delays_so_far,
                };
                let row = rows.entry((new.comm, by_thread.then_some(index))).or_insert(new);
                row.threads += 1;
                row.delays.add(delays);
            }
        }
        let mut rows: Vec<LatencyRow> =
            rows.into_values().filter(|row| row.delays.count > 0).collect();
        rows.sort_by_cached_key(|LatencyRow { tid, delays, .. }| {
            let figures = keys.iter().map(|key| match key {
                Key::Avg => delays.mean(),
                Key::Max => delays.max(),
                Key::Switches => delays.count,
                Key::Runtime => delays.runtime,
                Key::Tid => tid.0.into(),
            });
            Reverse(figures.collect::<Vec<u64>>())
        });
        rows
    }
}
