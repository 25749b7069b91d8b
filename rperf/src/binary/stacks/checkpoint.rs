//! Copies of the stacks, or of what has been added to them lately, for checkpoints.

use std::mem::{replace, take};
use std::time::Duration;

use foldhash::HashMap;

use super::Stacks;
use super::journal::{Journal, JournalEntries};
use crate::model::profile::{Sample, StackId};

impl Stacks {
    pub fn keep_journal(&mut self) {
        self.journal.entries = Some(JournalEntries::default());
    }

    /// Takes all stacks and samples, leaving none.
    pub fn take(&mut self) -> Self {
        let entries = self.journal.entries.take().map(|_| JournalEntries::default());
        let journal = Journal { entries, ..Journal::default() };
        replace(self, Self { journal, ..Self::new(self.keeps_times) })
    }

    /// Copies the samples added since the last copy, or all of them if `whole`, up to `now`.
    /// `waits` are the parts of the open waits that fall in that time.
    ///
    /// A copy has only the addresses that are new. Its paths go on referring to them as if they
    /// followed those of the earlier copies.
    pub fn take_copy(&mut self, now: Duration, whole: bool, waits: Vec<Sample>) -> Self {
        let recent = self.journal.entries.as_mut().map(take).filter(|_| !whole).unwrap_or_default();
        let before = replace(&mut self.journal.copied, now);
        let addresses = replace(&mut self.journal.addresses, self.addresses.len());
        let (origin, first) = if whole { (Duration::ZERO, 0) } else { (before, addresses) };
        let mut copy =
            Self { addresses: self.addresses.from(first), ..Self::new(self.keeps_times) };
        // The ids in the copy, by those here.
        let (mut stacks, mut threads) = (HashMap::default(), HashMap::default());
        if whole {
            (copy.paths, copy.threads) = (self.paths.clone(), self.threads.clone());
            (copy.slices, copy.open) = (self.slices.clone(), self.open.clone());
            copy.bound = self.bound.clone();
        } else {
            let ends = self.slices.iter().map(|slice| slice.time.end).filter(|&end| end > origin);
            ends.for_each(|end| copy.end_slice(end.saturating_sub(origin)));
            stacks.reserve(self.paths.len().min(recent.samples.len() + recent.waits.len()));
        }
        let mut adopt = |copy: &mut Self, sample: Sample| {
            let stack = *stacks.entry(sample.stack).or_insert_with(|| {
                copy.paths.push(self.paths[sample.stack.0 as usize].clone());
                StackId(copy.paths.len() as u32 - 1)
            });
            let thread = *threads
                .entry(sample.thread)
                .or_insert_with(|| copy.thread_id(&self.threads[sample.thread.0 as usize]));
            Sample { stack, thread, ..sample }
        };
        for (time, sample) in recent.samples.drain() {
            let sample = adopt(&mut copy, sample);
            copy.add(time.saturating_sub(origin), sample);
        }
        let open =
            waits.into_iter().map(|it| (now.saturating_sub(Duration::from_nanos(it.weight)), it));
        for (begun, wait) in recent.waits.drain().chain(open) {
            let wait = adopt(&mut copy, wait);
            copy.add_wait(begun.saturating_sub(origin), wait);
        }
        copy.end_slice(now.saturating_sub(origin));
        copy.slices = copy.slices.into_iter().map(|slice| slice.later_by(origin)).collect();
        copy
    }
}
