//! Turns a capture of memory into its events.
//!
//! A sample is in the slice in which it was allocated. So the slices add up to what is in use, and a steady leak has a
//! part in each. Until here, its event's id is the number of its [`MemoryEvent`].

use std::mem::take;
use std::time::Duration;

use crate::binary::stacks::Captured;
use crate::model::profile::memory::{MemoryAccount, MemoryEvent};
use crate::model::profile::{Event, EventId, Sample, Slice, StackId, ThreadId};

/// How things stand at the end of a period.
pub struct Levels {
    /// The one to lead with first.
    pub events: Vec<(MemoryEvent, Event)>,
    /// Each with its time in the period.
    pub samples: Vec<(Duration, Sample)>,
    pub account: MemoryAccount,
}

pub fn sample_of(
    event: MemoryEvent,
    (thread, stack): (ThreadId, StackId),
    count: u64,
    weight: u64,
) -> Sample {
    Sample { event: EventId(event as u16), stack, thread, cpu: None, count, weight, offset: None }
}

impl Levels {
    pub fn add_to(self, captured: &mut Captured) {
        for (time, sample) in self.samples {
            captured.stacks.add(time, sample);
        }
        captured.stacks.close();
        let id_of = |EventId(number): EventId| {
            self.events
                .iter()
                .position(|(event, _)| *event as u16 == number)
                .map(|it| EventId(it as u16))
        };
        for slice in &mut captured.stacks.slices {
            let kept = take(&mut slice.samples)
                .into_iter()
                .filter_map(|it| Some(Sample { event: id_of(it.event)?, ..it }));
            *slice = Slice::new(slice.time.clone(), kept.collect());
        }
        captured.events = self.events.into_iter().map(|(_, event)| event).collect();
        captured.header.memory = Some(self.account);
    }
}
