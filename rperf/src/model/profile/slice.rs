//! The samples of a stretch of time.

use std::ops::Range;
use std::time::Duration;

use super::tables::{Offset, Sample};

#[derive(Clone)]
pub struct Slice {
    /// From the start of the profile.
    pub time: Range<Duration>,
    pub samples: Vec<Sample>,
}

impl Slice {
    /// Adds up those of `samples` that are alike and have no times.
    pub fn new(time: Range<Duration>, mut samples: Vec<Sample>) -> Self {
        let key = |it: &Sample| (it.event, it.thread, it.cpu, it.stack);
        let mut timed = Vec::new();
        if samples.iter().any(|it| it.offset.is_some()) {
            timed = samples;
            samples = timed.extract_if(.., |it| it.offset.is_none()).collect();
        }
        samples.sort_unstable_by_key(key);
        samples.dedup_by(|next, sum| {
            let alike = key(next) == key(sum);
            if alike {
                sum.count = sum.count.saturating_add(next.count);
                sum.weight = sum.weight.saturating_add(next.weight);
            }
            alike
        });
        if !timed.is_empty() {
            timed.append(&mut samples);
            samples = timed;
        }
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

    /// Merges adjacent slices, without their samples' times. `slices` must not be empty.
    pub fn merged(slices: &[Self]) -> Self {
        let samples = slices.iter().flat_map(|slice| &slice.samples);
        let samples = samples.map(|&sample| Sample { offset: None, ..sample }).collect();
        Self::new(slices[0].time.start..slices[slices.len() - 1].time.end, samples)
    }

    pub fn has_times(&self) -> bool {
        self.samples.iter().any(|sample| sample.offset.is_some())
    }

    /// The time of one of its samples, from the start of the profile.
    pub fn time_of(&self, sample: &Sample) -> Option<Duration> {
        Some(self.time.start + sample.offset?.get())
    }

    /// Takes in the samples of a slice that began at `start`.
    pub fn adopt(&mut self, start: Duration, samples: impl IntoIterator<Item = Sample>) {
        let moved =
            |offset: Offset| Offset::of((start + offset.get()).saturating_sub(self.time.start));
        let samples =
            samples.into_iter().map(|it| Sample { offset: it.offset.and_then(moved), ..it });
        self.samples.extend(samples);
    }
}

/// The most samples that keep their own times. They take 32 bytes each.
pub const MOST_TIMED: usize = 4_000_000;

/// Limits a run of slices to [`MOST_TIMED`] samples with times and about `MOST` others. The oldest
/// slices lose their times, and are then merged.
#[derive(Clone, Default)]
pub struct Bound<const MOST: usize> {
    /// The samples of all slices: without times, and with.
    held: [usize; 2],
    held_after_merge: usize,
    /// The slices before this time have lost their times.
    pub timed_from: Duration,
}

impl<const MOST: usize> Bound<MOST> {
    /// Call it for each sample that is added to the slices.
    pub fn count(&mut self, sample: &Sample) {
        self.held[usize::from(sample.offset.is_some())] += 1;
    }

    /// Adds up the samples of one of the slices that have become alike since it ended.
    pub fn add_up(&mut self, slice: &mut Slice) {
        let before = slice.samples.len();
        *slice = Slice::new(slice.time.clone(), std::mem::take(&mut slice.samples));
        self.held[0] -= before - slice.samples.len();
    }

    pub fn recount(&mut self, slices: &[Slice]) {
        self.held = [0; 2];
        slices.iter().flat_map(|slice| &slice.samples).for_each(|sample| self.count(sample));
    }

    pub fn keep(&mut self, slices: &mut Vec<Slice>, merge: impl FnOnce(&mut Vec<Slice>)) {
        if self.held[1] > MOST_TIMED {
            let first = slices.partition_point(|it| it.time.start < self.timed_from);
            for slice in &mut slices[first..] {
                for sample in &slice.samples {
                    self.held[usize::from(sample.offset.is_some())] -= 1;
                }
                *slice = Slice::merged(std::slice::from_ref(slice));
                (self.held[0], self.timed_from) =
                    (self.held[0] + slice.samples.len(), slice.time.end);
                if self.held[1] <= MOST_TIMED {
                    break;
                }
            }
        }
        // Distinct samples do not merge, so after each merge wait until there are half as many
        // again.
        if self.held[0] > MOST.max(self.held_after_merge / 2 * 3) {
            let timed = slices.iter().position(Slice::has_times).unwrap_or(slices.len());
            let timed = slices.split_off(timed);
            if !slices.is_empty() {
                merge(slices);
            }
            slices.extend(timed);
            self.recount(slices);
            self.held_after_merge = self.held[0];
        }
    }
}
