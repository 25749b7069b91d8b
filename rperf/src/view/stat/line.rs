//! What every layout of counts shows of one row.

use std::time::Duration;

use crate::base::text::printable;
use crate::model::stat::counts::{CountedEvent, Mean, Row, Value};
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

/// What a table of counts is of.
#[derive(Clone, Copy)]
pub enum Span {
    Whole,
    /// The interval that ended this long after the start.
    Interval(Duration),
    /// The whole, after its intervals.
    Summary,
}

/// The words around a table for people.
pub struct Frame<'a> {
    /// Like `'system wide'`.
    pub target: &'a str,
    /// How many runs, and their elapsed seconds, if there were several.
    pub runs: Option<(usize, Mean)>,
    pub cpu_time: Option<CpuTime>,
}

/// All that any layout shows of a row.
pub struct Line<'a> {
    pub row: &'a Row,
    pub event: &'a CountedEvent,
    pub label: String,
    /// `Some` if any row has one.
    pub cgroup: Option<String>,
}

impl Line<'_> {
    pub fn value(&self, marks: &Marks) -> String {
        show(self.row.value, self.event, marks)
    }

    pub fn percent_running(&self) -> f64 {
        let Row { enabled, running, .. } = *self.row;
        if running >= enabled { 100.0 } else { 100.0 * running as f64 / enabled as f64 }
    }
}

pub fn show(value: Value, event: &CountedEvent, marks: &Marks) -> String {
    match value {
        Value::NotSupported => "<not supported>".to_owned(),
        Value::NotCounted => "<not counted>".to_owned(),
        Value::Counted(count) => {
            number(count * event.scale, if event.scale.fract() == 0.0 { 0 } else { 2 }, marks)
        }
    }
}

/// Like `     1.000123456`.
pub fn timestamp(time: Duration) -> String {
    format!("{:6}.{:09}", time.as_secs(), time.subsec_nanos())
}

/// A CPU's label is its bare number.
pub fn label(line: &Line, split: Split) -> String {
    if split == Split::Cpu { format!("CPU{}", line.label) } else { printable(&line.label).into() }
}

pub fn number(value: f64, decimals: usize, marks: &Marks) -> String {
    let plain = format!("{value:.decimals$}");
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let groups: Vec<&str> =
        whole.as_bytes().rchunks(3).rev().filter_map(|group| str::from_utf8(group).ok()).collect();
    let point = if fraction.is_empty() { "" } else { &marks.decimal };
    format!("{}{point}{fraction}", groups.join(&marks.thousands))
}
