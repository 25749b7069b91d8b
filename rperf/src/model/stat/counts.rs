//! What was counted. Nothing here makes a system call.

use std::collections::HashMap;
use std::time::Duration;

use statrs::statistics::Statistics;

use super::figure::Figures;
use super::split::Split;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CountValue {
    /// Before the event's own scale.
    Counted(f64),
    /// It opened, but never ran.
    NotCounted,
    NotSupported,
}

impl CountValue {
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Counted(number) => Some(number),
            _ => None,
        }
    }
}

/// An event, as its rows show it.
#[derive(Clone)]
pub struct CountedEvent {
    pub name: String,
    /// The vendor's name, if `name` is a code.
    pub known_as: Option<String>,
    /// What one count is worth in `unit`.
    pub scale: f64,
    pub unit: String,
    pub cgroup: Option<String>,
}

/// A figure that is derived from counts, such as instructions per cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShownMetric {
    pub value: f64,
    pub decimals: usize,
    pub is_percent: bool,
    pub unit: &'static str,
}

/// One counter in one slot.
#[derive(Clone, Copy, Debug)]
pub struct CountRow {
    pub slot: usize,
    pub counter: usize,
    /// The number of CPUs on which the counter was opened.
    pub cpus: usize,
    pub value: CountValue,
    /// The nanoseconds for which the event was enabled, and those in which it had a hardware
    /// counter.
    pub enabled: u64,
    pub running: u64,
    /// Over several runs, the standard error of the mean in percent of it.
    pub spread: Option<f64>,
    pub metric: Option<ShownMetric>,
}

#[derive(Clone)]
pub struct Counts {
    pub counters: Vec<CountedEvent>,
    pub split: Split,
    /// The label of each slot.
    pub labels: Vec<String>,
    pub rows: Vec<CountRow>,
    pub figures: Vec<Figures>,
    pub elapsed: Duration,
}

/// A mean, and its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    pub value: f64,
    pub error: f64,
}

impl Mean {
    pub fn of(values: &[f64]) -> Self {
        let error =
            if values.len() > 1 { values.std_dev() / (values.len() as f64).sqrt() } else { 0.0 };
        Self { value: values.mean(), error }
    }

    pub fn percent(self) -> f64 {
        if self.value > 0.0 { 100.0 * self.error / self.value } else { 0.0 }
    }
}

impl Counts {
    /// The mean of at least one run. A row is averaged over the runs in which it was counted.
    pub fn mean(runs: &[Self]) -> Self {
        let mut rows: HashMap<(&str, usize), Vec<&CountRow>> = HashMap::new();
        for run in runs {
            for row in run.rows.iter().filter(|row| row.value.number().is_some()) {
                rows.entry((&run.labels[row.slot], row.counter)).or_default().push(row);
            }
        }
        let mut mean = runs[runs.len() - 1].clone();
        mean.elapsed = runs.iter().map(|run| run.elapsed).sum::<Duration>() / runs.len() as u32;
        for row in &mut mean.rows {
            (row.spread, row.metric) = (Some(0.0), None);
            if let Some(all) = rows.get(&(mean.labels[row.slot].as_str(), row.counter)) {
                let values = Mean::of(
                    &all.iter().filter_map(|row| row.value.number()).collect::<Vec<f64>>(),
                );
                let average =
                    |of: fn(&&CountRow) -> u64| all.iter().map(of).sum::<u64>() / all.len() as u64;
                (row.enabled, row.running) =
                    (average(|row| row.enabled), average(|row| row.running));
                (row.value, row.spread) =
                    (CountValue::Counted(values.value), Some(values.percent()));
            }
        }
        mean
    }

    /// The rows in `perf`'s order.
    pub fn sorted_rows(&self) -> Vec<&CountRow> {
        let mut rows: Vec<&CountRow> = self.rows.iter().collect();
        let size = |row: &CountRow| row.value.number().unwrap_or(-1.0);
        match self.split {
            Split::Cpu => rows.sort_by_key(|row| row.counter),
            Split::Thread => {
                rows.sort_by(|a, b| a.counter.cmp(&b.counter).then(size(b).total_cmp(&size(a))));
            }
            _ => {}
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spread_is_the_standard_error_of_the_mean() {
        assert!((Mean::of(&[90.0, 110.0]).percent() - 10.0).abs() < 1e-9);
        assert_eq!(
            [Mean::of(&[5.0]).percent(), Mean::of(&[0.0, 0.0]).percent()].map(f64::to_bits),
            [0, 0]
        );
    }
}
