//! A profile as requests to a profile store: one for each series, or more if it is over the store's limits.

mod otlp;
mod pyroscope;
mod series;

use std::time::SystemTime;

pub use self::series::{LONGEST_LABEL, MOST_LABELS, SeriesLabels};
use self::series::{SeriesPart, StoreSeries};
use crate::model::profile::Profile;

/// Pyroscope's limit on a profile's sample records.
const MOST_RECORDS: usize = 16_000;

/// Pyroscope takes bursts of 2 MB, unpacked, and would turn a larger profile away for ever.
const LARGEST: usize = 1_800_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Pyroscope,
    Otlp,
}

pub struct Request {
    /// It depends only on what is sent, so a request that is made again has the same.
    pub id: [u8; 16],
    pub body: Vec<u8>,
}

impl Protocol {
    pub fn path(self) -> &'static str {
        match self {
            Self::Pyroscope => "/push.v1.PusherService/Push",
            Self::Otlp => "/v1development/profiles",
        }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Pyroscope => "application/proto",
            Self::Otlp => "application/x-protobuf",
        }
    }

    /// Whether a request that got that status is to be made again.
    pub fn retries(self, status: u16) -> bool {
        match self {
            Self::Pyroscope => matches!(status, 408 | 429 | 500 | 502..=504),
            Self::Otlp => matches!(status, 429 | 502..=504),
        }
    }

    /// The store's reason, if an answer of success says that it has rejected the profile.
    pub fn rejection(self, answer: &[u8]) -> Option<String> {
        (self == Self::Otlp).then(|| otlp::rejection(answer))?
    }

    /// The store's reason in an answer of failure.
    pub fn reason(self, answer: &[u8]) -> String {
        let json = serde_json::from_slice::<serde_json::Value>(answer).ok();
        let of_json = json.and_then(|json| Some(json["message"].as_str()?.to_owned()));
        let of_status = || (self == Self::Otlp).then(|| otlp::reason(answer))?;
        of_json.or_else(of_status).unwrap_or_else(|| String::from_utf8_lossy(answer).into_owned())
    }

    /// The requests are made one series at a time, so that they need not all be in memory.
    pub fn requests<'a>(
        self,
        profile: &'a Profile,
        started: SystemTime,
        labels: &SeriesLabels,
    ) -> impl Iterator<Item = Request> + 'a {
        series::all(profile, started, labels).into_iter().flat_map(move |(series, mut records)| {
            let mut requests = Vec::new();
            for chunk in records.chunks_mut(MOST_RECORDS) {
                self.add(profile, &series, chunk, &mut requests);
            }
            requests
        })
    }

    fn add(
        self,
        profile: &Profile,
        series: &StoreSeries,
        records: &mut [series::StackSum],
        into: &mut Vec<Request>,
    ) {
        let part = SeriesPart::new(profile, series, records);
        let made = match self {
            Self::Pyroscope => pyroscope::request(&part),
            Self::Otlp => otlp::request(&part),
        };
        match records {
            [_, _, ..] if made.unpacked > LARGEST => {
                let (first, second) = records.split_at_mut(records.len() / 2);
                self.add(profile, series, first, into);
                self.add(profile, series, second, into);
            }
            [only] if made.unpacked > LARGEST && only.depth > 1 => {
                only.depth /= 2;
                self.add(profile, series, records, into);
            }
            _ => into.push(Request { id: made.id, body: made.body }),
        }
    }
}
