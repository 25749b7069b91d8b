//! How a distribution changes over time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::tally::Tally;

/// A screen has room for no more.
const MOST_COLUMNS: usize = 64;

/// Counts by series and row. A row spans a power of two, and is keyed by its edge nearer to zero.
type Column = BTreeMap<(u32, i128), u64>;

/// A histogram for each step of time. When there are too many columns, they are merged in pairs.
pub struct Heatmap {
    /// The time of one column.
    pub step: Duration,
    pub columns: Vec<Column>,
}

impl Heatmap {
    pub fn new(step: Duration) -> Self {
        Self { step, columns: Vec::new() }
    }

    pub fn add(&mut self, interval: &Tally) {
        let middle = (interval.time.start + interval.time.end) / 2;
        let index = |step: Duration| (middle.as_nanos() / step.as_nanos()) as usize;
        while index(self.step) >= MOST_COLUMNS {
            self.step *= 2;
            let merged = self.columns.chunks(2).map(|pair| {
                let mut column = Column::new();
                for (&place, count) in pair.iter().flatten() {
                    *column.entry(place).or_default() += count;
                }
                column
            });
            self.columns = merged.collect();
        }
        let index = index(self.step);
        self.columns.resize(self.columns.len().max(index + 1), Column::new());
        for ((series, _), histogram) in &interval.histograms {
            for (low, high, count) in histogram.buckets() {
                let nearest = if low < 0 { high } else { low };
                let row = nearest
                    .unsigned_abs()
                    .checked_ilog2()
                    .map_or(0, |power| nearest.signum() << power);
                *self.columns[index].entry((*series, row)).or_default() += count;
            }
        }
    }
}
