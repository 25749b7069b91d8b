//! Tells a change between two commands from noise.
//!
//! The commands are run in pairs, so that whatever drifts meanwhile cancels in each pair's
//! difference. The interval is Student's, around a trimmed mean of those differences with a
//! winsorized spread, so that a run that was disturbed does not decide it.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::counts::{CountValue, CountedEvent, Counts};

/// The chance that every interval of a comparison holds its true change.
pub const CONFIDENCE: f64 = 0.99;

/// One in this many differences is trimmed from each end.
const TRIM: usize = 10;

pub struct Comparison {
    pub commands: [String; 2],
    pub pairs: usize,
    pub rows: Vec<(CountedEvent, Outcome)>,
}

pub enum Outcome {
    Changed(CountChange),
    /// The event was counted in fewer than two pairs, for this reason.
    Missing(CountValue),
}

/// From the first command to the second, in the event's counts.
#[derive(Debug)]
pub struct CountChange {
    pub means: [f64; 2],
    pub difference: f64,
    /// Half the width of the interval around the difference.
    pub margin: f64,
}

impl CountChange {
    fn of(pairs: &[[f64; 2]], risk: f64) -> Option<Self> {
        let cut = pairs.len() / TRIM;
        let kept = pairs.len() - 2 * cut;
        let student = StudentsT::new(0.0, 1.0, kept as f64 - 1.0).ok()?;
        let mut pairs = pairs.to_vec();
        pairs.sort_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
        let differences: Vec<f64> = pairs.iter().map(|[first, second]| second - first).collect();
        let means =
            [0, 1].map(|which| pairs[cut..cut + kept].iter().map(|pair| pair[which]).mean());
        let pulled_in = differences
            .iter()
            .map(|value| value.clamp(differences[cut], differences[cut + kept - 1]));
        let error = pulled_in.std_dev() * (pairs.len() as f64).sqrt() / kept as f64;
        Some(Self {
            means,
            difference: means[1] - means[0],
            // Counts are whole numbers, so none is known to better than a half.
            margin: (error * student.inverse_cdf(1.0 - risk / 2.0)).max(0.5),
        })
    }

    /// The change and its bounds, in percent of the first command's count, unless that is zero.
    pub fn percent(&self) -> Option<[f64; 3]> {
        let change =
            [self.difference, self.difference - self.margin, self.difference + self.margin];
        (self.means[0] > 0.0)
            .then(|| change.map(|change| (100.0 * change / self.means[0]).max(-100.0)))
    }

    pub fn verdict(&self) -> &'static str {
        match self.difference {
            difference if difference > self.margin => "more",
            difference if difference < -self.margin => "less",
            _ => "noise",
        }
    }
}

impl Comparison {
    /// `pairs` must not be empty, and its counts must not be split.
    pub fn of(commands: [String; 2], pairs: &[[Counts; 2]]) -> Self {
        let last = &pairs[pairs.len() - 1][1];
        let counted = last.rows.iter().filter(|row| row.value.number().is_some()).count();
        // The more rows there are, the likelier that one looks changed by chance.
        let risk = (1.0 - CONFIDENCE) / counted.max(1) as f64;
        let rows = last.rows.iter().enumerate().map(|(index, row)| {
            let value = |counts: &Counts| counts.rows[index].value.number();
            let values: Vec<[f64; 2]> = pairs
                .iter()
                .filter_map(|[first, second]| Some([value(first)?, value(second)?]))
                .collect();
            let reason = if row.value == CountValue::NotSupported {
                row.value
            } else {
                CountValue::NotCounted
            };
            (
                last.counters[row.counter].clone(),
                CountChange::of(&values, risk).map_or(Outcome::Missing(reason), Outcome::Changed),
            )
        });
        Self { commands, pairs: pairs.len(), rows: rows.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs near 1,000 that drift and scatter by 5%, with one in thirty twice as slow.
    fn verdicts(factor: f64) -> Vec<&'static str> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut trial = || {
            let pairs: Vec<[f64; 2]> = (0..30)
                .map(|pair| {
                    [1.0, factor].map(|factor| {
                        let disturbed = if random.u8(..30) == 0 { 2.0 } else { 1.0 };
                        factor
                            * disturbed
                            * (1000.0 + f64::from(pair) * 5.0 + (random.f64() - 0.5) * 100.0)
                    })
                })
                .collect();
            CountChange::of(&pairs, 0.01).unwrap().verdict()
        };
        (0..1000).map(|_| trial()).collect()
    }

    #[test]
    fn noise_is_called_a_change_about_as_rarely_as_promised() {
        assert!(verdicts(1.0).iter().filter(|verdict| **verdict != "noise").count() <= 20);
    }

    #[test]
    fn a_change_of_a_tenth_is_found_through_drift_and_outliers() {
        assert!(verdicts(1.1).iter().filter(|verdict| **verdict == "more").count() >= 950);
        assert!(verdicts(0.9).iter().filter(|verdict| **verdict == "less").count() >= 950);
    }

    #[test]
    fn the_interval_is_students() {
        // The differences 1, 2 and 6 have a standard error of 1.5275; t is 4.3027 at 95%.
        let change = CountChange::of(&[[10.0, 11.0], [10.0, 12.0], [10.0, 16.0]], 0.05).unwrap();
        assert!(
            (change.margin - 6.572).abs() < 1e-3
                && (change.percent().unwrap()[0] - 30.0).abs() < 1e-9
        );
        assert!(CountChange::of(&[[1.0, 2.0]], 0.05).is_none());
    }
}
