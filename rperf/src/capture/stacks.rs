//! What a capture yields: a profile but for the names.

use std::collections::HashMap;
use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::code::{Address, Code};
use crate::profile::{Cut, LocationId, Sample, Slice, StackId, Thread, ThreadId};

/// Past this many samples in all slices, the older slices are merged in pairs.
const MOST_SAMPLES: usize = 1 << 20;

/// Past this many frames in all stacks, or so many addresses, a new stack keeps only a few frames.
/// Past twice as many it keeps none.
pub const MOST_FRAMES: usize = 1 << 26;
const MOST_ADDRESSES: usize = 1 << 21;
pub const FEW_FRAMES: usize = 32;

#[derive(Clone, Copy)]
enum When {
    At(Duration),
    /// A wait.
    Since(Duration),
}

#[derive(Clone, Default)]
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
    frames: usize,
    /// The samples that have been added since the last copy, if copies are wanted.
    journal: Option<Vec<(When, Sample)>>,
    /// When that copy was taken.
    copied: Duration,
}

impl Stacks {
    pub fn stack_id(&mut self, mut frames: Vec<Address>) -> StackId {
        let most = match (self.frames / MOST_FRAMES).max(self.addresses.len() / MOST_ADDRESSES) {
            0 => usize::MAX,
            1 => FEW_FRAMES,
            _ => 0,
        };
        if frames.len() > most {
            let known =
                frames.iter().map(|it| Some(LocationId(self.addresses.get_index_of(it)? as u32)));
            let known: Option<Box<[LocationId]>> = known.collect();
            if let Some(id) = known.and_then(|path| self.paths.get_index_of(&path)) {
                return StackId(id as u32);
            }
            frames.truncate(most);
            frames.push(Address { code: Code::Truncated(Cut::TooDeep), offset: 0 });
        }
        let depth = frames.len();
        let locations =
            frames.into_iter().map(|frame| LocationId(self.addresses.insert_full(frame).0 as u32));
        let (id, is_new) = self.paths.insert_full(locations.collect());
        self.frames += if is_new { depth } else { 0 };
        StackId(id as u32)
    }

    pub fn keep_journal(&mut self) {
        self.journal = Some(Vec::new());
    }

    /// Starts afresh.
    pub fn take(&mut self) -> Self {
        let journal = self.journal.take().map(|_| Vec::new());
        std::mem::replace(self, Self { journal, ..Self::default() })
    }

    /// Of what has been added since the last copy, or of the `whole`, up to `now`. `waits` are the
    /// parts within that time of those that have not ended.
    pub fn take_copy(&mut self, now: Duration, whole: bool, waits: Vec<Sample>) -> Self {
        let recent = self.journal.as_mut().map(std::mem::take).filter(|_| !whole);
        let before = std::mem::replace(&mut self.copied, now);
        let (mut copy, origin) =
            if whole { (self.clone(), Duration::ZERO) } else { (Self::default(), before) };
        let ends =
            self.slices.iter().map(|slice| slice.time.end).filter(|&end| !whole && end > origin);
        ends.for_each(|end| copy.end_slice(end.saturating_sub(origin)));
        let waits = waits
            .into_iter()
            .map(|it| (When::Since(now.saturating_sub(Duration::from_nanos(it.weight))), it));
        let mut known = HashMap::new();
        for (when, sample) in recent.into_iter().flatten().chain(waits) {
            let stack = *known.entry(sample.stack).or_insert_with(|| {
                let path = self.paths[sample.stack.0 as usize].iter();
                copy.stack_id(path.map(|at| self.addresses[at.0 as usize].clone()).collect())
            });
            let thread = copy.thread_id(self.threads[sample.thread.0 as usize].clone());
            let sample = Sample { stack, thread, ..sample };
            match when {
                When::At(time) => copy.add(time.saturating_sub(origin), sample),
                When::Since(begun) => copy.add_wait(begun.saturating_sub(origin), sample),
            }
        }
        copy.end_slice(now.saturating_sub(origin));
        copy
    }

    pub fn thread_id(&mut self, thread: Thread) -> ThreadId {
        ThreadId(self.threads.insert_full(thread).0 as u32)
    }

    /// Adds a sample that was taken at `time` after the start, to a slice that may have ended.
    pub fn add(&mut self, time: Duration, sample: Sample) {
        let open = self.slices.last().map_or(Duration::ZERO, |last| last.time.end);
        self.journal
            .iter_mut()
            .for_each(|journal| journal.push((When::At(time.min(open)), sample)));
        let slice = self.slices.partition_point(|slice| slice.time.end <= time);
        self.held += usize::from(slice < self.slices.len());
        self.slices.get_mut(slice).map_or(&mut self.open, |slice| &mut slice.samples).push(sample);
    }

    /// Each slice that it has lasted through gets its part, and the last one its count.
    pub fn add_wait(&mut self, begun: Duration, mut wait: Sample) {
        let unsaved =
            wait.weight.saturating_sub(self.copied.saturating_sub(begun).as_nanos() as u64);
        let entry = (When::Since(begun), Sample { weight: unsaved, ..wait });
        self.journal.iter_mut().for_each(|journal| journal.push(entry));
        let first = self.slices.partition_point(|slice| slice.time.end <= begun);
        let mut rest = &mut self.open;
        for slice in &mut self.slices[first..] {
            self.held += 1;
            let weight =
                slice.time.end.saturating_sub(slice.time.start.max(begun)).as_nanos() as u64;
            if weight >= wait.weight {
                rest = &mut slice.samples;
                break;
            }
            slice.samples.push(Sample { count: 0, weight, ..wait });
            wait.weight -= weight;
        }
        rest.push(wait);
        self.stay_bounded();
    }

    /// It runs from the end of the last one.
    pub fn end_slice(&mut self, end: Duration) {
        let start = self.slices.last().map_or(Duration::ZERO, |slice| slice.time.end);
        let slice = Slice::new(start..end, std::mem::take(&mut self.open));
        self.held += slice.samples.len();
        self.slices.push(slice);
        self.stay_bounded();
    }

    /// What has come after the last slice's end goes into that one.
    pub fn close(&mut self) {
        self.slices.last_mut().into_iter().for_each(|last| last.samples.append(&mut self.open));
    }

    fn stay_bounded(&mut self) {
        // Samples that all differ do not merge, so each try waits until there are half as many more.
        if self.held > MOST_SAMPLES.max(self.held_after_merge / 2 * 3) {
            self.merge_older_half();
        }
    }

    fn merge_older_half(&mut self) {
        let newer = self.slices.split_off(self.slices.len() / 2);
        let merged = self.slices.chunks(2).map(Slice::merged);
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
            (0..10_000).for_each(|stack| stacks.add(Duration::MAX, sample(stack)));
            stacks.end_slice(Duration::from_secs(second));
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
