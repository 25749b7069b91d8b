//! Unsymbolized stacks and their samples: what a capture or a `perf.data` yields.

pub mod checkpoint;
mod journal;

use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use self::journal::Journal;
use super::code::{Address, Code};
use crate::model::profile::{
    Bound, Event, Header, LocationId, Sample, Slice, StackId, Thread, ThreadId, Truncation,
};

/// Past this many samples in all slices, the older slices are merged in pairs.
const MOST_SAMPLES: usize = 1 << 20;

/// Past this many frames in all stacks, or `MOST_ADDRESSES` addresses, a new stack keeps only
/// `FEW_FRAMES`. Past twice as many it keeps none.
pub const MOST_FRAMES: usize = 1 << 26;
const MOST_ADDRESSES: usize = 1 << 21;
pub const FEW_FRAMES: usize = 32;

pub struct Captured {
    pub header: Header,
    pub events: Vec<Event>,
    pub stacks: Stacks,
}

#[derive(Clone, Default)]
pub struct Stacks {
    /// Indexed by [`LocationId`].
    pub addresses: IndexSet<Address, RandomState>,
    /// Indexed by [`StackId`].
    pub paths: IndexSet<Box<[LocationId]>, RandomState>,
    pub threads: IndexSet<Thread, RandomState>,
    pub slices: Vec<Slice>,
    /// The samples of the current slice.
    open: Vec<Sample>,
    bound: Bound<MOST_SAMPLES>,
    frames: usize,
    journal: Journal,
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
            frames.push(Address { code: Code::Truncated(Truncation::TooDeep), offset: 0 });
        }
        let path = frames.iter().map(|frame| self.location_id(frame)).collect();
        self.path_id(path)
    }

    fn location_id(&mut self, address: &Address) -> LocationId {
        let known = self.addresses.get_index_of(address);
        LocationId(known.unwrap_or_else(|| self.addresses.insert_full(address.clone()).0) as u32)
    }

    fn path_id(&mut self, path: Box<[LocationId]>) -> StackId {
        let depth = path.len();
        let (id, is_new) = self.paths.insert_full(path);
        self.frames += if is_new { depth } else { 0 };
        StackId(id as u32)
    }

    pub fn thread_id(&mut self, thread: Thread) -> ThreadId {
        ThreadId(self.threads.insert_full(thread).0 as u32)
    }

    /// Adds a sample that was taken at `time` after the start, to a slice that may have ended.
    pub fn add(&mut self, time: Duration, sample: Sample) {
        let open = self.slices.last().map_or(Duration::ZERO, |last| last.time.end);
        self.journal.note(time.min(open), sample);
        let slice = self.slices.partition_point(|slice| slice.time.end <= time);
        self.bound.held += usize::from(slice < self.slices.len());
        self.slices.get_mut(slice).map_or(&mut self.open, |slice| &mut slice.samples).push(sample);
    }

    /// Spreads a wait over the slices that it spans. The last one gets its count.
    pub fn add_wait(&mut self, begun: Duration, mut wait: Sample) {
        self.journal.note_wait(begun, wait);
        let first = self.slices.partition_point(|slice| slice.time.end <= begun);
        let mut rest = &mut self.open;
        for slice in &mut self.slices[first..] {
            self.bound.held += 1;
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

    /// Ends the current slice, which began at the end of the last one.
    pub fn end_slice(&mut self, end: Duration) {
        let start = self.slices.last().map_or(Duration::ZERO, |slice| slice.time.end);
        let slice = Slice::new(start..end, std::mem::take(&mut self.open));
        self.bound.held += slice.samples.len();
        self.slices.push(slice);
        self.stay_bounded();
    }

    /// Moves the samples that came after the last slice's end into that slice.
    pub fn close(&mut self) {
        self.slices.last_mut().into_iter().for_each(|last| last.samples.append(&mut self.open));
    }

    /// Merges the older half of the slices in pairs, when that is due.
    fn stay_bounded(&mut self) {
        self.bound.keep(&mut self.slices, |slices| {
            let newer = slices.split_off(slices.len() / 2);
            *slices = slices.chunks(2).map(Slice::merged).chain(newer).collect();
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Cpu;

    #[test]
    fn a_long_run_stays_bounded_and_keeps_its_totals() {
        let mut stacks = Stacks::default();
        let sample = |stack| Sample {
            stack: StackId(stack),
            thread: ThreadId(0),
            event: crate::model::profile::EventId(0),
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
