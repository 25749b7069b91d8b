//! Takes samples out of a profile: by a filter, a time or an event.

use std::ops::Range;
use std::time::Duration;

use crate::model::profile::{EventId, Profile, Sample, Slice};
use crate::model::query::filter::Filter;

impl Profile {
    /// Leaves only one event.
    pub fn choose_event(&mut self, id: EventId) {
        self.retain(|sample| sample.event == id);
        self.events = vec![self.events.swap_remove(id.0.into())];
        for sample in self.slices.iter_mut().flat_map(|slice| &mut slice.samples) {
            sample.event = EventId(0);
        }
    }

    pub fn retain(&mut self, keeps: impl Fn(&Sample) -> bool) {
        for slice in &mut self.slices {
            slice.samples.retain(&keeps);
        }
    }

    /// Drops the samples that `filter` rejects, and then every thread, name and embedded code that
    /// no sample refers to.
    pub fn keep_only(&mut self, filter: &Filter) {
        let before = self.samples().count();
        self.forget_target_unless_in(filter);
        self.retain(filter.compile(self));
        self.header.is_partial |= self.samples().count() < before;
        self.drop_unused();
        if let Some(ignored) = &filter.ignore {
            self.embedded_code.iter_mut().for_each(|it| it.forget(|name| ignored.is_match(name)));
        }
    }

    /// Clears the target's description if it could name a task that `filter` leaves out.
    pub fn forget_target_unless_in(&mut self, filter: &Filter) {
        let chooses_tasks =
            !(filter.comms.is_empty() && filter.pids.is_empty() && filter.tids.is_empty());
        let target = &mut self.header.target;
        if chooses_tasks && ["`", "process", "thread"].iter().any(|it| target.starts_with(it)) {
            target.clear();
        }
    }

    /// Keeps the slices whose middle is in `time`, or else the slice that holds the middle of
    /// `time`. Gives the range that they cover.
    pub fn retain_time(&mut self, time: &Range<Duration>) -> Option<Range<Duration>> {
        let middle = |time: &Range<Duration>| (time.start + time.end.min(self.end())) / 2;
        let is_within = |slice: &Slice| time.contains(&middle(&slice.time));
        let is_around = |slice: &Slice| slice.time.contains(&middle(time));
        let first = self.slices.iter().position(is_within);
        let chosen = first
            .zip(self.slices.iter().rposition(is_within))
            .or_else(|| self.slices.iter().position(is_around).map(|only| (only, only)));
        let (first, last) = chosen?;
        for (index, slice) in self.slices.iter_mut().enumerate() {
            if !(first..=last).contains(&index) {
                slice.samples = Vec::new();
            }
        }
        Some(self.slices[first].time.start..self.slices[last].time.end)
    }
}
