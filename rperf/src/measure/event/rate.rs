//! How often an event is sampled.

use std::str::FromStr;

use log::warn;

use super::description::EventSpec;
use super::rate_limit;
use crate::base::error::Result;
use crate::base::units::whole_number;
use crate::model::profile::rate::{Rate, SECOND};
use crate::os::perf_event::abi;

/// Not a round number, so as not to keep in step with periodic work.
const DEFAULT: Frequency = Frequency::Hertz(999);

/// The kernel runs a clock's timer no faster than this, but weighs samples as if it did.
const FASTEST_CLOCK: u64 = 100_000;

/// The value of `-F`.
#[derive(Clone, Copy, Debug)]
pub enum Frequency {
    Hertz(u64),
    Max,
}

impl FromStr for Frequency {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        if text == "max" {
            return Ok(Self::Max);
        }
        whole_number(text.trim_end_matches("hz"))
            .map(Self::Hertz)
            .ok_or("give a whole number of samples per second, such as 999, or `max`")
    }
}

/// The rate that the event's terms or else the flags ask for. Above the kernel's limit, it warns
/// and gives the limit.
pub fn allowed_rate(
    event: &EventSpec,
    frequency: Option<Frequency>,
    period: Option<u64>,
) -> Result<Rate> {
    let (frequency, period) = match event.rate {
        Some(Rate::Frequency(hertz)) => (Some(Frequency::Hertz(hertz)), None),
        Some(Rate::Period(period)) => (None, Some(period)),
        None => (frequency, period),
    };
    let limit = rate_limit::read()?;
    let fastest = limit.clamp(1, if event.is_clock() { FASTEST_CLOCK } else { u64::MAX });
    let shortest = SECOND.div_ceil(fastest);
    // The kernel's frequency mode follows bursty events poorly, so these default to a period of
    // one.
    let every_one = frequency.is_none()
        && !event.is_clock()
        && [abi::PERF_TYPE_SOFTWARE, abi::PERF_TYPE_BREAKPOINT]
            .iter()
            .any(|&kind| event.is_of(kind));
    Ok(match (period.or(every_one.then_some(1)), frequency.unwrap_or(DEFAULT)) {
        (Some(period), _) if event.is_clock() && period < shortest => {
            warn!("a period of {period} ns is below the kernel's limit; using {shortest} ns");
            Rate::Period(shortest)
        }
        (Some(period), _) => Rate::Period(period),
        (None, Frequency::Hertz(hertz)) if hertz <= fastest => Rate::Frequency(hertz),
        (None, Frequency::Hertz(hertz)) => {
            warn!(
                "{hertz} Hz is above the kernel's limit (kernel.perf_event_max_sample_rate); \
                 sampling at {fastest} Hz"
            );
            Rate::Frequency(fastest)
        }
        (None, Frequency::Max) => Rate::Frequency(fastest),
    })
}
