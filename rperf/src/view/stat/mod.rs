//! Counts, in the layouts of `perf stat`.

mod comparison;
mod csv;
mod json;
mod text;

use std::time::Duration;

pub use self::comparison::comparison;
use crate::base::text::printable;
use crate::collect::stat::counts::{Counts, Mean, Row, Value};
use crate::collect::stat::metrics::{self, Metric};
use crate::collect::stat::{CpuTime, Split};
use crate::measure::event::Event;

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

pub enum Layout {
    Text(Marks),
    /// With this separator.
    Csv(String),
    Json,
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
struct Line<'a> {
    row: &'a Row,
    event: &'a Event,
    label: String,
    /// `Some` if any row has one.
    cgroup: Option<String>,
    metric: Option<Metric>,
}

impl Line<'_> {
    fn value(&self, marks: &Marks) -> String {
        show(self.row.value, self.event, marks)
    }

    fn percent_running(&self) -> f64 {
        let Row { enabled, running, .. } = *self.row;
        if running >= enabled { 100.0 } else { 100.0 * running as f64 / enabled as f64 }
    }
}

fn show(value: Value, event: &Event, marks: &Marks) -> String {
    match value {
        Value::NotSupported => "<not supported>".to_owned(),
        Value::NotCounted => "<not counted>".to_owned(),
        Value::Counted(count) => {
            text::number(count * event.scale, if event.scale.fract() == 0.0 { 0 } else { 2 }, marks)
        }
    }
}

impl Layout {
    /// The heading that `perf` repeats above intervals.
    pub fn interval_heading(&self, counts: &Counts) -> String {
        match self {
            Self::Text(_) => text::interval_heading(counts),
            _ => String::new(),
        }
    }

    /// With `hide_zeros`, rows that counted nothing are left out.
    pub fn table(&self, counts: &Counts, span: Span, hide_zeros: bool) -> String {
        let has_cgroups = counts.counters.iter().any(|counter| counter.cgroup.is_some());
        let is_shown =
            |row: &&Row| !hide_zeros || row.value.number().is_some_and(|count| count > 0.0);
        let unit_width = text::unit_width(counts);
        let lines = counts.sorted_rows().into_iter().filter(is_shown).map(|row| {
            let counter = &counts.counters[row.counter];
            let cgroup = counter.cgroup.as_ref().map(|(_, name)| name.clone());
            let line = Line {
                row,
                event: &counter.event,
                label: counts.labels[row.slot].clone(),
                cgroup: has_cgroups.then(|| cgroup.unwrap_or_default()),
                metric: metrics::of(counts, row),
            };
            match self {
                Self::Text(marks) => text::line(&line, counts.split, span, unit_width, marks),
                Self::Csv(separator) => csv::line(&line, counts.split, span, separator),
                Self::Json => json::line(&line, counts.split, span),
            }
        });
        lines.map(|line| line + "\n").collect()
    }

    /// Puts the heading and the closing times around a table, in the layout that has them.
    pub fn framed(&self, table: String, counts: &Counts, frame: &Frame) -> String {
        match self {
            Self::Text(marks) => text::framed(&table, counts.elapsed, frame, marks),
            _ => table,
        }
    }
}

/// Like `     1.000123456`.
fn timestamp(time: Duration) -> String {
    format!("{:6}.{:09}", time.as_secs(), time.subsec_nanos())
}

/// A CPU's label is its bare number.
fn label(line: &Line, split: Split) -> String {
    if split == Split::Cpu { format!("CPU{}", line.label) } else { printable(&line.label).into() }
}
