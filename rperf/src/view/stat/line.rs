//! What every layout of counts shows of one row.

use std::time::Duration;

use crate::base::text::printable;
use crate::model::stat::counts::{CountRow, CountValue, CountedEvent, Counts};
use crate::model::stat::cpu_time::CpuTime;
use crate::model::stat::split::Split;

/// The marks in a number such as `1,234.5`.
#[derive(Clone, Debug)]
pub struct Marks {
    pub thousands: String,
    pub decimal: String,
}

impl Marks {
    pub fn plain() -> Self {
        Self { thousands: String::new(), decimal: ".".to_owned() }
    }
}

pub enum StatLayout {
    Text(Marks),
    /// With this separator.
    Csv(String),
    Json,
}

/// The time that a table of counts covers.
#[derive(Clone, Copy)]
pub enum TimeSpan {
    Whole,
    /// The interval that ended this long after the start.
    Interval(Duration),
    /// The whole, after its intervals.
    Summary,
}

/// The heading and the closing lines around a table of counts.
pub struct TableFrame<'a> {
    /// Like `'system wide'`.
    pub target: &'a str,
    /// The elapsed seconds of each run, if there were several.
    pub runs: &'a [f64],
    /// Whether to show each of those.
    pub lists_runs: bool,
    pub cpu_time: Option<CpuTime>,
}

/// When and where a line's counts were taken.
pub struct LinePrefix<'a> {
    pub span: TimeSpan,
    pub split: Split,
    /// A CPU's is its bare number.
    pub name: &'a str,
    pub cpus: usize,
}

impl<'a> LinePrefix<'a> {
    pub fn of(counts: &'a Counts, slot: usize, span: TimeSpan) -> Self {
        // Rows are sorted by slot.
        let first = counts.rows.get(counts.rows.partition_point(|row| row.slot < slot));
        let cpus = first.map_or(1, |row| row.cpus);
        Self { span, split: counts.split, name: &counts.labels[slot], cpus }
    }

    pub fn label(&self) -> String {
        if self.split == Split::Cpu {
            format!("CPU{}", self.name)
        } else {
            printable(self.name).into()
        }
    }
}

/// All that any layout shows of a row.
pub struct CountLine<'a> {
    pub row: &'a CountRow,
    pub event: &'a CountedEvent,
    pub place: LinePrefix<'a>,
    /// `Some` if any row has a cgroup.
    pub cgroup: Option<String>,
}

impl CountLine<'_> {
    pub fn value(&self, marks: &Marks) -> String {
        show(self.row.value, self.event, marks)
    }

    pub fn percent_running(&self) -> f64 {
        let CountRow { enabled, running, .. } = *self.row;
        if running >= enabled { 100.0 } else { 100.0 * running as f64 / enabled as f64 }
    }
}

pub fn show(value: CountValue, event: &CountedEvent, marks: &Marks) -> String {
    match value {
        CountValue::NotSupported => "<not supported>".to_owned(),
        CountValue::NotCounted => "<not counted>".to_owned(),
        CountValue::Counted(count) => {
            number(count * event.scale, if event.scale.fract() == 0.0 { 0 } else { 2 }, marks)
        }
    }
}

/// Like `     1.000123456`.
pub fn timestamp(time: Duration) -> String {
    format!("{:6}.{:09}", time.as_secs(), time.subsec_nanos())
}

pub fn number(value: f64, decimals: usize, marks: &Marks) -> String {
    let plain = format!("{value:.decimals$}");
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let groups: Vec<&str> =
        whole.as_bytes().rchunks(3).rev().filter_map(|group| str::from_utf8(group).ok()).collect();
    let point = if fraction.is_empty() { "" } else { &marks.decimal };
    format!("{}{point}{fraction}", groups.join(&marks.thousands))
}
