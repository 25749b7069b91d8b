//! The last few periods of a live capture as one profile, in which each counts half as much as the
//! next.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Header, Profile};

/// An older one would be under a thirtieth of the whole.
const MOST_PERIODS: usize = 4;

pub struct Fading {
    /// The oldest first, and faded as far as each is old.
    periods: VecDeque<Profile>,
    /// That of a period. Without it, only the last one counts.
    half_life: Option<Duration>,
}

impl Fading {
    pub fn new(half_life: Option<Duration>) -> Self {
        Self { periods: VecDeque::new(), half_life }
    }

    pub fn add(&mut self, period: Profile) {
        let kept = if self.half_life.is_some() { MOST_PERIODS - 1 } else { 0 };
        self.periods.drain(..self.periods.len().saturating_sub(kept));
        self.periods.iter_mut().for_each(halve);
        self.periods.push_back(period);
    }

    pub fn clear(&mut self) {
        self.periods.clear();
    }

    /// What the CPUs and rperf did is told of the last period.
    pub fn profile(&self) -> Option<Profile> {
        let (first, last) = (&self.periods.front()?.header, &self.periods.back()?.header);
        let mut profile = Profile::one_after_another(self.periods.iter().cloned().collect());
        let (started, duration) = (first.started, profile.header.duration);
        profile.header = Header { started, duration, half_life: self.half_life, ..last.clone() };
        Some(profile)
    }
}

/// Its time is halved too, so that a weight over a time is still a number of CPUs.
fn halve(period: &mut Profile) {
    period.header.duration /= 2;
    // What is lost to rounding goes to the next sample, since a weight can be as small as one.
    let mut odd = vec![0; period.events.len()];
    for slice in &mut period.slices {
        slice.time = slice.time.start / 2..slice.time.end / 2;
        for sample in &mut slice.samples {
            let odd = &mut odd[usize::from(sample.event.0)];
            let weight = sample.weight.saturating_add(*odd);
            (sample.weight, *odd) = (weight / 2, weight % 2);
        }
    }
}
