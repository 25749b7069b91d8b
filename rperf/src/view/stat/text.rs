//! Counts for people, with numbers in their locale's form.

use std::time::Duration;

use super::line::{CountLine, LinePrefix, Marks, TableFrame, TimeSpan, timestamp};
use crate::base::text::printable;
use crate::model::stat::counts::{Counts, Mean};
use crate::model::stat::split::Split;

const COUNT_WIDTH: usize = 18;
const NAME_WIDTH: usize = 32;
const METRIC_WIDTH: usize = 37;

pub fn ungrouped(value: f64, decimals: usize, marks: &Marks) -> String {
    format!("{value:.decimals$}").replace('.', &marks.decimal)
}

pub fn unit_width(counts: &Counts) -> usize {
    counts.counters.iter().map(|counter| counter.unit.len()).fold("unit".len(), usize::max)
}

pub fn interval_heading(counts: &Counts) -> String {
    let place = match counts.split {
        Split::None => "",
        Split::Cpu => " CPU       ",
        Split::Core => " core            cpus",
        Split::Cluster => " cluster            cpus",
        Split::Cache(_) => " cache              cpus",
        Split::Die => " die          cpus",
        Split::Socket => " socket cpus",
        Split::Node => " node   cpus",
        Split::Thread => "             comm-pid     ",
    };
    format!(
        "#           time{place}             counts {:>1$} events\n",
        "unit",
        unit_width(counts)
    )
}

/// The width of the count, its unit and its event.
pub fn counts_width(counts: &Counts) -> usize {
    COUNT_WIDTH + unit_width(counts) + NAME_WIDTH + 2
}

/// The columns before the count.
pub fn place(place: &LinePrefix) -> String {
    let time = if let TimeSpan::Interval(time) = place.span {
        timestamp(time) + " "
    } else {
        String::new()
    };
    let (label, cpus) = (place.label(), place.cpus);
    time + &match place.split {
        Split::None => String::new(),
        Split::Cpu => format!("{label:10} "),
        Split::Core => format!("{label:15} {cpus:4} "),
        Split::Cluster | Split::Cache(_) => format!("{label:18} {cpus:4} "),
        Split::Die => format!("{label:12} {cpus:4} "),
        Split::Socket | Split::Node => format!("{label:6} {cpus:4} "),
        Split::Thread => {
            let (name, id) = label.rsplit_once('-').unwrap_or_default();
            format!("{name:>16}-{id:8} ")
        }
    }
}

pub fn line(line: &CountLine, unit_width: usize, marks: &Marks) -> String {
    let known_as = line.event.known_as.as_ref().map(|name| format!(" ({name})"));
    let cgroup =
        line.cgroup.as_ref().map(|name| format!(" {}", printable(name))).unwrap_or_default();
    let metric = line.row.metric.as_ref().map(|metric| {
        let value = ungrouped(metric.value, metric.decimals, marks);
        match (metric.is_percent, metric.decimals) {
            (true, _) => format!(" # {value:>7}% {}", metric.unit),
            (false, 2) => format!(" # {value:>7}  {}", metric.unit),
            (false, _) => format!(" # {value:>8} {}", metric.unit),
        }
    });
    let spread =
        line.row.spread.filter(|&percent| percent > 0.0).map(|percent| spread(percent, marks));
    let percent = line.percent_running();
    let running = (percent < 100.0).then(|| format!("  ({}%)", ungrouped(percent, 2, marks)));
    let text = format!(
        "{}{:>COUNT_WIDTH$} {:unit_width$} {:NAME_WIDTH$}{cgroup}{:METRIC_WIDTH$}{}{}",
        place(&line.place),
        line.value(marks),
        line.event.unit,
        printable(&(line.event.name.clone() + &known_as.unwrap_or_default())),
        metric.unwrap_or_default(),
        spread.unwrap_or_default(),
        running.unwrap_or_default(),
    );
    text.trim_end().to_owned()
}

fn spread(percent: f64, marks: &Marks) -> String {
    format!("  ( +-{:>6}% )", ungrouped(percent, 2, marks))
}

#[expect(clippy::cast_sign_loss, reason = "the number of decimals is clamped first")]
pub fn framed(table: &str, elapsed: Duration, frame: &TableFrame, marks: &Marks) -> String {
    let seconds = |time: Duration, what: &str| {
        format!(" {:>17} seconds {what}\n", ungrouped(time.as_secs_f64(), 9, marks))
    };
    let (runs, elapsed) = (!frame.runs.is_empty()).then(|| Mean::of(frame.runs)).map_or_else(
        || (String::new(), seconds(elapsed, "time elapsed")),
        |mean| {
            // Two more digits than the error leaves meaningful.
            let decimals = ((-mean.error.log10()).ceil().max(0.0) + 2.0).min(9.0) as usize;
            let [value, error] =
                [mean.value, mean.error].map(|value| ungrouped(value, decimals, marks));
            let spread = spread(mean.percent(), marks);
            let each = if frame.lists_runs {
                each_run(frame.runs, decimals, marks)
            } else {
                String::new()
            };
            (
                format!(" ({} runs)", frame.runs.len()),
                format!("{each} {value:>17} +- {error} seconds time elapsed{spread}\n"),
            )
        },
    );
    let cpu_time = frame
        .cpu_time
        .map(|time| format!("\n{}{}\n", seconds(time.user, "user"), seconds(time.system, "sys")));
    let gap = if table.is_empty() { "" } else { "\n" };
    format!(
        "\n Performance counter stats for {}{runs}:\n\n{table}{gap}{elapsed}{}\n",
        printable(frame.target),
        cpu_time.unwrap_or_default()
    )
}

/// Each run's time, its distance from the mean, and a bar for that.
fn each_run(runs: &[f64], decimals: usize, marks: &Marks) -> String {
    let mean = Mean::of(runs).value;
    let lines = runs.iter().map(|&seconds| {
        let sign = if seconds < mean { '-' } else { '+' };
        let [time, off] =
            [seconds, (seconds - mean).abs()].map(|it| ungrouped(it, decimals, marks));
        // A mark for each 5%.
        let marks =
            (0..40).take_while(|&step| f64::from(step) * seconds <= 20.0 * (seconds - mean).abs());
        format!(" {time:>17} ({sign}{off}) {}\n", "#".repeat(marks.count()))
    });
    let indent = " ".repeat(10);
    format!(
        "{indent}# Table of individual measurements:\n{}\n{indent}# Final result:\n",
        lines.collect::<Vec<_>>().concat()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::stat::line::number;

    #[test]
    fn numbers_take_the_locales_marks() {
        let german = Marks { thousands: ".".into(), decimal: ",".into() };
        assert_eq!(number(1_234_567.891, 2, &german), "1.234.567,89");
        assert_eq!(number(123.0, 0, &german), "123");
        assert_eq!(number(1234.5, 2, &Marks::plain()), "1234.50");
    }
}
