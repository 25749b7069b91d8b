//! The slowest events of a histogram, each with its stack.

use std::cmp::Reverse;

use rperf_common::counts::CountKey;
use rperf_common::trace::state::TraceEvent;

use crate::base::units::Timestamp;
use crate::model::profile::{StackId, ThreadId};

/// How many are kept.
const MOST: usize = 20;

pub struct KeptEvent {
    pub event: TraceEvent,
    /// `None` until the stack is resolved, or if none could be taken.
    pub stack: Option<(ThreadId, StackId)>,
}

/// The slowest first.
#[derive(Default)]
pub struct Slowest(pub Vec<KeptEvent>);

impl Slowest {
    pub fn add(&mut self, event: &TraceEvent) {
        let place =
            self.0.partition_point(|slow| Reverse(slow.event.value) <= Reverse(event.value));
        self.0.insert(place, KeptEvent { event: *event, stack: None });
        self.0.truncate(MOST);
    }

    /// The value that a further event must exceed to be kept.
    pub fn bar(&self) -> Option<u64> {
        self.0.get(MOST - 1).map(|last| last.event.value)
    }

    pub fn place(
        &mut self,
        mut find: impl FnMut(&CountKey, Timestamp) -> Option<(ThreadId, StackId)>,
    ) {
        for slow in self.0.iter_mut().filter(|it| it.stack.is_none() && it.event.stack.is_taken()) {
            slow.stack = find(&slow.event.stack, Timestamp(slow.event.stack_time));
        }
    }
}
