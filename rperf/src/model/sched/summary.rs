//! The totals of `sched timehist`.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::RUNNABLE;
use super::replay::{Step, StepKind, Switch, Turn, Wait};
use super::tasks::{SchedTasks, TaskId};
use crate::base::units::Cpu;

/// One task's turns on a CPU, and its waits for them.
#[derive(Default)]
pub struct Turns {
    pub count: u64,
    pub run: u64,
    pub shortest: u64,
    pub longest: u64,
    /// The sum of the squared lengths.
    squares: f64,
    pub sleep: u64,
    /// In uninterruptible sleep.
    pub iowait: u64,
    pub preempt: u64,
    pub delay: u64,
    pub migrations: u64,
}

impl Turns {
    pub fn mean(&self) -> u64 {
        self.run / self.count.max(1)
    }

    /// The standard error of the mean, as a percent of it. perf calls that `stddev`.
    pub fn error_percent(&self) -> f64 {
        if self.count < 2 || self.run == 0 {
            return 0.0;
        }
        let (count, mean) = (self.count as f64, self.run as f64 / self.count as f64);
        let variance = (self.squares - count * mean * mean).max(0.0) / (count - 1.0);
        100.0 * (variance / count).sqrt() / mean
    }

    fn add(&mut self, run: u64, before: Wait) {
        self.shortest = if self.count == 0 { run } else { self.shortest.min(run) };
        (self.count, self.longest) = (self.count + 1, self.longest.max(run));
        self.squares += (run as f64).powi(2);
        let waited = match before.state {
            Some(RUNNABLE) => &mut self.preempt,
            Some('D') => &mut self.iowait,
            _ => &mut self.sleep,
        };
        for (sum, more) in
            [(&mut self.run, run), (waited, before.length), (&mut self.delay, before.delay)]
        {
            *sum = sum.saturating_add(more);
        }
    }
}

#[derive(Default)]
struct Idle {
    length: u64,
    /// Since when it has been idle, if it still is.
    since: Option<u64>,
}

#[derive(Default)]
pub struct SchedSummary {
    pub turns: HashMap<TaskId, Turns>,
    idle: BTreeMap<Cpu, Idle>,
    pub switches: u64,
    /// From the first switch to the last.
    time: Option<Range<u64>>,
}

impl SchedSummary {
    pub fn add(&mut self, tasks: &SchedTasks, step: &Step) {
        match step.kind {
            StepKind::Switch(switch) => self.add_switch(tasks, step, switch),
            StepKind::Migration { task, .. } => self.turns.entry(task).or_default().migrations += 1,
            StepKind::Wakeup(_) | StepKind::Runtime(..) => {}
        }
    }

    pub fn length(&self) -> u64 {
        self.time.as_ref().map_or(0, |time| time.end - time.start)
    }

    /// The idle time of each CPU that has switched tasks.
    pub fn idle(&self) -> impl Iterator<Item = (Cpu, u64)> {
        let end = self.time.as_ref().map_or(0, |time| time.end);
        self.idle.iter().map(move |(&cpu, idle)| {
            (cpu, idle.length.saturating_add(idle.since.map_or(0, |since| end - since)))
        })
    }

    fn add_switch(&mut self, tasks: &SchedTasks, step: &Step, Switch { turn, next, .. }: Switch) {
        let now = step.time;
        let (start, before) = match turn {
            Turn::Whole { start, before } => (start.min(now), before),
            Turn::First | Turn::Broken => (now, Wait::default()),
        };
        let time = self.time.get_or_insert(now..now);
        *time = time.start.min(start)..time.end.max(now);
        self.switches += 1;
        let idle = self.idle.entry(step.cpu).or_default();
        idle.since = tasks[next].is_idle().then_some(now);
        if tasks[step.current].is_idle() {
            let start = if matches!(turn, Turn::First) { time.start } else { start };
            idle.length = idle.length.saturating_add(now - start);
        } else if !matches!(turn, Turn::Broken) {
            self.turns.entry(step.current).or_default().add(now - start, before);
        }
    }
}
