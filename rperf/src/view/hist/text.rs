//! A table of percentiles for each series, then bars, the slowest events and the open waits.

use std::io::{self, Write};

use super::page::{HistReport, SHARES, readable};
use super::{bars, heatmap};
use crate::base::text::{count, nanoseconds, printable, seconds};
use crate::model::hist::histogram::Histogram;
use crate::model::hist::series::{Measure, Series};
use crate::model::hist::tally::{KeyPart, OpenWait, SlowEvent};
use crate::view::names::{self, mode_mark};
use crate::view::{self, causes};

/// How many of the top keys get bars.
const MOST_WITH_BARS: usize = 3;

const MOST_OPEN: usize = 5;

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
    let lost = causes::misses(page.tally.lost);
    let open = page
        .ending
        .filter(|it| it.open > 0)
        .map(|it| format!("; {} had begun and not ended", count(it.open)));
    writeln!(out, "# {} {span}; {lost}{}", printable(&subject.name), open.unwrap_or_default())?;

    table(page, out)?;
    let Some(ending) = page.ending else { return Ok(()) };
    for series in &subject.series {
        let histograms = page.of(series).into_iter().filter(|(_, it)| it.count > 0);
        for (key, histogram) in histograms.take(MOST_WITH_BARS.min(subject.top)) {
            writeln!(out, "\n# {}", title(series, key))?;
            bars::write(series, histogram, out)?;
        }
        page.heatmap.map_or(Ok(()), |map| heatmap::write(series, map, out))?;
    }
    ending.slowest.as_ref().map_or(Ok(()), |events| slowest(&subject.series, events, out))?;
    open_waits(&subject.series, &ending.open_waits, out)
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

    let (mut rows, mut left_out) = (Vec::new(), 0);
    for series in all {
        let histograms = page.of(series);
        left_out += histograms.len().saturating_sub(page.subject.top);
        rows.extend(histograms.into_iter().take(page.subject.top).map(|(key, histogram)| {
            let names = has_names
                .then(|| series.name.clone())
                .into_iter()
                .chain(key.iter().map(ToString::to_string));
            cells(series, histogram).into_iter().chain(names).collect()
        }));
    }
    view::table::write(heading, rows.into_iter(), figures, out)?;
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

fn open_waits(all: &[Series], waits: &[OpenWait], out: &mut dyn Write) -> io::Result<()> {
    if !waits.is_empty() {
        writeln!(out, "\n# Still open at the end, the longest first")?;
    }
    for wait in waits.iter().take(MOST_OPEN) {
        let length = nanoseconds(wait.length.as_nanos() as f64);
        let length = if wait.is_older { format!("> {length}") } else { length };
        let process = wait.comm.as_ref().zip(wait.pid).map(|(comm, pid)| format!("{comm} {pid}/"));
        let others =
            (wait.threads.len() > 1).then(|| format!(" and {} more", wait.threads.len() - 1));
        let series = all.iter().find(|it| it.number == wait.series).filter(|_| all.len() > 1);
        let key = wait.key.iter().map(|(field, part)| format!("{field} {part}"));
        let parts = series.map(|it| it.name.clone()).into_iter().chain(key);
        let parts: String = parts
            .chain(wait.kind.map(|it| it.name().into()))
            .map(|it| ", ".to_owned() + &it)
            .collect();
        let thread = format!(
            "{}{}{}",
            process.unwrap_or_default(),
            wait.threads[0],
            others.unwrap_or_default()
        );
        writeln!(out, "{length:>9}  in {}", printable(&(thread + &parts)))?;
        if let Some(site) = &wait.site {
            writeln!(out, "           {}", names::callers(&wait.frames, site))?;
        }
    }
    match waits.len().saturating_sub(MOST_OPEN) {
        0 => Ok(()),
        more => writeln!(out, "# JSON has {more} more"),
    }
}
