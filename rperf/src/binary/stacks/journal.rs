//! The samples that have been added since the last checkpoint.

use std::time::Duration;

use crate::model::profile::Sample;

/// The entries of one block. A copy frees each block once it has read it, and so takes its place.
const BLOCK: usize = 4096;

#[derive(Clone, Copy)]
pub enum When {
    At(Duration),
    /// A wait, by its start.
    Since(Duration),
}

#[derive(Default)]
pub struct Journal {
    /// The samples that have been added since the last copy, if copies are wanted.
    pub entries: Option<Vec<Vec<(When, Sample)>>>,
    /// When the last copy was taken, and how many addresses there were.
    pub copied: Duration,
    pub addresses: usize,
}

impl Journal {
    pub fn note(&mut self, time: Duration, sample: Sample) {
        self.push((When::At(time), sample));
    }

    /// Notes a wait, less the part that an earlier copy holds.
    pub fn note_wait(&mut self, begun: Duration, wait: Sample) {
        let saved = self.copied.saturating_sub(begun).as_nanos() as u64;
        let unsaved = Sample { weight: wait.weight.saturating_sub(saved), ..wait };
        self.push((When::Since(begun), unsaved));
    }

    fn push(&mut self, entry: (When, Sample)) {
        let Some(blocks) = &mut self.entries else { return };
        match blocks.last_mut() {
            Some(block) if block.len() < BLOCK => block.push(entry),
            _ => blocks.push(vec![entry]),
        }
    }
}
