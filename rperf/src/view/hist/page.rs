//! What every format of histograms is given, and how it spells values.

use crate::base::text::{count, nanoseconds};
use crate::model::hist::heatmap::Heatmap;
use crate::model::hist::histogram::Histogram;
use crate::model::hist::series::Series;
use crate::model::hist::tally::{FinalResults, KeyOrder, KeyPart, Tally};

pub const SHARES: [f64; 4] = [0.5, 0.9, 0.99, 0.999];

/// What stays the same throughout a run.
pub struct HistRun {
    pub name: String,
    pub target: String,
    pub series: Vec<Series>,
    /// Whether intervals are written before the total.
    pub has_intervals: bool,
    /// The most keys of each series that the text shows.
    pub top: usize,
    pub order: KeyOrder,
}

/// One interval or, if it has an ending, the total.
pub struct HistReport<'a> {
    pub subject: &'a HistRun,
    pub tally: &'a Tally,
    pub ending: Option<&'a FinalResults>,
    pub heatmap: Option<&'a Heatmap>,
    /// Whether nothing has been written before it.
    pub is_first: bool,
}

impl<'a> HistReport<'a> {
    pub fn of(&self, series: &Series) -> Vec<(&'a [KeyPart], &'a Histogram)> {
        self.tally.of(series, self.subject.order)
    }
}

pub fn unit(series: &Series) -> &'static str {
    if series.measure.is_time() {
        crate::model::profile::NANOSECONDS
    } else {
        crate::model::profile::COUNT
    }
}

/// A time to three digits, and any other value as it is.
#[expect(clippy::cast_sign_loss, reason = "it is a magnitude")]
pub fn readable(series: &Series, value: f64) -> String {
    if !series.measure.is_time() {
        return match value.abs() {
            1e15.. => format!("{value:.3e}"),
            ..100.0 if value.fract() != 0.0 => format!("{value:.2}"),
            magnitude => {
                format!("{}{}", if value < 0.0 { "-" } else { "" }, count(magnitude.round() as u64))
            }
        };
    }
    nanoseconds(value)
}
