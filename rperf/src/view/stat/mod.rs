//! Counts, in the layouts of `perf stat`.

mod comparison;
mod csv;
mod figures;
mod json;
mod line;
mod text;

pub use self::comparison::comparison;
use self::line::{CountLine, LinePrefix};
pub use self::line::{Marks, StatLayout, TableFrame, TimeSpan};
use crate::model::stat::counts::{CountRow, Counts};

impl StatLayout {
    /// The heading that `perf` repeats above intervals.
    pub fn interval_heading(&self, counts: &Counts) -> String {
        match self {
            Self::Text(_) => text::interval_heading(counts),
            _ => String::new(),
        }
    }

    /// With `hide_zeros`, rows that counted nothing are left out.
    pub fn table(&self, counts: &Counts, span: TimeSpan, hide_zeros: bool) -> String {
        let has_cgroups = counts.counters.iter().any(|counter| counter.cgroup.is_some());
        let is_shown =
            |row: &&CountRow| !hide_zeros || row.value.number().is_some_and(|count| count > 0.0);
        let unit_width = text::unit_width(counts);
        let lines = counts.sorted_rows().into_iter().filter(is_shown).map(|row| {
            let counter = &counts.counters[row.counter];
            let cgroup = counter.cgroup.clone();
            let line = CountLine {
                row,
                event: counter,
                place: LinePrefix { cpus: row.cpus, ..LinePrefix::of(counts, row.slot, span) },
                cgroup: has_cgroups.then(|| cgroup.unwrap_or_default()),
            };
            match self {
                Self::Text(marks) => text::line(&line, unit_width, marks),
                Self::Csv(separator) => csv::line(&line, separator),
                Self::Json => json::line(&line),
            }
        });
        lines.map(|line| line + "\n").chain([figures::lines(self, counts, span)]).collect()
    }

    /// The heading and the lines of a table that has only the metrics.
    pub fn metrics(&self, counts: &Counts, span: TimeSpan) -> (String, String) {
        figures::columns(self, counts, span)
    }

    /// Puts the heading and the closing times around a table, in the layout that has them.
    pub fn framed(&self, table: String, counts: &Counts, frame: &TableFrame) -> String {
        match self {
            Self::Text(marks) => {
                let verdicts = figures::verdicts(counts);
                let gap = if verdicts.is_empty() { "" } else { "\n" };
                text::framed(&(table + gap + &verdicts), counts.elapsed, frame, marks)
            }
            _ => table,
        }
    }
}
