//! Leaves out what events count while `--control` has them disabled.
//!
//! The events themselves run on. A task that is forked while the kernel switches an inherited event
//! can miss the switch, and a script forks right after it has sent its command.

use crate::os::perf_event::Reading;

/// By slot, then by counter.
pub type Readings = Vec<Vec<Reading>>;

pub enum Pause {
    Never,
    /// What had been counted when the pause began.
    Holding(Readings),
    /// What the events counted in all pauses.
    Over(Readings),
}

impl Pause {
    pub fn is_holding(&self) -> bool {
        matches!(self, Self::Holding(_))
    }

    pub fn begin(&mut self, raw: Readings) {
        *self = Self::Holding(self.apply(raw));
    }

    pub fn end(&mut self, raw: Readings) {
        if let Self::Holding(counted) = self {
            *self = Self::Over(since(raw, counted));
        }
    }

    /// What was counted outside the pauses, given what the events read now.
    pub fn apply(&self, raw: Readings) -> Readings {
        match self {
            Self::Never => raw,
            Self::Holding(counted) => counted.clone(),
            Self::Over(left_out) => since(raw, left_out),
        }
    }
}

fn since(mut now: Readings, before: &[Vec<Reading>]) -> Readings {
    for (now, before) in now.iter_mut().flatten().zip(before.iter().flatten()) {
        *now = now.since(*before);
    }
    now
}
