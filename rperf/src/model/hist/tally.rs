//! The histograms of a stretch of time, and what is known only at the end of a run.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use serde::Serialize;

use super::histogram::Histogram;
use super::series::Series;
use crate::base::units::Pid;
use crate::model::profile::{NamedFrame, Thread};
use crate::model::wait::WaitKind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum KeyPart {
    Number(i128),
    Text(String),
}

impl fmt::Display for KeyPart {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

/// Events that are in no histogram, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Misses {
    /// A table had no room.
    pub full: u64,
    /// Too many programs were nested on the event's CPU.
    pub skipped: u64,
    /// Ends without a start, and starts that a later start replaced.
    pub unpaired: u64,
}

impl Misses {
    pub fn by_cause(self) -> [(&'static str, u64); 3] {
        [("full", self.full), ("skipped", self.skipped), ("unpaired", self.unpaired)]
    }
}

/// The most keys of a run. The events of further keys count as lost.
const MOST_KEYS: usize = 200_000;

/// What was counted in some stretch of time.
#[derive(Default)]
pub struct Tally {
    /// From the start of the run.
    pub time: Range<Duration>,
    /// By the number of their series, and their key.
    pub histograms: BTreeMap<(u32, Vec<KeyPart>), Histogram>,
    pub lost: Misses,
}

impl Tally {
    /// Adds the tally of the next interval.
    pub fn append(&mut self, later: &Self) {
        self.time.end = later.time.end;
        self.lost.full += later.lost.full;
        self.lost.skipped += later.lost.skipped;
        self.lost.unpaired += later.lost.unpaired;
        for (key, histogram) in &later.histograms {
            if let Some(own) = self.histograms.get_mut(key) {
                own.add(histogram);
            } else if self.histograms.len() < MOST_KEYS {
                self.histograms.insert(key.clone(), histogram.clone());
            } else {
                self.lost.full += histogram.hits();
            }
        }
    }

    /// The histograms of one series, by key, in that order.
    pub fn of(&self, series: &Series, order: KeyOrder) -> Vec<(&[KeyPart], &Histogram)> {
        let own = self.histograms.iter().filter(|((number, _), _)| *number == series.number);
        let mut own: Vec<_> = own.map(|((_, key), histogram)| (&key[..], histogram)).collect();
        if own.is_empty() && series.key_names.is_empty() {
            own.push((&[], Histogram::empty()));
        }
        own.sort_by_cached_key(|(_, histogram)| std::cmp::Reverse(order.rank(histogram)));
        own
    }
}

/// What is known only at the end.
#[derive(Default)]
pub struct FinalResults {
    /// How many durations had started and not ended.
    pub open: u64,
    /// The longest of them first.
    pub open_waits: Vec<OpenWait>,
    /// The slowest first, if they were asked for.
    pub slowest: Option<Vec<SlowEvent>>,
}

pub struct SlowEvent {
    pub series: u32,
    pub key: Vec<KeyPart>,
    pub value: u64,
    /// When the event began, from the start of the run.
    pub time: Duration,
    pub thread: Option<Thread>,
    /// Innermost first.
    pub frames: Vec<NamedFrame>,
}

/// A call or a wait that had not ended when the run did, and those that are like it.
pub struct OpenWait {
    pub series: u32,
    /// The parts that are known from the start, by name.
    pub key: Vec<(String, KeyPart)>,
    /// The longest one's time within the run.
    pub length: Duration,
    /// Whether it began before the run.
    pub is_older: bool,
    pub comm: Option<String>,
    pub pid: Option<Pid>,
    pub threads: Vec<Pid>,
    pub site: Option<String>,
    pub kind: Option<WaitKind>,
    /// Innermost first. Empty if it ended before they could be read.
    pub frames: Vec<NamedFrame>,
}

impl OpenWait {
    pub fn is_like(&self, other: &Self) -> bool {
        (self.series, &self.key, &self.comm, &self.frames)
            == (other.series, &other.key, &other.comm, &other.frames)
    }
}

/// Which keys lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyOrder {
    Count,
    Sum,
    Max,
    P99,
}

impl KeyOrder {
    fn rank(self, histogram: &Histogram) -> Option<i128> {
        match self {
            Self::Count => Some(histogram.hits().into()),
            Self::Sum => Some(histogram.sum),
            Self::Max => histogram.extremes.map(|(_, most)| most),
            Self::P99 => histogram.quantiles([0.99]).map(|[p99]| p99),
        }
    }
}
