//! Dates the lines of a perf map. The map has no times, so its size is polled.

use std::collections::VecDeque;
use std::time::Duration;

use super::lines::{self, WrittenOffsets};
use crate::base::units::Timestamp;
use crate::binary::history::{Found, History};

/// A larger growth is not read line by line, and is taken to cover every address.
pub const LARGEST_BATCH: u64 = 256 << 10;

/// The poll interval doubles while nothing changes, up to the first of these if there is a map, or
/// else the second.
const LONGEST_PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// There is no map, or it is empty.
    Silent,
    Settled,
    /// The map grew recently, so it must be polled often.
    Brisk,
}

/// Lines that were written between two polls.
struct Batch {
    after: Timestamp,
    before: Timestamp,
}

#[derive(Default)]
pub struct Growth {
    /// The bytes of the complete lines seen so far.
    pub size: u32,
    pub last_look: Timestamp,
    pause: Duration,
    batches: VecDeque<Batch>,
    /// For each address over time, the end offset of its latest line. A line counts from the
    /// earliest time that it may have been written.
    ends: History<u32>,
}

impl Growth {
    pub fn is_due(&self, now: Timestamp) -> bool {
        now.since(self.last_look) >= self.pause
    }

    pub fn activity(&self) -> Activity {
        match self.size {
            0 => Activity::Silent,
            _ if self.pause < LONGEST_PAUSES[0] / 2 => Activity::Brisk,
            _ => Activity::Settled,
        }
    }

    pub fn saw_no_change(&mut self, now: Timestamp) {
        let longest = LONGEST_PAUSES[usize::from(self.size == 0)];
        (self.last_look, self.pause) = (now, (self.pause * 2).clamp(SHORTEST_PAUSE, longest));
    }

    /// Takes in the bytes that follow those seen so far. An incomplete last line is left for later.
    pub fn saw_more(&mut self, now: Timestamp, bytes: &[u8]) {
        let whole = &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1)];
        if whole.is_empty() {
            return self.saw_no_change(now);
        }
        let after = self.begin_batch(now);
        for line in lines::parse(whole) {
            self.ends.insert(line.addresses, after, self.size + line.end);
        }
        self.size += whole.len() as u32;
    }

    /// For a map that has been rewritten, or has grown by too much to read.
    pub fn saw_size(&mut self, now: Timestamp, size: u32) {
        let after = self.begin_batch(now);
        self.ends.insert(0..u64::MAX, after, size);
        self.size = size;
    }

    /// How much of the map was written during the samples of `address`. The map must have been
    /// polled since `last`.
    pub fn written(&self, address: u64, first: Timestamp, last: Timestamp) -> WrittenOffsets {
        let end_at = |time: Timestamp| match self.ends.find(address, &(time..=time)) {
            Found::One(&end) => end,
            _ => 0,
        };
        let unsure = self.batches.get(self.batches.partition_point(|it| it.before <= first));
        let sure_until = unsure.map_or(last, |batch| Timestamp(batch.after.0 - 1).min(last));
        WrittenOffsets { surely: end_at(sure_until), maybe: end_at(last) }
    }

    pub fn forget_before(&mut self, time: Timestamp) {
        while self.batches.pop_front_if(|batch| batch.before < time).is_some() {}
        self.ends.forget_before(self.batches.front().map_or(time, |batch| batch.after.min(time)));
    }

    fn begin_batch(&mut self, now: Timestamp) -> Timestamp {
        let after = Timestamp(self.last_look.0 + 1);
        self.batches.push_back(Batch { after, before: now });
        (self.last_look, self.pause) = (now, SHORTEST_PAUSE);
        after
    }
}
