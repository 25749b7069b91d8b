//! Unsymbolized stacks and their samples: what a capture or a `perf.data` yields.

pub mod addresses;
pub mod checkpoint;
mod journal;

use std::hash::BuildHasher;
use std::mem::take;
use std::time::Duration;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use indexmap::IndexSet;

use self::addresses::Addresses;
use self::journal::Journal;
use super::call_chain::CallChain;
use super::code::{Address, Code};
use crate::model::profile::task::Task;
use crate::model::profile::{
    Bound, Event, Header, LocationId, Offset, Sample, Slice, StackId, Thread, ThreadId, Truncation,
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
    pub tasks: Vec<Task>,
}

#[derive(Default)]
pub struct Stacks {
    pub addresses: Addresses,
    /// Indexed by [`StackId`].
    pub paths: Vec<Box<[LocationId]>>,
    /// Half of each path's hash, and its id. Growing the table then reads no path.
    path_index: HashTable<(u32, StackId)>,
    hasher: RandomState,
    pub threads: IndexSet<Thread, RandomState>,
    pub slices: Vec<Slice>,
    /// The samples of the current slice.
    open: Vec<Sample>,
    bound: Bound<MOST_SAMPLES>,
    frames: usize,
    journal: Journal,
    /// Whether a sample that stands for only itself keeps its time.
    keeps_times: bool,
    /// Whether a wait has added a part to a slice that had ended, since the last one ended.
    has_split_waits: bool,
}

impl Stacks {
    pub fn new(keeps_times: bool) -> Self {
        Self { keeps_times, ..Self::default() }
    }

    pub fn stack_id(&mut self, frames: &CallChain) -> StackId {
        let most = match (self.frames / MOST_FRAMES).max(self.addresses.len() / MOST_ADDRESSES) {
            0 => usize::MAX,
            1 => FEW_FRAMES,
            _ => 0,
        };
        if frames.len() <= most {
            return self.intern(frames);
        }
        let known = frames.addresses().map(|it| self.addresses.find(&it.code, it.offset));
        let known = known.collect::<Option<Vec<LocationId>>>().and_then(|it| self.find(&it).ok());
        let marker = Address::of(Code::Truncated(Truncation::TooDeep));
        known.unwrap_or_else(|| {
            self.intern(&frames.addresses().take(most).chain([marker]).collect())
        })
    }

    fn intern(&mut self, frames: &CallChain) -> StackId {
        let mut path = Vec::with_capacity(frames.len());
        frames.runs().for_each(|(code, offsets)| self.addresses.intern(code, offsets, &mut path));
        self.find(&path).unwrap_or_else(|hash| {
            let id = StackId(self.paths.len() as u32);
            self.path_index.insert_unique(widened(hash), (hash, id), |&(hash, _)| widened(hash));
            self.frames += path.len();
            self.paths.push(path.into());
            id
        })
    }

    /// The path's id, or else its hash.
    fn find(&self, path: &[LocationId]) -> Result<StackId, u32> {
        let hash = self.hasher.hash_one(bytemuck::must_cast_slice::<LocationId, u8>(path)) as u32;
        let is_it =
            |&(own, id): &(u32, StackId)| own == hash && *self.paths[id.0 as usize] == *path;
        self.path_index.find(widened(hash), is_it).map(|&(_, id)| id).ok_or(hash)
    }

    pub fn thread_id(&mut self, thread: &Thread) -> ThreadId {
        let known = self.threads.get_index_of(thread);
        ThreadId(known.unwrap_or_else(|| self.threads.insert_full(thread.clone()).0) as u32)
    }

    /// Adds a sample that was taken at `time` after the start, to a slice that may have ended.
    pub fn add(&mut self, time: Duration, sample: Sample) {
        self.journal
            .note(if self.keeps_times { time } else { time.min(self.open_since()) }, sample);
        self.add_to(self.slices.partition_point(|slice| slice.time.end <= time), time, sample);
    }

    /// Spreads a wait over the slices that it spans. The last one gets its count.
    pub fn add_wait(&mut self, begun: Duration, mut wait: Sample) {
        self.journal.note_wait(begun, wait);
        let mut index = self.slices.partition_point(|slice| slice.time.end <= begun);
        while let Some(slice) = self.slices.get(index) {
            let weight =
                slice.time.end.saturating_sub(slice.time.start.max(begun)).as_nanos() as u64;
            if weight >= wait.weight {
                break;
            }
            // The parts of several waits that were added up have no one time.
            let part = Sample { count: 0, weight, ..wait };
            self.add_to(index, if wait.count > 1 { Duration::MAX } else { begun }, part);
            (index, wait.weight) = (index + 1, wait.weight - weight);
            self.has_split_waits = true;
        }
        self.add_to(index, begun, wait);
        self.stay_bounded();
    }

    /// `index` is of a slice, or past them all for the open one.
    fn add_to(&mut self, index: usize, time: Duration, mut sample: Sample) {
        let start = self.slices.get(index).map_or_else(|| self.open_since(), |it| it.time.start);
        if self.keeps_times && sample.count <= 1 && start >= self.bound.timed_from {
            sample.offset = Offset::of(time.saturating_sub(start));
        }
        let Some(slice) = self.slices.get_mut(index) else { return self.open.push(sample) };
        self.bound.count(&sample);
        slice.add_late(sample);
    }

    fn open_since(&self) -> Duration {
        self.slices.last().map_or(Duration::ZERO, |slice| slice.time.end)
    }

    /// Ends the current slice, which began at the end of the last one.
    pub fn end_slice(&mut self, end: Duration) {
        let slice = Slice::new(self.open_since()..end, take(&mut self.open));
        slice.samples.iter().for_each(|sample| self.bound.count(sample));
        // Most waits that span a slice's end have ended by the next, and left a part in the first.
        if let Some(before) = self.slices.last_mut().filter(|_| take(&mut self.has_split_waits)) {
            self.bound.add_up(before);
        }
        self.slices.push(slice);
        self.stay_bounded();
    }

    /// Moves the samples that came after the last slice's end into that slice.
    pub fn close(&mut self) {
        if let Some(last) = self.slices.last_mut() {
            last.adopt(last.time.end, self.open.drain(..));
        }
    }

    /// Merges the older half of the slices in pairs, when that is due.
    fn stay_bounded(&mut self) {
        self.bound.keep(&mut self.slices, |slices| {
            let newer = slices.split_off(slices.len() / 2);
            *slices = slices.chunks(2).map(Slice::merged).chain(newer).collect();
        });
    }
}

/// The table uses both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Cpu;
    use crate::model::profile::{EventId, MOST_TIMED, PackedCpu};

    fn sample(stack: u32) -> Sample {
        let (stack, thread, event, cpu) =
            (StackId(stack), ThreadId(0), EventId(0), PackedCpu::of(Cpu(0)));
        Sample { stack, thread, event, cpu, count: 2, weight: 5, offset: None }
    }

    #[test]
    fn past_its_budget_a_timeline_keeps_the_newest_times_and_all_sums() {
        let (mut stacks, seconds) = (Stacks::new(true), MOST_TIMED as u64 / 100_000 + 3);
        for second in 0..seconds {
            for step in 0..100_000 {
                let time = Duration::from_micros(second * 1_000_000 + step * 10);
                stacks.add(time, Sample { count: 1, ..sample(0) });
            }
            stacks.end_slice(Duration::from_secs(second + 1));
        }
        let has_times: Vec<bool> = stacks.slices.iter().map(Slice::has_times).collect();
        assert_eq!(has_times, (0..seconds).map(|second| second >= 3).collect::<Vec<_>>());
        assert_eq!(
            (stacks.slices[2].samples.len(), stacks.slices[2].samples[0].count),
            (1, 100_000)
        );
        let last = stacks.slices.last().unwrap();
        assert_eq!(
            last.time_of(&last.samples[7]),
            Some(last.time.start + Duration::from_micros(70))
        );
    }

    #[test]
    fn a_long_run_stays_bounded_and_keeps_its_totals() {
        let mut stacks = Stacks::default();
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
