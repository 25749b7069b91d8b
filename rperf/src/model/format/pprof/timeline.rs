//! The times of a recording's samples.
//!
//! They are in columns of their own. Within the samples, their noise would break up the runs that
//! compress so well.

use std::iter::Zip;
use std::slice::Iter;
use std::time::Duration;

use super::proto;
use crate::model::profile::{Offset, Sample};

/// The lengths of waits are kept to a microsecond, as their starts are.
fn unit(is_wait: bool) -> u64 {
    if is_wait { 1000 } else { 1 }
}

#[derive(Default)]
pub struct Encoder {
    pub time_steps: Vec<u32>,
    pub weight_steps: Vec<i64>,
}

impl Encoder {
    /// Adds the samples that one of the file's stands for, in the order of their times.
    pub fn add<'a>(&mut self, samples: impl ExactSizeIterator<Item = &'a Sample>, is_wait: bool) {
        let (mut left, unit) = (samples.len(), unit(is_wait));
        let (mut time, mut sum, mut rounded, mut last_weight) = (0, 0u64, 0, 0);
        for sample in samples {
            let own = sample.offset.map_or(0, |offset| offset.get().as_micros() as u32);
            self.time_steps.push(own - std::mem::replace(&mut time, own));
            // Rounding the sum so far keeps the errors from adding up.
            sum = sum.saturating_add(sample.weight);
            let weight = sum / unit - std::mem::replace(&mut rounded, sum / unit);
            left -= 1;
            // The last one has what is left of the total.
            let step = if left == 0 { 0 } else { weight.wrapping_sub(last_weight) };
            self.weight_steps.push(step.cast_signed());
            last_weight = if is_wait { 0 } else { weight };
        }
    }
}

pub struct TimeDecoder<'a>(Zip<Iter<'a, u32>, Iter<'a, i64>>);

impl<'a> TimeDecoder<'a> {
    pub fn new(own: Option<&'a proto::Extension>) -> Self {
        let columns = own.map(|own| (&own.time_steps[..], &own.weight_steps[..]));
        let (times, weights) = columns.unwrap_or_default();
        Self(times.iter().zip(weights))
    }

    /// Splits `sum` into its samples. Gives `None` if the columns do not fit it.
    pub fn split(
        &mut self,
        mut sum: Sample,
        more: i64,
        is_wait: bool,
        into: &mut Vec<Sample>,
    ) -> Option<()> {
        let entries = sum.count.checked_add_signed(more).filter(|&entries| entries > 0)?;
        let (mut time, mut last_weight) = (Duration::ZERO, 0u64);
        for left in (0..entries).rev() {
            let (&time_step, &weight_step) = self.0.next()?;
            time += Duration::from_micros(time_step.into());
            let mut sample = Sample { offset: Offset::of(time), ..sum };
            if left > 0 {
                let weight = last_weight.wrapping_add_signed(weight_step);
                (sample.count, sample.weight) =
                    (sum.count.min(1), weight.checked_mul(unit(is_wait))?);
                last_weight = if is_wait { 0 } else { weight };
            }
            (sum.count, sum.weight) =
                (sum.count - sample.count, sum.weight.checked_sub(sample.weight)?);
            into.push(sample);
        }
        Some(())
    }
}
