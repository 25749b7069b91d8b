//! Copies of what has been added to the stacks lately, for checkpoints.

use std::mem::{replace, take};
use std::time::Duration;

use foldhash::HashMap;

use super::Stacks;
use crate::model::profile::Sample;

#[derive(Clone, Copy)]
enum When {
    At(Duration),
    /// A wait.
    Since(Duration),
}

#[derive(Clone, Default)]
pub struct Journal {
    /// The samples that have been added since the last copy, if copies are wanted.
    entries: Option<Vec<(When, Sample)>>,
    /// When that copy was taken.
    copied: Duration,
}

impl Journal {
    pub fn note(&mut self, time: Duration, sample: Sample) {
        self.entries.iter_mut().for_each(|entries| entries.push((When::At(time), sample)));
    }

    /// Without the part that an earlier copy has.
    pub fn note_wait(&mut self, begun: Duration, wait: Sample) {
        let saved = self.copied.saturating_sub(begun).as_nanos() as u64;
        let unsaved = Sample { weight: wait.weight.saturating_sub(saved), ..wait };
        self.entries.iter_mut().for_each(|entries| entries.push((When::Since(begun), unsaved)));
    }
}

impl Stacks {
    pub fn keep_journal(&mut self) {
        self.journal.entries = Some(Vec::new());
    }

    /// Starts afresh.
    pub fn take(&mut self) -> Self {
        let entries = self.journal.entries.take().map(|_| Vec::new());
        let journal = Journal { entries, ..Journal::default() };
        replace(self, Self { journal, ..Self::default() })
    }

    /// Of what has been added since the last copy, or of the `whole`, up to `now`. `waits` are the
    /// parts within that time of those that have not ended.
    pub fn take_copy(&mut self, now: Duration, whole: bool, waits: Vec<Sample>) -> Self {
        let recent = self.journal.entries.as_mut().map(take).filter(|_| !whole);
        let before = replace(&mut self.journal.copied, now);
        let (mut copy, origin) =
            if whole { (self.clone(), Duration::ZERO) } else { (Self::default(), before) };
        let ends =
            self.slices.iter().map(|slice| slice.time.end).filter(|&end| !whole && end > origin);
        ends.for_each(|end| copy.end_slice(end.saturating_sub(origin)));
        let waits = waits
            .into_iter()
            .map(|it| (When::Since(now.saturating_sub(Duration::from_nanos(it.weight))), it));
        // Each address and stack is looked up once, though most come many times.
        let (mut locations, mut known) = (HashMap::default(), HashMap::default());
        for (when, sample) in recent.into_iter().flatten().chain(waits) {
            let stack = *known.entry(sample.stack).or_insert_with(|| {
                let path = self.paths[sample.stack.0 as usize].iter();
                let path = path.map(|&at| {
                    let address = || &self.addresses[at.0 as usize];
                    *locations.entry(at).or_insert_with(|| copy.location_id(address()))
                });
                let path = path.collect();
                copy.path_id(path)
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
}
