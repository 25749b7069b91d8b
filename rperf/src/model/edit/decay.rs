//! Decay for `top`: the last few periods as one profile, each weighing half as much as the next.

use std::collections::VecDeque;
use std::mem::take;
use std::time::{Duration, SystemTime};

use super::builder::ProfileBuilder;
use crate::model::profile::names::agree_on_overloads;
use crate::model::profile::{EventId, Header, Losses, Profile};

/// An older period would weigh under a thirtieth of the whole.
pub const MOST_PERIODS: usize = 4;

/// Every so many periods, the entries that only expired samples used are dropped.
const BETWEEN_SWEEPS: usize = 6;

/// What the merged profile does not keep about one period.
struct PeriodInfo {
    started: Option<SystemTime>,
    slices: usize,
    /// By event.
    lost: Vec<Losses>,
}

pub struct Decay {
    builder: ProfileBuilder,
    /// The oldest first.
    periods: VecDeque<PeriodInfo>,
    added: usize,
    /// The length of a period. With `None`, only the last period counts.
    half_life: Option<Duration>,
}

impl Decay {
    pub fn new(half_life: Option<Duration>) -> Self {
        Self { builder: ProfileBuilder::default(), periods: VecDeque::new(), added: 0, half_life }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.half_life);
    }

    /// The merged profile. Its CPU usage and rperf's cost are those of the last period.
    pub fn profile(&self) -> Option<&Profile> {
        self.periods.front().map(|_| &self.builder.profile)
    }

    pub fn add(&mut self, mut new: Profile) {
        let ids: Vec<EventId> = (0..new.events.len() as u16).map(EventId).collect();
        // What is in use is told whole by each period.
        self.half_life = self.half_life.filter(|_| !new.is_of_memory());
        self.halve(&ids);
        self.periods.push_back(PeriodInfo {
            started: new.header.started,
            slices: new.slices.len(),
            lost: new.events.iter().map(|event| event.lost.unwrap_or_default()).collect(),
        });
        agree_on_overloads(&mut [&mut self.builder.profile, &mut new]);
        let (header, mut events) = (take(&mut new.header), take(&mut new.events));
        for (index, event) in events.iter_mut().enumerate() {
            event.lost = self.periods.iter().map(|period| period.lost[index]).reduce(Losses::plus);
        }
        let (slices, start) = (self.builder.absorb(new, &ids), self.builder.profile.end());
        let all = &mut self.builder.profile;
        all.slices.extend(slices.into_iter().map(|slice| slice.later_by(start)));
        let (started, duration) = (self.periods[0].started, start + header.duration);
        all.header = Header { started, duration, half_life: self.half_life, ..header };
        all.events = events;
        self.builder.settle();
    }

    /// Halves all weights. Times are halved too, so that weight over time is still a number of
    /// CPUs.
    fn halve(&mut self, events: &[EventId]) {
        if self.half_life.is_none() {
            self.clear();
        }
        let slices = &mut self.builder.profile.slices;
        if self.periods.len() == MOST_PERIODS {
            slices.drain(..self.periods.pop_front().map_or(0, |oldest| oldest.slices));
        }
        let start = slices.first().map_or(Duration::ZERO, |slice| slice.time.start);
        let halved = |time: Duration| time.saturating_sub(start) / 2;
        // The remainder carries to the next sample, since a weight can be as small as one.
        let mut odd = vec![0; events.len()];
        for slice in slices {
            slice.time = halved(slice.time.start)..halved(slice.time.end);
            for sample in &mut slice.samples {
                let odd = &mut odd[usize::from(sample.event.0)];
                let weight = sample.weight.saturating_add(*odd);
                (sample.weight, *odd) = (weight / 2, weight % 2);
            }
        }
        self.added += 1;
        if self.added.is_multiple_of(BETWEEN_SWEEPS) {
            let old = take(&mut self.builder).profile;
            self.builder.profile.slices = self.builder.absorb(old, events);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::format::folded;

    #[test]
    fn old_periods_count_less_and_then_leave_nothing_behind() {
        let mut decay = Decay::new(Some(Duration::from_secs(1)));
        for period in 0..100 {
            decay.add(folded::read(&format!("main;work{period} 800")).unwrap());
        }
        let profile = decay.profile().unwrap();
        let leaf = |it: &crate::model::profile::Sample| {
            &profile[profile[profile[it.stack][0]].symbol()].name
        };
        let found: Vec<_> = profile.samples().map(|it| (leaf(it).as_str(), it.weight)).collect();
        assert_eq!(found, [("work96", 100), ("work97", 200), ("work98", 400), ("work99", 800)]);
        assert!(profile.functions.len() <= 1 + MOST_PERIODS + BETWEEN_SWEEPS);
    }
}
