//! The result of `rperf stat --compare`.

use serde::Serialize;

use super::line::StatLayout;
use super::line::{Marks, show};
use crate::base::text::printable;
use crate::model::stat::compare::{CONFIDENCE, Comparison, Outcome};
use crate::model::stat::counts::CountValue;

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct ComparisonJson<'a> {
    event: &'a str,
    unit: &'a str,
    a: Option<f64>,
    b: Option<f64>,
    change_percent: Option<f64>,
    low_percent: Option<f64>,
    high_percent: Option<f64>,
    verdict: String,
    pairs: usize,
    confidence: f64,
}

pub fn comparison(comparison: &Comparison, layout: &StatLayout) -> String {
    let lines = comparison.rows.iter().map(|(event, outcome)| {
        let (values, percent, verdict) = match outcome {
            Outcome::Changed(change) => {
                (change.means.map(CountValue::Counted), change.percent(), change.verdict())
            }
            Outcome::Missing(reason) => ([*reason; 2], None, ""),
        };
        let name = printable(&event.name);
        match layout {
            StatLayout::Text(marks) => {
                let [a, b] = values.map(|value| show(value, event, marks));
                let percent = percent.map(|[change, low, high]| {
                    format!("{change:+8.2}%  {:22}", format!("[{low:+.2}%, {high:+.2}%]"))
                        .replace('.', &marks.decimal)
                });
                let line = format!(
                    "{a:>16} {b:>16} {:4} {name:24} {:33} {verdict}",
                    event.unit,
                    percent.unwrap_or_default()
                );
                line.trim_end().to_owned()
            }
            StatLayout::Csv(separator) => {
                let [a, b] = values.map(|value| show(value, event, &Marks::plain()));
                let [change, low, high] =
                    percent.map_or_else(Default::default, |all| all.map(|one| format!("{one:.2}")));
                [&a, &b, &event.unit, &*name, &change, &low, &high, verdict].join(separator)
            }
            StatLayout::Json => {
                let [a, b] = values.map(|value| Some(value.number()? * event.scale));
                let [change_percent, low_percent, high_percent] =
                    [0, 1, 2].map(|index| Some(percent?[index]));
                let verdict = if verdict.is_empty() {
                    show(values[0], event, &Marks::plain())
                } else {
                    verdict.to_owned()
                };
                let (event, unit, pairs) =
                    (event.name.as_str(), event.unit.as_str(), comparison.pairs);
                let line = ComparisonJson {
                    event,
                    unit,
                    a,
                    b,
                    change_percent,
                    low_percent,
                    high_percent,
                    verdict,
                    pairs,
                    confidence: CONFIDENCE,
                };
                serde_json::to_string(&line).expect("strings and numbers always serialize")
            }
        }
    });
    let table: String = lines.map(|line| line + "\n").collect();
    if !matches!(layout, StatLayout::Text(_)) {
        return table;
    }
    let [a, b] = comparison.commands.each_ref().map(|command| printable(command));
    let interval = format!("{:.0}% interval", CONFIDENCE * 100.0);
    format!(
        "\n Comparison of {} pairs of runs:\n\n   A: {a}\n   B: {b}\n\n{:>16} {:>16} unit {:24} \
         {:>9}  {interval:22} B is\n{table}\n",
        comparison.pairs, "A", "B", "event", "change"
    )
}
