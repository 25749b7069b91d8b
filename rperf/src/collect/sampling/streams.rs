//! The sampling events of each CPU.
//!
//! One timer at a fixed rate is a biased sampler. Its interrupt also fires any sleeper's timer that
//! is within its slack, so a task that naps in a loop falls into step and is asleep at nearly every
//! sample. A clock is therefore sampled by several slower timers whose periods have no common
//! measure, which together have the rate asked for.

use log::debug;
use rperf_common::stream::MAX_STREAMS;

use super::Overflow;
use super::refusal::cannot_sample;
use crate::base::error::{Error, Result};
use crate::base::units::Cpu;
use crate::measure::event::{self, Encoding, EventSpec, Fallbacks};
use crate::model::profile::rate::Rate;
use crate::os::perf_event::{Attributes, PerfEvent, Placement};

/// The streams' rates are as the square roots of these.
const PRIMES: [u8; MAX_STREAMS] = [11, 13, 17, 19, 23, 29, 31, 37];

/// A timer with this period, in nanoseconds, is too slow for a task to fall into step with.
const SLOW_ENOUGH: u64 = 8_000_000;

pub struct Stream {
    pub cpu: Cpu,
    /// The stream's index on its CPU.
    pub index: usize,
    /// `None` if the kernel adjusts it.
    pub period: Option<u64>,
    pub precision: u64,
    pub is_clock: bool,
    pub event: PerfEvent,
}

/// Opens and enables the events, with no program yet, so that the timers drift apart before the
/// start.
pub fn open(cpus: &[Cpu], overflow: &Overflow) -> Result<Vec<Stream>> {
    let rates = match overflow.clock_period() {
        Some(period) => split(period).into_iter().map(Rate::Period).collect(),
        None => vec![overflow.rate],
    };
    let event = &overflow.event;
    let fallbacks = Fallbacks::of(&event.modifiers);
    let mut streams = Vec::new();
    for &cpu in cpus {
        let Some(encoding) = event.encodings.iter().find(|encoding| encoding.serves(cpu)) else {
            continue;
        };
        for (index, &rate) in rates.iter().enumerate() {
            let mut attributes = attributes(event, encoding, rate);
            // The program is told once whether samples are precise, so all CPUs must agree.
            let was_precise = streams.first().map(|first: &Stream| first.precision > 0);
            if was_precise == Some(true) {
                attributes.set_precise_ip(attributes.precise_ip().max(1));
            }
            let opened = event::open(
                &mut attributes,
                Placement::Cpu(cpu),
                None,
                Fallbacks {
                    any_precision: fallbacks.any_precision && was_precise != Some(false),
                    ..fallbacks
                },
            )
            .and_then(|opened| opened.enable().map(|()| opened))
            .map_err(|cause| cannot_sample(event, cpu, &cause))?;
            if streams.is_empty() && event.is_hardware() {
                debug!("`{}` opened at precision {}", event.name, attributes.precise_ip());
            }
            let precision = attributes.precise_ip();
            streams.push(Stream {
                cpu,
                index,
                period: rate.period(false),
                precision,
                is_clock: event.is_clock(),
                event: opened,
            });
        }
    }
    if streams.is_empty() {
        return Err(Error::new(format!(
            "cannot sample `{}`: it counts on none of those CPUs",
            event.name
        ))
        .hint("leave out `-C`"));
    }
    Ok(streams)
}

pub fn attributes(event: &EventSpec, encoding: &Encoding, rate: Rate) -> Attributes {
    let mut attributes = event.attributes(encoding);
    // A clock keeps counting in an excluded mode, and the samples dropped there would look lost. So
    // the program gets them all, and filters them itself.
    if event.is_clock() {
        attributes.set_exclude_user(0);
        attributes.set_exclude_kernel(0);
        attributes.set_exclude_idle(0);
    }
    set_rate(&mut attributes, rate);
    attributes
}

pub fn set_rate(attributes: &mut Attributes, rate: Rate) {
    match rate {
        Rate::Frequency(hertz) => {
            attributes.set_freq(1);
            attributes.sample_freq = hertz;
        }
        Rate::Period(period) => attributes.sample_period = period,
    }
}

/// The period of the timers of a sleeping target's threads. What a thread runs after its last
/// overflow is in no sample, so it is short. It is unlike any stream's: a single stream has the index
/// zero, and several are slower.
pub fn standby_period(period: u64) -> u64 {
    (period / 8).clamp(100_000, 250_000).min(period.saturating_sub(MAX_STREAMS as u64))
        | (MAX_STREAMS as u64 - 1)
}

/// The periods of timers that together fire once every `period`.
#[expect(clippy::cast_sign_loss, reason = "periods are positive")]
fn split(period: u64) -> Vec<u64> {
    let count = SLOW_ENOUGH.div_ceil(period).min(MAX_STREAMS as u64) as usize;
    let rates = PRIMES[..count].iter().map(|&prime| f64::from(prime).sqrt());
    let total: f64 = rates.clone().sum();
    let periods = rates.map(|rate| (period as f64 * total / rate) as u64);
    (0..).zip(periods).map(|(index, period)| period - period % MAX_STREAMS as u64 + index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_streams_add_up_to_the_rate_and_carry_their_index() {
        for (period, count) in [(10_000, 8), (1_001_001, 8), (4_000_000, 2), (10_101_010, 1)] {
            let periods = split(period);
            let rate: f64 = periods.iter().map(|&each| period as f64 / each as f64).sum();
            assert!((rate - 1.0).abs() < 1e-4, "{period}: {rate}");
            assert!(periods.iter().map(|each| each % 8).eq(0..count));
        }
    }
}
