//! Takes samples out of a profile: by a filter, a time or an event.

use std::ops::Range;
use std::time::Duration;

use crate::model::profile::{Event, EventId, MOST_EVENTS, Offset, Profile, Sample, Slice};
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

    /// Drops the events that have neither samples nor losses, if there are as many as only a glob
    /// gives. The last one stays if no other does.
    pub fn drop_silent_events(&mut self) {
        if self.events.len() <= MOST_EVENTS {
            return;
        }
        let has_losses = |event: &Event| event.lost_by_cause().any(|(_, lost)| lost > 0);
        let mut is_kept: Vec<bool> = self.events.iter().map(has_losses).collect();
        self.samples().for_each(|sample| is_kept[usize::from(sample.event.0)] = true);
        is_kept[self.events.len() - 1] |= !is_kept.contains(&true);
        let mut ids = Vec::new();
        for (event, is_kept) in std::mem::take(&mut self.events).into_iter().zip(is_kept) {
            ids.push(EventId(self.events.len() as u16));
            self.events.extend(is_kept.then_some(event));
        }
        for sample in self.slices.iter_mut().flat_map(|slice| &mut slice.samples) {
            sample.event = ids[usize::from(sample.event.0)];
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
        self.retain_tasks(filter);
        self.drop_unused();
        if let Some(ignored) = &filter.ignore {
            self.embedded_code.iter_mut().for_each(|it| it.forget(|name| ignored.is_match(name)));
        }
    }

    /// Drops the tasks and their names that `filter` rejects.
    pub fn retain_tasks(&mut self, filter: &Filter) {
        self.tasks.retain_mut(|task| {
            task.names.retain(|it| filter.keeps_task(task.pid, task.tid, &it.name));
            !task.names.is_empty()
        });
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

    /// Keeps the samples that are in `time`, and the parts of waits that are. Gives the range that
    /// they cover, since a sample with no time of its own comes and goes with its slice.
    pub fn retain_time(&mut self, time: &Range<Duration>) -> Option<Range<Duration>> {
        let whole = self.slices_for(time)?;
        let (has_timeline, end) = (self.has_timeline(), self.end());
        let is_exact = |moment: Duration| {
            let slice = self.slices.iter().find(|slice| slice.time.contains(&moment));
            has_timeline && slice.is_none_or(|it| it.samples.is_empty() || it.has_times())
        };
        let last = time.end.min(end).saturating_sub(Duration::from_nanos(1));
        let exact = if is_exact(time.start) { time.start } else { whole.start }
            ..if is_exact(last) { time.end.min(end) } else { whole.end };
        let time = if exact.is_empty() { whole } else { exact };
        // A period's last samples may have been taken just after its end.
        let kept = time.start..if time.end < end { time.end } else { Duration::MAX };
        for slice in &mut self.slices {
            let (start, middle) = (slice.time.start, (slice.time.start + slice.time.end) / 2);
            slice.samples.retain_mut(|sample| match sample.offset.map(|it| start + it.get()) {
                None => kept.contains(&middle),
                Some(at) if !self.threads[sample.thread.0 as usize].is_waiting() => {
                    kept.contains(&at)
                }
                Some(at) => {
                    let until = at + Duration::from_nanos(sample.weight);
                    let from = at.max(kept.start);
                    sample.offset = Offset::of(from.saturating_sub(start));
                    sample.weight = until.min(kept.end).saturating_sub(from).as_nanos() as u64;
                    sample.weight > 0
                }
            });
        }
        Some(time)
    }

    /// The same for several times, in the order of their starts. Gives the ranges that they cover,
    /// with a gap between any two.
    pub fn retain_times(&mut self, times: &[Range<Duration>]) -> Option<Vec<Range<Duration>>> {
        if let [time] = times {
            return Some(vec![self.retain_time(time)?]);
        }
        let all = self.slices.clone();
        let mut parts: Vec<(Range<Duration>, Vec<Slice>)> = Vec::new();
        for time in times {
            let mut cut = |time: &Range<Duration>| {
                self.slices.clone_from(&all);
                let covered = self.retain_time(time)?;
                self.slices.iter_mut().for_each(|slice| slice.samples.shrink_to_fit());
                Some((covered, std::mem::take(&mut self.slices)))
            };
            let mut part = cut(time)?;
            // Two times may fall into one slice, whose samples must count once.
            while let Some((last, _)) = parts.pop_if(|(last, _)| last.end >= part.0.start) {
                part = cut(&(last.start.min(part.0.start)..last.end.max(part.0.end)))?;
            }
            parts.push(part);
        }
        let (covered, parts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        self.slices = parts.into_iter().reduce(|mut all, part| {
            all.iter_mut().zip(part).for_each(|(all, part)| all.samples.extend(part.samples));
            all
        })?;
        Some(covered)
    }

    /// The range of the slices whose middle is in `time`, or else of the slice that holds the middle
    /// of `time`.
    fn slices_for(&self, time: &Range<Duration>) -> Option<Range<Duration>> {
        let middle = |time: &Range<Duration>| (time.start + time.end.min(self.end())) / 2;
        let is_within = |slice: &&Slice| time.contains(&middle(&slice.time));
        let is_around = |slice: &&Slice| slice.time.contains(&middle(time));
        let (first, last) = (self.slices.iter().find(is_within))
            .zip(self.slices.iter().rfind(is_within))
            .or_else(|| self.slices.iter().find(is_around).map(|only| (only, only)))?;
        Some(first.time.start..last.time.end)
    }
}
