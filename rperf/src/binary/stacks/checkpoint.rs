//! Copies of the stacks, or of what has been added to them lately, for checkpoints.

use std::mem::{replace, take};
use std::time::Duration;

use foldhash::HashMap;

use super::Stacks;
use super::journal::{Journal, When};
use crate::model::profile::Sample;

impl Stacks {
    pub fn keep_journal(&mut self) {
        self.journal.entries = Some(Vec::new());
    }

    /// Takes all stacks and samples, leaving none.
    pub fn take(&mut self) -> Self {
        let entries = self.journal.entries.take().map(|_| Vec::new());
        let journal = Journal { entries, ..Journal::default() };
        replace(self, Self { journal, ..Self::default() })
    }

    /// Copies the samples added since the last copy, or all of them if `whole`, up to `now`.
    /// `waits` are the parts of the open waits that fall in that time.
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
