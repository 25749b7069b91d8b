//! The sampling events of each CPU.
//!
//! One timer at a fixed rate is a biased sampler. Its interrupt also fires any sleeper's timer that
//! is within its slack, so a task that naps in a loop falls into step and is asleep at nearly every
//! sample. A clock is therefore sampled by several slower timers whose periods have no common
//! measure, which together have the rate asked for.

use std::io;

use nix::libc;
use rperf_common::stream::MAX_STREAMS;

use super::Sampling;
use super::kernel::refusal;
use crate::error::{Error, Result};
use crate::event::{Event, Rate};
use crate::sys::perf_event::PerfEvent;
use crate::units::Cpu;

/// The streams' rates are as the square roots of these.
const PRIMES: [u8; MAX_STREAMS] = [11, 13, 17, 19, 23, 29, 31, 37];

/// A timer with so long a period, in nanoseconds, is too slow for a task to keep in step with.
const SLOW_ENOUGH: u64 = 8_000_000;

pub struct Stream {
    pub cpu: Cpu,
    /// Among those of its CPU.
    pub index: usize,
    /// `None` if the kernel adjusts it.
    pub period: Option<u64>,
    pub event: PerfEvent,
}

/// The events run from now on, with no program yet, so that timers drift apart before the start.
pub fn open(cpus: &[Cpu], sampling: &Sampling) -> Result<Vec<Stream>> {
    let rates = match sampling.clock_period() {
        Some(period) => split(period).into_iter().map(Rate::Period).collect(),
        None => vec![sampling.rate],
    };
    let mut streams = Vec::new();
    for &cpu in cpus {
        for (index, &rate) in rates.iter().enumerate() {
            let event = PerfEvent::on_cpu(sampling.event.sampled_at(rate), cpu)
                .and_then(|event| event.enable().map(|()| event))
                .map_err(|cause| cannot_sample(&sampling.event, cpu, &cause))?;
            streams.push(Stream { cpu, index, period: rate.period(false), event });
        }
    }
    Ok(streams)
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

fn cannot_sample(event: &Event, cpu: Cpu, cause: &io::Error) -> Error {
    let action = format!("sample `{}` on CPU {cpu}", event.name);
    match cause.raw_os_error() {
        Some(libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV | libc::EINVAL) => {
            Error::new(format!("cannot {action}: this machine has no counter that samples it"))
                .hint("virtual machines often lack hardware counters; `-e cpu-clock` needs none")
        }
        Some(libc::EBUSY) => Error::new(format!("cannot {action}: the counters are in use"))
            .hint("`-e cpu-clock` needs no counter"),
        _ => refusal(&action, cause),
    }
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
