//! One reader for the `-x` and `-j` output of both `perf stat` and `rperf stat`.

use std::collections::BTreeMap;

use serde_json::Value;

/// A row's fields, by their keys in JSON.
pub type Fields = BTreeMap<String, Value>;

#[derive(Debug)]
pub struct Counts(pub Vec<Fields>);

impl Counts {
    pub fn from_json(text: &str) -> Self {
        let rows = text.lines().filter(|line| line.starts_with('{'));
        Self(
            rows.map(|line| {
                serde_json::from_str(line).unwrap_or_else(|cause| panic!("{cause}: {line}"))
            })
            .collect(),
        )
    }

    /// `before` are the columns before the count, and `after` those after the event.
    pub fn from_csv(text: &str, separator: char, before: &[&str], after: &[&str]) -> Self {
        let last = ["event-runtime", "pcnt-running", "metric-value", "metric-unit"];
        let keys = [before, &["counter-value", "unit", "event"], after, &last].concat();
        let row = |line: &str| {
            let cells: Vec<_> = line.split(separator).map(str::trim).collect();
            assert_eq!(cells.len(), keys.len(), "{line}");
            let value =
                |key: &str, cell: &str| match (key, cell.trim_end_matches('%').parse::<f64>()) {
                    ("counter-value", _) | (_, Err(_)) => Value::from(cell),
                    (_, Ok(number)) => Value::from(number),
                };
            keys.iter().zip(cells).map(|(key, cell)| (key.to_string(), value(key, cell))).collect()
        };
        Self(
            text.lines()
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(row)
                .collect(),
        )
    }

    /// One field of every row, as text.
    pub fn column(&self, key: &str) -> Vec<String> {
        self.0
            .iter()
            .map(|row| row[key].as_str().map_or_else(|| row[key].to_string(), str::to_owned))
            .collect()
    }

    /// The event's row. There must be exactly one.
    #[track_caller]
    pub fn row(&self, event: &str) -> &Fields {
        let rows: Vec<_> = self.0.iter().filter(|row| row["event"] == event).collect();
        assert_eq!(rows.len(), 1, "rows of `{event}` in {self:#?}");
        rows[0]
    }

    /// The sum of the event's rows, of which at least one must have been counted.
    #[track_caller]
    pub fn of(&self, event: &str) -> f64 {
        let rows = self.0.iter().filter(|row| row["event"] == event);
        let counts = rows.filter_map(|row| row["counter-value"].as_str()?.parse::<f64>().ok());
        counts
            .reduce(|sum, count| sum + count)
            .unwrap_or_else(|| panic!("no count of `{event}` in {self:#?}"))
    }

    #[track_caller]
    pub fn assert_exact(&self, event: &str, expected: u32) {
        super::assert_near(event, self.of(event), expected.into(), 0.0);
    }
}
