//! The samples of a stretch of time.

use std::ops::Range;
use std::time::Duration;

use super::tables::Sample;

#[derive(Clone)]
pub struct Slice {
    /// From the start of the profile.
    pub time: Range<Duration>,
    pub samples: Vec<Sample>,
}

impl Slice {
    /// Adds up those of `samples` that are alike.
    pub fn new(time: Range<Duration>, mut samples: Vec<Sample>) -> Self {
        let key = |sample: &Sample| (sample.event, sample.thread, sample.cpu, sample.stack);
        samples.sort_unstable_by_key(key);
        samples.dedup_by(|next, sum| {
            let alike = key(next) == key(sum);
            if alike {
                sum.count = sum.count.saturating_add(next.count);
                sum.weight = sum.weight.saturating_add(next.weight);
            }
            alike
        });
        samples.shrink_to_fit();
        Self { time, samples }
    }

    /// Adds a sample to a slice that has ended. It grows by little, since most waits are added so.
    pub fn add_late(&mut self, sample: Sample) {
        if self.samples.len() == self.samples.capacity() {
            self.samples.reserve_exact(self.samples.len() / 8 + 1);
        }
        self.samples.push(sample);
    }

    #[must_use]
    pub fn later_by(self, delay: Duration) -> Self {
        Self { time: delay + self.time.start..delay + self.time.end, ..self }
    }

    /// Merges adjacent slices. `slices` must not be empty.
    pub fn merged(slices: &[Self]) -> Self {
        let samples = slices.iter().flat_map(|slice| &slice.samples).copied().collect();
        Self::new(slices[0].time.start..slices[slices.len() - 1].time.end, samples)
    }
}

/// Limits a run of slices to about `MOST` samples, by merging slices.
#[derive(Clone, Default)]
pub struct Bound<const MOST: usize> {
    /// The samples of all slices.
    pub held: usize,
    held_after_merge: usize,
}

impl<const MOST: usize> Bound<MOST> {
    pub fn keep(&mut self, slices: &mut Vec<Slice>, merge: impl FnOnce(&mut Vec<Slice>)) {
        // Distinct samples do not merge, so after each merge wait until there are half as many
        // again.
        if self.held > MOST.max(self.held_after_merge / 2 * 3) {
            merge(slices);
            self.held = slices.iter().map(|slice| slice.samples.len()).sum();
            self.held_after_merge = self.held;
        }
    }
}
