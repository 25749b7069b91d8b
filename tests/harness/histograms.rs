//! What `rperf hist --format json` gives.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
pub struct Histograms {
    pub schema: u32,
    pub total: bool,
    pub lost: BTreeMap<String, u64>,
    pub open: Option<u64>,
    #[serde(rename = "histograms")]
    pub all: Vec<Histogram>,
    #[serde(default)]
    pub slowest: Vec<Slow>,
}

#[derive(Debug, Deserialize)]
pub struct Histogram {
    pub name: String,
    pub key: BTreeMap<String, Value>,
    pub unit: String,
    pub count: u64,
    pub hits: Option<u64>,
    pub errors: Option<u64>,
    pub sum: i64,
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub p50: Option<i64>,
    pub p90: Option<i64>,
    pub p99: Option<i64>,
    pub buckets: Vec<Bucket>,
}

#[derive(Debug, Deserialize)]
pub struct Bucket {
    pub low: i64,
    pub count: u64,
}

#[derive(Debug, Deserialize)]
pub struct Slow {
    pub value: i64,
    pub comm: Option<String>,
    pub stack: Vec<Frame>,
}

#[derive(Debug, Deserialize)]
pub struct Frame {
    pub symbol: String,
    pub kernel: bool,
    pub inlined: bool,
}

impl Histograms {
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|cause| panic!("{cause}: {json}"))
    }

    #[track_caller]
    pub fn only(&self) -> &Histogram {
        assert_eq!(self.all.len(), 1, "{self:#?}");
        &self.all[0]
    }

    /// The one whose key has this part.
    #[track_caller]
    pub fn with(&self, part: impl Into<Value>) -> &Histogram {
        let part = part.into();
        let found = self.all.iter().find(|it| it.key.values().any(|own| *own == part));
        found.unwrap_or_else(|| panic!("no {part} in {self:#?}"))
    }
}

impl Histogram {
    pub fn count_within(&self, values: std::ops::Range<i64>) -> u64 {
        self.buckets.iter().filter(|it| values.contains(&it.low)).map(|it| it.count).sum()
    }
}

impl Slow {
    /// From the root on.
    pub fn user_symbols(&self) -> Vec<&str> {
        let frames = self.stack.iter().rev().filter(|it| !it.kernel && !it.inlined);
        frames.map(|frame| frame.symbol.as_str()).collect()
    }
}
