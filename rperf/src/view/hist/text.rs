//! A table of percentiles for each series, then bars, then the slowest events.

use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str};

use super::page::{HistReport, SHARES, readable};
use super::{bars, heatmap};
use crate::base::text::{count, printable, seconds};
use crate::model::hist::histogram::Histogram;
use crate::model::hist::series::{Measure, Series};
use crate::model::hist::tally::{KeyPart, SlowEvent};
use crate::view::causes;
use crate::view::names::mode_mark;

/// How many of the top keys get bars.
const MOST_WITH_BARS: usize = 3;

pub fn write(page: &HistReport, out: &mut dyn Write) -> io::Result<()> {
    let (subject, time) = (page.subject, &page.tally.time);
    if !page.is_first {
        writeln!(out)?;
    }
    let span = match page.ending {
        Some(_) => format!("on {} for {}", printable(&subject.target), seconds(time.end)),
        None => {
            format!("from {:.3} s to {:.3} s", time.start.as_secs_f64(), time.end.as_secs_f64())
        }
    };
    let lost = page.tally.lost.by_cause().into_iter().filter(|(_, number)| *number > 0);
    let lost = lost.map(|(cause, it)| format!("{} lost ({})", count(it), causes::explain(cause)));
    let lost = causes::list(&lost.collect::<Vec<String>>());
    let open = page
        .ending
        .filter(|it| it.open > 0)
        .map(|it| format!("; {} had begun and not ended", count(it.open)));
    writeln!(out, "# {} {span}; {lost}{}", printable(&subject.name), open.unwrap_or_default())?;

    table(page, out)?;
    let Some(ending) = page.ending else { return Ok(()) };
    for series in &subject.series {
        let histograms = page.tally.of(series).into_iter().filter(|(_, it)| it.count > 0);
        for (key, histogram) in histograms.take(MOST_WITH_BARS.min(subject.top)) {
            writeln!(out, "\n# {}", title(series, key))?;
            bars::write(series, histogram, out)?;
        }
        page.heatmap.map_or(Ok(()), |map| heatmap::write(series, map, out))?;
    }
    ending.slowest.as_ref().map_or(Ok(()), |events| slowest(&subject.series, events, out))
}

fn title(series: &Series, key: &[KeyPart]) -> String {
    let parts = series.key_names.iter().zip(key).map(|(field, part)| format!(", {field} {part}"));
    let what = if series.measure == Measure::Gap { "between hits of " } else { "" };
    printable(&format!("{what}{}{}", series.name, parts.collect::<String>())).into_owned()
}

fn table(page: &HistReport, out: &mut dyn Write) -> io::Result<()> {
    let all = &page.subject.series;
    let (first, has_names) = (&all[0], all.len() > 1);
    let mut heading: Vec<String> =
        vec![if first.measure == Measure::Gap { "Hits" } else { "Count" }.into()];
    heading.extend(first.has_errors.then(|| "Errors".into()));
    heading.extend(["Sum", "Mean", "p50", "p90", "p99", "p99.9", "Max"].map(String::from));
    let figures = heading.len();
    heading.extend(has_names.then(String::new));
    heading.extend(first.key_names.iter().cloned());

    let (mut rows, mut left_out) = (vec![heading], 0);
    for series in all {
        let histograms = page.tally.of(series);
        left_out += histograms.len().saturating_sub(page.subject.top);
        rows.extend(histograms.into_iter().take(page.subject.top).map(|(key, histogram)| {
            let names = has_names
                .then(|| series.name.clone())
                .into_iter()
                .chain(key.iter().map(|part| printable(&part.to_string()).into_owned()));
            cells(series, histogram).into_iter().chain(names).collect()
        }));
    }
    let width =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    writeln!(out)?;
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            pad_str(
                cell,
                width,
                if column < figures { Alignment::Right } else { Alignment::Left },
                None,
            )
        });
        let line = cells.collect::<Vec<_>>().join("  ");
        writeln!(out, "{} {}", if index == 0 { '#' } else { ' ' }, line.trim_end())?;
    }
    if left_out > 0 {
        writeln!(
            out,
            "# and {} more; `--top` shows more keys, and the other formats have them all",
            count(left_out as u64)
        )?;
    }
    Ok(())
}

fn cells(series: &Series, histogram: &Histogram) -> Vec<String> {
    let percentiles =
        histogram.quantiles(SHARES).map_or([None; 4], |all| all.map(|it| Some(it as f64)));
    let sum = (histogram.count > 0).then_some(histogram.sum as f64);
    let values = [sum, histogram.mean()]
        .into_iter()
        .chain(percentiles)
        .chain([histogram.extremes.map(|(_, most)| most as f64)]);
    let counts =
        [histogram.hits()].into_iter().chain(series.has_errors.then_some(histogram.errors));
    counts
        .map(count)
        .chain(values.map(|value| value.map_or("-".into(), |it| readable(series, it))))
        .collect()
}

fn slowest(all: &[Series], events: &[SlowEvent], out: &mut dyn Write) -> io::Result<()> {
    let heading = if events.is_empty() {
        "No event was above the value of --over"
    } else {
        "Slowest events, innermost frame first"
    };
    writeln!(out, "\n# {heading}")?;
    for event in events {
        let Some(series) = all.iter().find(|series| series.number == event.series) else {
            continue;
        };
        let thread = event
            .thread
            .as_ref()
            .map(|it| format!(" in {} {}/{}", printable(&it.comm), it.pid, it.tid));
        let (value, time) = (readable(series, event.value as f64), event.time.as_secs_f64());
        writeln!(
            out,
            "{value:>9}  at {time:.6} s{}: {}",
            thread.unwrap_or_default(),
            title(series, &event.key)
        )?;
        for frame in &event.frames {
            let (mark, inlined) =
                (mode_mark(frame.is_kernel), if frame.is_inlined { " (inlined)" } else { "" });
            writeln!(out, "           [{mark}] {}{inlined}", printable(&frame.name))?;
        }
    }
    Ok(())
}
