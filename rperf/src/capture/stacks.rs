//! What a capture yields: a profile but for the names.

use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::code::Address;
use crate::profile::{LocationId, Sample, Slice, StackId, Thread, ThreadId};

/// Past this many samples in all slices, the older slices are merged in pairs.
const MOST_SAMPLES: usize = 1 << 20;

#[derive(Default)]
pub struct Stacks {
    /// Indexed by [`LocationId`].
    pub addresses: IndexSet<Address, RandomState>,
    /// Indexed by [`StackId`].
    pub paths: IndexSet<Box<[LocationId]>, RandomState>,
    pub threads: IndexSet<Thread, RandomState>,
    pub slices: Vec<Slice>,
    /// Those of the slice that has yet to end.
    open: Vec<Sample>,
    /// The samples of all slices, and how many of them the last merge left.
    held: usize,
    held_after_merge: usize,
}

impl Stacks {
    pub fn stack_id(&mut self, frames: Vec<Address>) -> StackId {
        let locations =
            frames.into_iter().map(|frame| LocationId(self.addresses.insert_full(frame).0 as u32));
        StackId(self.paths.insert_full(locations.collect()).0 as u32)
    }

    pub fn thread_id(&mut self, thread: Thread) -> ThreadId {
        ThreadId(self.threads.insert_full(thread).0 as u32)
    }

    /// Adds a sample that was taken at `time` after the start, to a slice that may have ended.
    pub fn add(&mut self, time: Duration, sample: Sample) {
        let slice = self.slices.partition_point(|slice| slice.time.end <= time);
        self.held += usize::from(slice < self.slices.len());
        self.slices.get_mut(slice).map_or(&mut self.open, |slice| &mut slice.samples).push(sample);
    }

    /// Adds a slice that runs from the end of the last one to `end`.
    pub fn push_slice(&mut self, end: Duration, mut samples: Vec<Sample>) {
        samples.append(&mut self.open);
        let start = self.slices.last().map_or(Duration::ZERO, |slice| slice.time.end);
        let slice = Slice::new(start..end, samples);
        self.held += slice.samples.len();
        self.slices.push(slice);
        // Samples that all differ do not merge, so each try waits until there are half as many more.
        if self.held > MOST_SAMPLES.max(self.held_after_merge / 2 * 3) {
            self.merge_older_half();
        }
    }

    fn merge_older_half(&mut self) {
        let newer = self.slices.split_off(self.slices.len() / 2);
        let merged = self.slices.chunks(2).map(|pair| {
            let samples = pair.iter().flat_map(|slice| &slice.samples).copied().collect();
            Slice::new(pair[0].time.start..pair[pair.len() - 1].time.end, samples)
        });
        self.slices = merged.chain(newer).collect();
        self.held = self.slices.iter().map(|slice| slice.samples.len()).sum();
        self.held_after_merge = self.held;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Cpu;

    #[test]
    fn a_long_run_stays_bounded_and_keeps_its_totals() {
        let mut stacks = Stacks::default();
        let sample = |stack| Sample {
            stack: StackId(stack),
            thread: ThreadId(0),
            event: crate::profile::EventId(0),
            cpu: Some(Cpu(0)),
            count: 2,
            weight: 5,
        };
        for second in 1..=200 {
            stacks.push_slice(Duration::from_secs(second), (0..10_000).map(sample).collect());
        }
        let samples = || stacks.slices.iter().flat_map(|slice| &slice.samples);
        assert!(samples().count() <= MOST_SAMPLES * 3 / 2);
        assert_eq!(samples().map(|sample| sample.count).sum::<u64>(), 200 * 10_000 * 2);
        assert_eq!(samples().map(|sample| sample.weight).sum::<u64>(), 200 * 10_000 * 5);
        assert!(stacks.slices.windows(2).all(|pair| pair[0].time.end == pair[1].time.start));
        assert_eq!(
            stacks.slices.last().unwrap().time,
            Duration::from_secs(199)..Duration::from_secs(200)
        );
    }
}
