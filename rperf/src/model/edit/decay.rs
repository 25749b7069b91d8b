//! The last few periods of a live capture as one profile, in which each counts half as much as the
//! next.

use std::collections::VecDeque;
use std::mem::take;
use std::time::{Duration, SystemTime};

use super::builder::Builder;
use crate::model::profile::names::agree_on_overloads;
use crate::model::profile::{EventId, Header, Losses, Profile};

/// An older one would be under a thirtieth of the whole.
pub const MOST_PERIODS: usize = 4;

/// What only faded samples referred to is dropped once in so many periods.
const BETWEEN_SWEEPS: usize = 6;

/// What its part of the profile does not tell.
struct Period {
    started: Option<SystemTime>,
    slices: usize,
    /// By event.
    lost: Vec<Losses>,
}

pub struct Fading {
    builder: Builder,
    /// The oldest first.
    periods: VecDeque<Period>,
    added: usize,
    /// That of a period. Without it, only the last one counts.
    half_life: Option<Duration>,
}

impl Fading {
    pub fn new(half_life: Option<Duration>) -> Self {
        Self { builder: Builder::default(), periods: VecDeque::new(), added: 0, half_life }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.half_life);
    }

    /// What the CPUs and rperf did is told of the last period.
    pub fn profile(&self) -> Option<&Profile> {
        self.periods.front().map(|_| &self.builder.profile)
    }

    pub fn add(&mut self, mut new: Profile) {
        let ids: Vec<EventId> = (0..new.events.len() as u16).map(EventId).collect();
        self.fade(&ids);
        self.periods.push_back(Period {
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
    }

    /// Times are halved too, so that a weight over a time is still a number of CPUs.
    fn fade(&mut self, events: &[EventId]) {
        if self.half_life.is_none() {
            self.clear();
        }
        let slices = &mut self.builder.profile.slices;
        if self.periods.len() == MOST_PERIODS {
            slices.drain(..self.periods.pop_front().map_or(0, |oldest| oldest.slices));
        }
        let start = slices.first().map_or(Duration::ZERO, |slice| slice.time.start);
        let halved = |time: Duration| time.saturating_sub(start) / 2;
        // What is lost to rounding goes to the next sample, since a weight can be as small as one.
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
        let mut fading = Fading::new(Some(Duration::from_secs(1)));
        for period in 0..100 {
            fading.add(folded::read(&format!("main;work{period} 800")).unwrap());
        }
        let profile = fading.profile().unwrap();
        let leaf = |it: &crate::model::profile::Sample| {
            &profile[profile[profile[it.stack][0]].symbol()].name
        };
        let found: Vec<_> = profile.samples().map(|it| (leaf(it).as_str(), it.weight)).collect();
        assert_eq!(found, [("work96", 100), ("work97", 200), ("work98", 400), ("work99", 800)]);
        assert!(profile.functions.len() <= 1 + MOST_PERIODS + BETWEEN_SWEEPS);
    }
}
