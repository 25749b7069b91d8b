//! How a long run is doing.

use std::time::SystemTime;

use super::profile::{Cost, Losses, Profile};
use super::query::summary::{Summary, View};

/// The counts are since the start of the run.
#[derive(Clone, Default)]
pub struct Health {
    pub samples: u64,
    pub lost: Losses,
    /// Of the last period.
    pub whole_stacks: Option<f64>,
    pub cost: Option<Cost>,
    pub last_period: Option<SystemTime>,
    /// Periods, by what became of them.
    pub written: u64,
    pub unwritten: u64,
    pub pushed: u64,
    /// The store has refused some or all of each.
    pub refused: u64,
    /// Removed before the store had them.
    pub dropped: u64,
    /// The periods that the store has yet to get, and their bytes.
    pub waiting: (u64, u64),
    pub last_push: Option<SystemTime>,
}

impl Health {
    pub fn see(&mut self, period: &Profile) {
        self.samples += period.samples().map(|sample| sample.count).sum::<u64>();
        self.lost =
            period.events.iter().filter_map(|event| event.lost).fold(self.lost, Losses::plus);
        self.whole_stacks = Summary::each(period, &View::default())[0].wholeness().share();
        (self.cost, self.last_period) = (period.header.cost, Some(SystemTime::now()));
    }
}
