//! rperf's output, read as a user's script would read it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::near::assert_near;
use super::steal::Steal;

#[derive(Debug, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub event: String,
    pub frequency: Option<u64>,
    pub duration_ns: u64,
    pub cpus: Option<u32>,
    pub busy_cpus: Option<f64>,
    pub stolen_cpus: Option<f64>,
    pub samples: u64,
    pub partial: bool,
    pub weight: u64,
    pub lost: BTreeMap<String, u64>,
    pub call_graph: Option<String>,
    pub whole_stacks: Option<f64>,
    pub truncated: BTreeMap<String, u64>,
    pub kernel_only: u64,
    pub runtime_frames: u64,
    pub missing_frames: BTreeMap<String, u64>,
    pub rows: Vec<Row>,
    #[serde(default)]
    pub memory: serde_json::Value,
    #[serde(default)]
    pub more_events: Vec<Report>,
}

/// What the report is not sorted by is empty.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Row {
    pub comm: String,
    pub dso: String,
    pub symbol: String,
    pub kernel: bool,
    pub language: Option<String>,
    pub srcfile: String,
    pub line: u32,
    pub tid: Option<u32>,
    pub state: String,
    pub site: Option<String>,
    pub wait: Option<String>,
    pub self_percent: f64,
    pub total_percent: f64,
    pub self_samples: u64,
    pub total_samples: u64,
    pub self_weight: u64,
}

impl Report {
    /// That event's table, whether or not it is the first.
    #[track_caller]
    pub fn of_event(&self, name: &str) -> &Self {
        let mut all = [self].into_iter().chain(&self.more_events);
        all.find(|it| it.event == name).unwrap_or_else(|| panic!("no {name} in {self:#?}"))
    }

    /// The symbol's row. There must be exactly one.
    #[track_caller]
    pub fn row(&self, symbol: &str) -> &Row {
        let rows: Vec<_> = self.rows.iter().filter(|row| row.symbol == symbol).collect();
        assert_eq!(rows.len(), 1, "rows of `{symbol}`; the first rows are {:#?}", self.top());
        rows[0]
    }

    pub fn has(&self, symbol: &str) -> bool {
        self.rows.iter().any(|row| row.symbol == symbol)
    }

    /// The clock's weight in the rows that `chosen` picks.
    pub fn seconds(&self, chosen: impl Fn(&Row) -> bool) -> f64 {
        self.rows.iter().filter(|row| chosen(row)).map(|row| row.self_weight as f64 / 1e9).sum()
    }

    /// Checks that the `seconds` of CPU time that a workload spends in `symbol` are charged to it.
    #[track_caller]
    pub fn assert_hot(&self, symbol: &str, seconds: f64) -> &Row {
        let row = self.row(symbol);
        let (charged, stolen) = (row.self_weight as f64 / 1e9, Steal::in_this_test());
        let what = format!("with {:?} and {:#?}, the time in {symbol}", self.lost, self.top());
        // The kernel counts stolen time in steps of 10 ms, and `burn` overshoots by about as much in a guest.
        assert_near(&what, charged, seconds, seconds * 0.12 + stolen + 0.01);
        // A long test may see more stolen than the workload runs for, which would excuse anything.
        let unsampled = self.lost.get("unsampled").zip(self.frequency);
        let unsampled = unsampled.map_or(0.0, |(&samples, rate)| samples as f64 / rate as f64);
        assert!(charged > (seconds * 0.7 - unsampled).max(seconds * 0.2), "{what} is {charged}");
        row
    }

    /// The clock's samples that are shown as lost or unsampled, in seconds.
    pub fn lost_seconds(&self) -> f64 {
        self.lost.values().sum::<u64>() as f64 / self.frequency.unwrap() as f64
    }

    /// Those and the ones that are reported.
    pub fn accounted_seconds(&self) -> f64 {
        self.weight as f64 / 1e9 + self.lost_seconds()
    }

    /// How it stands to the `seconds` of CPU time that the kernel has counted.
    pub fn beside(&self, seconds: f64) -> String {
        format!(
            "{:.1}% of {seconds:.2} s accounted for at {} Hz, {:.2}% of that lost, {:.2}% of stacks whole",
            100.0 * self.accounted_seconds() / seconds,
            self.frequency.unwrap(),
            100.0 * self.lost_seconds() / self.accounted_seconds(),
            100.0 * self.whole_stacks.unwrap_or_default()
        )
    }

    fn top(&self) -> &[Row] {
        &self.rows[..self.rows.len().min(5)]
    }
}

/// Each stack, outermost first, with its weight.
#[derive(Debug)]
pub struct Folded(pub Vec<(Vec<String>, u64)>);

impl Folded {
    pub fn parse(text: &str) -> Self {
        let stack = |line: &str| {
            let (frames, weight) = line.rsplit_once(' ').unwrap();
            (frames.split(';').map(str::to_owned).collect(), weight.parse().unwrap())
        };
        Self(text.lines().map(stack).collect())
    }

    pub fn weight(&self) -> u64 {
        self.0.iter().map(|(_, weight)| weight).sum()
    }

    /// The stacks whose symbols, from the root on, `chosen` picks.
    pub fn filter(&self, chosen: impl Fn(&[&str]) -> bool) -> Self {
        let is_chosen = |(frames, _): &&(Vec<String>, u64)| {
            let frames = frames[1..].iter().map(String::as_str);
            chosen(&frames.filter(|frame| !frame.ends_with("_[i]")).collect::<Vec<_>>())
        };
        Self(self.0.iter().filter(is_chosen).cloned().collect())
    }

    /// The outer ends of the heaviest stacks that stop early.
    pub fn truncated(&self) -> Vec<(u64, String)> {
        let cut = self.filter(|frames| frames[0] == "[truncated]").0;
        let end = |frames: Vec<String>| frames[..frames.len().min(5)].join(";");
        let mut ends: Vec<_> =
            cut.into_iter().map(|(frames, weight)| (weight, end(frames))).collect();
        ends.sort();
        ends.into_iter().rev().take(20).collect()
    }

    /// By rperf's own word, since a guest has no names for the C library's entry code.
    pub fn whole_share(&self) -> f64 {
        let with_user_stack = self.filter(|frames| !frames[0].ends_with("_[k]"));
        let whole = with_user_stack.filter(|frames| frames[0] != "[truncated]");
        whole.weight() as f64 / with_user_stack.weight() as f64
    }

    pub fn hottest(&self) -> Vec<&str> {
        let (frames, _) = self.0.iter().max_by_key(|(_, weight)| weight).unwrap();
        frames.iter().map(String::as_str).collect()
    }

    /// The same without its inlined functions.
    pub fn hottest_symbols(&self) -> Vec<&str> {
        self.hottest().into_iter().filter(|frame| !frame.ends_with("_[i]")).collect()
    }
}
