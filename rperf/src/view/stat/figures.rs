//! The values of metrics: in lines below the counts, or as the columns of `--metric-only`.

use indexmap::{IndexMap, IndexSet};

use super::line::{LinePrefix, Marks, StatLayout, TimeSpan};
use super::{csv, json, text};
use crate::base::text::printable;
use crate::model::stat::counts::Counts;
use crate::model::stat::figure::{Category, Figure, Figures};

/// A value, and its number of decimals.
type Cell = Option<(f64, usize)>;

/// Under perf's name for its unit, like `%  tma_retiring`.
fn cell(figures: &Figures, figure: &Figure) -> (String, Cell) {
    let pmu = figures.pmu.as_ref().map(|pmu| format!(" [{pmu}]")).unwrap_or_default();
    let (sign, decimals) = if figure.is_share { ("%  ", 1) } else { ("", 2) };
    (format!("{sign}{}{pmu}", figure.name), figure.value.map(|value| (value, decimals)))
}

fn shown(cell: Cell, marks: &Marks) -> String {
    cell.map(|(value, decimals)| text::ungrouped(value, decimals, marks)).unwrap_or_default()
}

/// A line for each figure that has a value, with the columns of the count left empty.
pub fn lines(layout: &StatLayout, counts: &Counts, span: TimeSpan) -> String {
    let has_cgroups = counts.counters.iter().any(|counter| counter.cgroup.is_some());
    let has_spread = counts.rows.iter().any(|row| row.spread.is_some());
    let mut all = String::new();
    for figures in &counts.figures {
        let (place, cgroup) =
            (LinePrefix::of(counts, figures.slot, span), figures.cgroup.as_deref());
        for (unit, cell) in figures.all.iter().map(|figure| cell(figures, figure)) {
            let Some((value, _)) = cell else { continue };
            let line = match layout {
                StatLayout::Text(marks) => {
                    let width = text::counts_width(counts);
                    let cgroup = cgroup.map(|it| format!(" {}", printable(it))).unwrap_or_default();
                    format!(
                        "{}{:width$}{cgroup} # {:>8} {unit}",
                        text::place(&place),
                        "",
                        shown(cell, marks)
                    )
                }
                StatLayout::Csv(separator) => {
                    let mut fields = csv::place(&place, separator);
                    fields.extend(vec![String::new(); 3]);
                    fields
                        .extend(has_cgroups.then(|| printable(cgroup.unwrap_or_default()).into()));
                    fields.extend(vec![String::new(); 2 + usize::from(has_spread)]);
                    fields.extend([shown(cell, &Marks::plain()), unit]);
                    fields.join(separator)
                }
                StatLayout::Json => {
                    let mut fields = json::place(&place);
                    fields.extend(cgroup.map(|name| ("cgroup", json::string(name))));
                    fields.extend([
                        ("metric-value", format!("{value:.6}")),
                        ("metric-unit", json::string(&unit)),
                    ]);
                    json::object(&fields)
                }
            };
            all.extend([line, "\n".into()]);
        }
    }
    all
}

/// The heading and the lines of `--metric-only`.
pub fn columns(layout: &StatLayout, counts: &Counts, span: TimeSpan) -> (String, String) {
    let mut rows: IndexMap<(usize, Option<&str>), IndexMap<String, Cell>> = IndexMap::new();
    for row in &counts.rows {
        let event = &counts.counters[row.counter];
        let cells = rows.entry((row.slot, event.cgroup.as_deref())).or_default();
        let Some(metric) = row.metric else { continue };
        // A column keeps its unit, whatever the size of its values.
        let rates = [("/sec", 1.0), ("K/sec", 1e3), ("M/sec", 1e6), ("G/sec", 1e9)];
        let (mut name, value) = match rates.iter().find(|(unit, _)| *unit == metric.unit) {
            Some((_, scale)) => (format!("{}/sec", event.name), metric.value * scale),
            None if metric.is_percent => (format!("{} {}", event.name, metric.unit), metric.value),
            None => (metric.unit.to_owned(), metric.value),
        };
        if cells.contains_key(&name) {
            name = format!("{name} [{}]", event.name);
        }
        cells.insert(printable(&name).into(), Some((value, metric.decimals)));
    }
    for figures in &counts.figures {
        let cells = rows.entry((figures.slot, figures.cgroup.as_deref())).or_default();
        cells.extend(figures.all.iter().map(|figure| cell(figures, figure)));
    }
    let names: IndexSet<&String> = rows.values().flat_map(IndexMap::keys).collect();
    let (mut heading, mut lines) = (String::new(), String::new());
    for (&(slot, cgroup), cells) in &rows {
        let (place, cgroup) = (LinePrefix::of(counts, slot, span), cgroup.map(printable));
        let values = |marks: &Marks| -> Vec<String> {
            names.iter().map(|&name| shown(cells.get(name).copied().flatten(), marks)).collect()
        };
        match layout {
            StatLayout::Text(marks) => {
                let start = text::place(&place);
                let aligned = |words: Vec<String>| {
                    let cells = names
                        .iter()
                        .zip(words)
                        .map(|(name, word)| format!(" {word:>0$} ", name.len().max(12)));
                    cells.collect::<Vec<_>>().concat()
                };
                let above = aligned(names.iter().map(|&name| name.clone()).collect());
                heading = format!("{:1$}{2}\n", "", start.chars().count(), above.trim_end());
                lines += format!("{start}{}{}", aligned(values(marks)), cgroup.unwrap_or_default())
                    .trim_end();
            }
            StatLayout::Csv(separator) => {
                let mut start = csv::place(&place, separator);
                start.extend(cgroup.map(Into::into));
                let above = names.iter().map(|name| name.replace(separator, "_"));
                heading = separator.repeat(start.len())
                    + &above.collect::<Vec<_>>().join(separator)
                    + "\n";
                lines += &[start, values(&Marks::plain())].concat().join(separator);
            }
            StatLayout::Json => {
                let mut fields = json::place(&place);
                fields.extend(cgroup.map(|name| ("cgroup", json::string(&name))));
                let values = names.iter().zip(values(&Marks::plain()));
                fields.extend(values.map(|(name, value)| (name.as_str(), json::string(&value))));
                lines += &json::object(&fields);
            }
        }
        lines.push('\n');
    }
    (heading, lines)
}

/// A line in plain words for each whole first level of top-down.
pub fn verdicts(counts: &Counts) -> String {
    let is_whole = |it: &&Figures| it.all.iter().filter(|it| it.category.is_some()).count() >= 4;
    let lines = counts.figures.iter().filter(is_whole).map(|figures| {
        let label = LinePrefix::of(counts, figures.slot, TimeSpan::Whole).label();
        let names =
            [Some(&label), figures.cgroup.as_ref(), figures.pmu.as_ref()].into_iter().flatten();
        let names: Vec<_> =
            names.filter(|it| !it.is_empty()).map(|it| printable(it) + ": ").collect();
        format!(" {}{}\n", names.concat(), verdict(figures))
    });
    lines.collect::<Vec<_>>().concat()
}

fn verdict(figures: &Figures) -> String {
    let largest = |parent: Option<Category>| {
        figures.parts(parent)?.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let Some((total, (category, share))) = figures.total().zip(largest(None)) else {
        return "No verdict: the events were not all counted. `-M TopdownL1` shows which.".into();
    };
    if !figures.adds_up() {
        return format!(
            "No verdict: the shares add up to {total:.0}%. Count for longer, or on a PMU that no \
             hypervisor filters."
        );
    }
    let what = match category {
        Category::Retiring => "The largest share is retiring",
        Category::BadSpeculation => "Limited by bad speculation",
        Category::FrontEnd => "Limited by the front end",
        Category::Sibling => "Limited by sharing a core",
        _ => "Limited by the back end",
    };
    let part = largest(Some(category))
        .map(|(part, share)| format!(" Most of it is {} ({share:.0}%).", part.meaning()));
    format!("{what} ({share:.0}%): {}.{}", category.meaning(), part.unwrap_or_default())
}
