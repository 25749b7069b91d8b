//! How often an event is sampled.

/// In nanoseconds.
pub const SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Samples per second on each CPU.
    Frequency(u64),
    /// Events per sample.
    Period(u64),
}

impl Rate {
    /// Events per sample, where that is fixed.
    pub fn period(self, is_clock: bool) -> Option<u64> {
        match self {
            Self::Frequency(hertz) => is_clock.then(|| SECOND / hertz),
            Self::Period(period) => Some(period),
        }
    }

    /// Samples per second on a busy CPU, where that is known.
    pub fn frequency(self, is_clock: bool) -> Option<u64> {
        match self {
            Self::Frequency(hertz) => Some(hertz),
            Self::Period(period) => is_clock.then(|| SECOND.div_ceil(period)),
        }
    }
}
