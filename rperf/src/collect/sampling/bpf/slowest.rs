//! The slowest events of a histogram, each with its stack.

use std::cmp::Reverse;

use rperf_common::counts::Key;
use rperf_common::trace::state::Occurrence;

use crate::base::units::Timestamp;
use crate::model::profile::{StackId, ThreadId};

/// How many are kept.
const MOST: usize = 20;

pub struct Slow {
    pub event: Occurrence,
    /// `None` until it is known, and if none could be taken.
    pub stack: Option<(ThreadId, StackId)>,
}

/// The slowest first.
#[derive(Default)]
pub struct Slowest(pub Vec<Slow>);

impl Slowest {
    pub fn add(&mut self, event: &Occurrence) {
        let place =
            self.0.partition_point(|slow| Reverse(slow.event.value) <= Reverse(event.value));
        self.0.insert(place, Slow { event: *event, stack: None });
        self.0.truncate(MOST);
    }

    /// What a further one must exceed to be kept.
    pub fn bar(&self) -> Option<u64> {
        self.0.get(MOST - 1).map(|last| last.event.value)
    }

    pub fn place(&mut self, mut find: impl FnMut(&Key, Timestamp) -> Option<(ThreadId, StackId)>) {
        for slow in self.0.iter_mut().filter(|it| it.stack.is_none() && it.event.stack.is_taken()) {
            slow.stack = find(&slow.event.stack, Timestamp(slow.event.stack_time));
        }
    }
}
