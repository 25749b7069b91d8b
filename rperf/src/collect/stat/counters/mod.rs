//! A plan's open events, and what they read.

mod opening;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use log::warn;

use self::opening::Opening;
use super::counts::{Counts, Row, Value};
use super::slots::{self, Slot, Spot};
use super::times::CpuTime;
use super::{Plan, Split};
use crate::base::error::{Context, Result};
use crate::base::units::Pid;
use crate::measure::event::Tool;
use crate::measure::target::{Scope, Target};
use crate::os::descriptors;
use crate::os::perf_event::{PerfEvent, Reading};

/// For how long to start again each time that a thread is born while the events are being opened.
const PATIENCE: Duration = Duration::from_secs(2);

/// One group in the kernel, its leader first.
struct Opened {
    slot: usize,
    /// Each event, with the index of its counter.
    members: Vec<(usize, PerfEvent)>,
    /// The PMU that it is bound to, if it is.
    pmu: Option<String>,
    reads_as_group: bool,
    starts_at_exec: bool,
}

/// What became of one counter in one slot.
#[derive(Clone, Copy, Default)]
struct Cell {
    /// On how many spots it was tried.
    spots: usize,
    is_refused: bool,
    is_open: bool,
}

pub struct Counters {
    slots: Vec<Slot>,
    opened: Vec<Opened>,
    /// By slot, then by counter.
    cells: Vec<Vec<Cell>>,
}

/// Everything counted from the start up to some moment.
pub struct Totals {
    pub elapsed: Duration,
    /// `None` if it is not known.
    pub cpu_time: Option<CpuTime>,
    /// By slot, then by counter.
    readings: Vec<Vec<Reading>>,
}

impl Counters {
    pub fn open(
        plan: &mut Plan,
        target: &Target,
        launched: Option<Pid>,
        at_once: bool,
    ) -> Result<Self> {
        descriptors::raise_limit().cannot("raise the limit on open files")?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let slots = slots::slots(plan, target, launched);
            let cells = vec![vec![Cell::default(); plan.counters.len()]; slots.len()];
            let counters = Self { slots, opened: Vec::new(), cells };
            let mut opening =
                Opening { plan, target, at_exec: launched.is_some() && at_once, counters };
            if !opening.open_all()? {
                continue;
            }
            // A process that has inherited only a part of a group keeps it from being read.
            if opening.counters.has_unreadable_group() && Instant::now() <= deadline {
                continue;
            }
            // A thread born meanwhile may have inherited all, some or none of the events.
            if !opening.counters.has_missed_a_thread(&target.scope) {
                return Ok(opening.counters);
            }
            if Instant::now() > deadline {
                warn!("the target keeps starting threads, so a few of them may go uncounted");
                return Ok(opening.counters);
            }
        }
    }

    pub fn enable(&self) -> Result<()> {
        let mut waiting = self.opened.iter().filter(|group| !group.starts_at_exec);
        waiting.try_for_each(|group| group.members[0].1.enable()).cannot("start counting")
    }

    pub fn disable(&self) -> Result<()> {
        self.opened
            .iter()
            .try_for_each(|group| group.members[0].1.disable())
            .cannot("stop counting")
    }

    pub fn zero(&self) -> Totals {
        let readings =
            self.cells.iter().map(|cells| vec![Reading::default(); cells.len()]).collect();
        Totals { elapsed: Duration::ZERO, cpu_time: Some(CpuTime::default()), readings }
    }

    pub fn read(&self, elapsed: Duration, cpu_time: Option<CpuTime>) -> Result<Totals> {
        let mut totals = Totals { elapsed, cpu_time, ..self.zero() };
        for group in &self.opened {
            let leader = &group.members[0].1;
            let readings = if group.reads_as_group {
                leader.read_group(group.members.len())
            } else {
                leader.read().map(|reading| vec![reading])
            };
            for ((counter, _), reading) in
                group.members.iter().zip(readings.cannot("read a counter")?)
            {
                let sum = &mut totals.readings[group.slot][*counter];
                sum.count = sum.count.wrapping_add(reading.count);
                sum.enabled += reading.enabled;
                sum.running += reading.running;
            }
        }
        Ok(totals)
    }

    /// What was counted between two moments.
    pub fn counts(&self, plan: &Plan, before: &Totals, now: &Totals) -> Counts {
        let (elapsed, cpu_time) = (
            now.elapsed.saturating_sub(before.elapsed),
            now.cpu_time.zip(before.cpu_time).map(|(now, before)| now.since(before)),
        );
        let mut rows = Vec::new();
        for (slot, cells) in self.cells.iter().enumerate() {
            for (index, (cell, counter)) in cells.iter().zip(&plan.counters).enumerate() {
                let (before, now) = (before.readings[slot][index], now.readings[slot][index]);
                let reading = Reading {
                    count: now.count.saturating_sub(before.count),
                    enabled: now.enabled.saturating_sub(before.enabled),
                    running: now.running.saturating_sub(before.running),
                };
                let (value, reading) = match counter.event.tool {
                    Some(_) if slot > 0 => continue,
                    Some(tool) => {
                        let time = match tool {
                            Tool::Duration => Some(elapsed),
                            Tool::User => cpu_time.map(|time| time.user),
                            Tool::System => cpu_time.map(|time| time.system),
                        };
                        let count = time.unwrap_or_default().as_nanos() as u64;
                        let value =
                            time.map_or(Value::NotCounted, |_| Value::Counted(count as f64));
                        (value, Reading { count, enabled: count, running: count })
                    }
                    None if cell.spots == 0 && plan.split != Split::None => continue,
                    None if cell.is_refused && !cell.is_open => (Value::NotSupported, reading),
                    None => (Value::of(reading, plan.scale), reading),
                };
                let (enabled, running) = (reading.enabled, reading.running);
                rows.push(Row {
                    slot,
                    counter: index,
                    cpus: cell.spots.max(1),
                    value,
                    enabled,
                    running,
                    spread: None,
                });
            }
        }
        let labels = self.slots.iter().map(|slot| slot.label.clone()).collect();
        Counts { counters: plan.counters.clone(), split: plan.split, labels, rows, elapsed }
    }

    fn has_unreadable_group(&self) -> bool {
        let mut groups = self.opened.iter().filter(|group| group.reads_as_group);
        groups.any(|group| group.members[0].1.read_group(group.members.len()).is_err())
    }

    fn has_missed_a_thread(&self, scope: &Scope) -> bool {
        let known = || -> HashSet<Spot> {
            self.slots.iter().flat_map(|slot| &slot.spots).copied().collect()
        };
        matches!(scope, Scope::Processes { .. }) && {
            let known = known();
            slots::threads(scope).into_iter().any(|thread| !known.contains(&Spot::Thread(thread)))
        }
    }
}
