//! Detects samples that the kernel never delivered, from the event's own count.
//!
//! A stream is one event on one CPU. A clock is sampled by several streams with different periods.

use bytemuck::{Pod, Zeroable};

/// The most streams of one CPU. A clock stream's period, modulo this, is its index.
pub const MAX_STREAMS: usize = 8;

/// The values of [`StreamState::hit`].
pub mod hit {
    /// There has been no sample yet.
    pub const NOTHING: u64 = 0;
    /// A task outside the target.
    pub const OTHER: u64 = 1;
    /// The idle task, if the target includes it.
    pub const IDLE: u64 = 2;
    /// Any other task of the target.
    pub const TARGET: u64 = 3;
}

/// A stream at one of its samples.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct StreamState {
    /// The event's count.
    pub count: u64,
    /// For a clock, the time since it was enabled, which keeps running while the kernel throttles
    /// the event. For other events, the count again.
    pub unthrottled: u64,
    /// The sample's period.
    pub period: u64,
    /// What the sample hit: one of [`hit`].
    pub hit: u64,
}

/// What was lost between two samples of a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gap {
    /// The samples that were due and never came.
    pub skipped: u64,
    /// The samples that the kernel's throttling held back.
    pub throttled: u64,
    /// Whether the later sample is itself more than a sample's weight overdue. After a pause all
    /// streams fire at once, and would charge the whole pause to one instruction.
    pub is_stale: bool,
}

impl StreamState {
    /// The gap between this sample and `now`. `weight` is what one sample stands for: the period,
    /// if there were only one stream.
    #[must_use]
    pub fn gap_until(&self, now: &Self, weight: u64) -> Gap {
        // When the kernel adjusts the period, a PMU may report either the last or the next one.
        let period = self.period.max(now.period);
        if self.hit == hit::NOTHING || period == 0 {
            return Gap::default();
        }
        let counted = now.count.saturating_sub(self.count);
        let held = now.unthrottled.saturating_sub(self.unthrottled).saturating_sub(counted);
        // The margin is for a previous sample that was a little late itself.
        let margin = weight / 2;
        let overdue = counted.saturating_sub(period) + margin;
        let skipped = overdue / period;
        // The throttle puts the timer out of step, so whole periods are counted from the event's start.
        let due = (now.unthrottled / period).saturating_sub(self.unthrottled / period);
        let throttled = if held > margin { due.saturating_sub(skipped + 1) } else { 0 };
        Gap { skipped, throttled, is_stale: overdue % period > weight + margin }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gap(count: u64, unthrottled: u64, period: u64) -> (u64, u64, bool) {
        let before = StreamState { count: 5000, unthrottled: 5000, period, hit: hit::TARGET };
        let now = StreamState { count: 5000 + count, unthrottled: 5000 + unthrottled, ..before };
        let gap = before.gap_until(&now, 100);
        (gap.skipped, gap.throttled, gap.is_stale)
    }

    #[test]
    fn jitter_is_no_loss() {
        for count in [10, 790, 800, 890] {
            assert_eq!(gap(count, count + 3, 800), (0, 0, false));
        }
    }

    #[test]
    fn a_period_that_the_kernel_has_cut_is_no_loss() {
        let before = StreamState { count: 0, unthrottled: 0, period: 9000, hit: hit::TARGET };
        let now = StreamState { count: 9000, unthrottled: 9000, period: 100, ..before };
        assert_eq!(before.gap_until(&now, 100), Gap::default());
    }

    #[test]
    fn skipped_stale_and_throttled_samples_are_told_apart() {
        assert_eq!(gap(2395, 2395, 800), (2, 0, false));
        assert_eq!(gap(2000, 2000, 800), (1, 0, true));
        assert_eq!(gap(800, 4000, 800), (0, 4, false));
        assert_eq!(gap(370, 370, 100), (3, 0, false));
    }
}
