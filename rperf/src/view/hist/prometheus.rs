//! Prometheus's text format. Its buckets are powers of two, since each is a series to be stored.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::page::HistReport;
use crate::base::text::printable;
use crate::model::hist::histogram::Histogram;
use crate::model::hist::series::{Measure, Series};
use crate::model::hist::tally::KeyPart;

pub fn write(page: &HistReport, out: &mut dyn Write) -> io::Result<()> {
    let all = &page.subject.series;
    let histograms: Vec<(String, &Histogram)> = all
        .iter()
        .flat_map(|series| page.of(series).into_iter().map(|(key, it)| (labels(series, key), it)))
        .collect();
    let is_time = all[0].measure.is_time();
    let number =
        |value: i128| if is_time { (value as f64 / 1e9).to_string() } else { value.to_string() };
    let family = if is_time { "rperf_duration_seconds" } else { "rperf_value" };
    writeln!(
        out,
        "# HELP {family} What rperf hist has measured since its start.\n# TYPE {family} histogram"
    )?;
    // All histograms share their edges, so that they can be added up.
    let edges = edges(histograms.iter().filter_map(|(_, it)| it.extremes));
    for (labels, histogram) in &histograms {
        let mut counts: BTreeMap<i128, u64> = edges.iter().map(|&edge| (edge, 0)).collect();
        for (_, high, count) in histogram.buckets() {
            counts.range_mut(high..).take(1).for_each(|(_, sum)| *sum += count);
        }
        let mut so_far = 0;
        for (edge, count) in counts {
            so_far += count;
            writeln!(out, "{family}_bucket{{{labels},le=\"{}\"}} {so_far}", number(edge))?;
        }
        writeln!(out, "{family}_bucket{{{labels},le=\"+Inf\"}} {}", histogram.count)?;
        writeln!(out, "{family}_sum{{{labels}}} {}", number(histogram.sum))?;
        writeln!(out, "{family}_count{{{labels}}} {}", histogram.count)?;
    }
    let each = |of: fn(&Histogram) -> u64| {
        histograms.iter().map(move |(labels, it)| (labels.clone(), of(it)))
    };
    if all[0].has_errors {
        counter("errors", "The events that were errors.", each(|it| it.errors), out)?;
    }
    if all[0].measure == Measure::Gap {
        counter("hits", "The hits of the tracepoint.", each(Histogram::hits), out)?;
    }
    let name = escaped(&page.subject.name);
    let lost = page
        .tally
        .lost
        .by_cause()
        .map(|(cause, count)| (format!("histogram=\"{name}\",cause=\"{cause}\""), count));
    counter("lost", "The events that are in no histogram.", lost.into_iter(), out)
}

fn counter(
    name: &str,
    help: &str,
    mut values: impl Iterator<Item = (String, u64)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "# HELP rperf_{name}_total {help}\n# TYPE rperf_{name}_total counter")?;
    values.try_for_each(|(labels, value)| writeln!(out, "rperf_{name}_total{{{labels}}} {value}"))
}

/// The greatest value of each power of two that the extremes reach.
fn edges(extremes: impl Iterator<Item = (i128, i128)>) -> Vec<i128> {
    let Some((least, most)) = extremes.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else {
        return Vec::new();
    };
    let all =
        (0..64).rev().map(|power| -(1i128 << power)).chain((0..=64).map(|power| (1 << power) - 1));
    let mut edges: Vec<i128> = all.filter(|&edge| edge >= least).collect();
    edges.truncate(edges.partition_point(|&edge| edge < most) + 1);
    edges
}

fn labels(series: &Series, key: &[KeyPart]) -> String {
    let parts = series.key_names.iter().zip(key).map(|(field, part)| {
        let name = field.to_ascii_lowercase().replace(['[', '(', ':'], "_").replace([']', ')'], "");
        let is_taken =
            ["le", "quantile", "histogram"].contains(&name.as_str()) || name.starts_with("__");
        format!(",{}{name}=\"{}\"", if is_taken { "key_" } else { "" }, escaped(&part.to_string()))
    });
    format!("histogram=\"{}\"{}", escaped(&series.name), parts.collect::<String>())
}

fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"")
}
