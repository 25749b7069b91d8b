//! The samples that have been added since the last checkpoint.

use std::time::Duration;

use crate::model::profile::Sample;

/// The entries of one block. A copy frees each block once it has read it, and so takes its place.
const BLOCK: usize = 4096;

/// Samples, each with a time. That is kept in nanoseconds, which take half of a `Duration`.
#[derive(Default)]
pub struct TimedSamples(Vec<Vec<(u64, Sample)>>);

impl TimedSamples {
    fn push(&mut self, time: Duration, sample: Sample) {
        let entry = (time.as_nanos().try_into().unwrap_or(u64::MAX), sample);
        match self.0.last_mut() {
            Some(block) if block.len() < BLOCK => block.push(entry),
            _ => self.0.push(vec![entry]),
        }
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub fn drain(self) -> impl Iterator<Item = (Duration, Sample)> {
        self.0.into_iter().flatten().map(|(time, sample)| (Duration::from_nanos(time), sample))
    }
}

#[derive(Default)]
pub struct JournalEntries {
    pub samples: TimedSamples,
    /// By their starts.
    pub waits: TimedSamples,
}

#[derive(Default)]
pub struct Journal {
    /// The samples that have been added since the last copy, if copies are wanted.
    pub entries: Option<JournalEntries>,
    /// When the last copy was taken, and how many addresses there were.
    pub copied: Duration,
    pub addresses: usize,
}

impl Journal {
    pub fn note(&mut self, time: Duration, sample: Sample) {
        if let Some(entries) = &mut self.entries {
            entries.samples.push(time, sample);
        }
    }

    /// Notes a wait, less the part that an earlier copy holds.
    pub fn note_wait(&mut self, begun: Duration, wait: Sample) {
        let Some(entries) = &mut self.entries else { return };
        let saved = self.copied.saturating_sub(begun).as_nanos() as u64;
        let unsaved = Sample { weight: wait.weight.saturating_sub(saved), ..wait };
        entries.waits.push(begun, unsaved);
    }
}
