//! A plan's open events, and what they read.

mod opening;
mod pause;

use std::time::Duration;

use self::pause::{Pause, Readings};
use super::plan::Counter;
use super::probes::ProbeCounter;
use super::slots::Slot;
use super::{CountPlan, metrics};
use crate::base::error::{Context, Result};
use crate::measure::event::Tool;
use crate::measure::target::{Scope, Target};
use crate::model::stat::counts::{CountRow, CountValue, Counts};
use crate::model::stat::cpu_time::CpuTime;
use crate::model::stat::split::Split;
use crate::os::perf_event::{PerfEvent, Reading};

/// One group in the kernel, its leader first.
struct OpenGroup {
    slot: usize,
    /// Each event, with the index of its counter.
    members: Vec<(usize, PerfEvent)>,
    /// The PMU that the group is bound to, if any.
    pmu: Option<String>,
    reads_as_group: bool,
    starts_at_exec: bool,
}

/// The outcome of opening one counter in one slot.
#[derive(Clone, Copy, Default)]
struct CounterStatus {
    /// The number of spots on which it was tried.
    spots: usize,
    is_refused: bool,
    is_open: bool,
}

pub struct Counters {
    slots: Vec<Slot>,
    opened: Vec<OpenGroup>,
    probes: Vec<ProbeCounter>,
    /// By slot, then by counter.
    cells: Vec<Vec<CounterStatus>>,
    pause: Pause,
}

/// Everything counted from the start up to some moment.
pub struct Totals {
    pub elapsed: Duration,
    /// `None` if it is not known.
    pub cpu_time: Option<CpuTime>,
    readings: Readings,
}

impl Counters {
    /// Starts those that the kernel will not start at the command's `exec`.
    pub fn enable(&mut self, target: &Target) -> Result<()> {
        if !self.pause.is_holding() {
            self.probes.iter_mut().for_each(ProbeCounter::start);
        }
        // If a CPU has other events, a cgroup's clock there leaps by the time since its last use.
        // The leap may count as time without a counter, by which the count would be scaled up. It
        // comes by the first stop at the latest, so that is provoked and left out.
        let has_cgroups = matches!(target.scope, Scope::Cgroups(_));
        for group in self.opened.iter().filter(|group| !group.starts_at_exec) {
            let leader = &group.members[0].1;
            if has_cgroups {
                leader.enable().and_then(|()| leader.disable()).cannot("start counting")?;
            }
            leader.enable().cannot("start counting")?;
        }
        if has_cgroups && !self.pause.is_holding() {
            self.pause = Pause::Over(self.read_events()?);
        }
        Ok(())
    }

    pub fn disable(&mut self) -> Result<()> {
        self.probes.iter_mut().for_each(ProbeCounter::stop);
        self.opened
            .iter()
            .try_for_each(|group| group.members[0].1.disable())
            .cannot("stop counting")
    }

    pub fn pause(&mut self) -> Result<()> {
        self.probes.iter_mut().for_each(ProbeCounter::stop);
        self.pause.begin(self.read_events()?);
        Ok(())
    }

    pub fn resume(&mut self) -> Result<()> {
        self.probes.iter_mut().for_each(ProbeCounter::start);
        self.pause.end(self.read_events()?);
        Ok(())
    }

    pub fn zero(&self) -> Totals {
        let readings =
            self.cells.iter().map(|cells| vec![Reading::default(); cells.len()]).collect();
        Totals { elapsed: Duration::ZERO, cpu_time: Some(CpuTime::default()), readings }
    }

    fn read_events(&self) -> Result<Readings> {
        let mut totals = self.zero();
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
        Ok(totals.readings)
    }

    pub fn read(&mut self, elapsed: Duration, cpu_time: Option<CpuTime>) -> Result<Totals> {
        let mut totals =
            Totals { elapsed, cpu_time, readings: self.pause.apply(self.read_events()?) };
        let (is_one_row, time) = (self.slots.len() == 1, elapsed.as_nanos() as u64);
        for probe in &mut self.probes {
            let (index, hits) = (probe.index, probe.read());
            for (slot, readings) in self.slots.iter().zip(&mut totals.readings) {
                let own = slot.spots.iter().filter_map(|spot| hits.get(spot));
                let count = if is_one_row { hits.values().sum() } else { own.sum() };
                readings[index] = Reading { count, enabled: time, running: time };
            }
        }
        Ok(totals)
    }

    /// What was counted between two moments.
    pub fn counts(&self, plan: &CountPlan, before: &Totals, now: &Totals) -> Counts {
        let (elapsed, cpu_time) = (
            now.elapsed.saturating_sub(before.elapsed),
            now.cpu_time.zip(before.cpu_time).map(|(now, before)| now.since(before)),
        );
        let mut rows = Vec::new();
        for (slot, cells) in self.cells.iter().enumerate() {
            for (index, (cell, counter)) in cells.iter().zip(&plan.counters).enumerate() {
                let reading = now.readings[slot][index].since(before.readings[slot][index]);
                let (value, reading) = match counter.event.tool {
                    Some(_) if slot > 0 => continue,
                    Some(tool) => {
                        let time = match tool {
                            Tool::Duration => Some(elapsed),
                            Tool::User => cpu_time.map(|time| time.user),
                            Tool::System => cpu_time.map(|time| time.system),
                        };
                        let count = time.unwrap_or_default().as_nanos() as u64;
                        let value = time
                            .map_or(CountValue::NotCounted, |_| CountValue::Counted(count as f64));
                        (value, Reading { count, enabled: count, running: count })
                    }
                    None if cell.spots == 0 && plan.split != Split::None => continue,
                    None if cell.is_refused && !cell.is_open => (CountValue::NotSupported, reading),
                    None => (value_of(reading, plan.scale), reading),
                };
                let (enabled, running) = (reading.enabled, reading.running);
                rows.push(CountRow {
                    slot,
                    counter: index,
                    cpus: cell.spots.max(1),
                    value,
                    enabled,
                    running,
                    spread: None,
                    metric: None,
                });
            }
        }
        let labels = self.slots.iter().map(|slot| slot.label.clone()).collect();
        let counters = plan.counters.iter().map(Counter::shown).collect();
        let mut counts =
            Counts { counters, split: plan.split, labels, rows, figures: Vec::new(), elapsed };
        metrics::add(&mut counts, plan);
        counts
    }
}

fn value_of(reading: Reading, scale: bool) -> CountValue {
    match reading {
        Reading { running: 0, .. } => CountValue::NotCounted,
        Reading { count, enabled, running } if scale && running < enabled => {
            CountValue::Counted((count as f64 * enabled as f64 / running as f64).round())
        }
        Reading { count, .. } => CountValue::Counted(count as f64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_scaled_by_the_time_that_it_ran() {
        let quarter = Reading { count: 10, enabled: 400, running: 100 };
        assert_eq!(value_of(quarter, true), CountValue::Counted(40.0));
        assert_eq!(value_of(quarter, false), CountValue::Counted(10.0));
        assert_eq!(
            value_of(Reading { running: 0, count: 0, ..quarter }, true),
            CountValue::NotCounted
        );
    }
}
