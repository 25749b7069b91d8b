//! The difference of two profiles, for people and as JSON.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::json::{SCHEMA, pretty, rounded};
use super::names::mode_mark;
use crate::base::text::{bytes, count, printable, seconds};
use crate::model::profile::Event;
use crate::model::query::diff::{Diff, FunctionChange};

/// A function with less than this percent of both totals is left out of the text, if it is noise.
const SMALLEST_SHOWN: f64 = 0.1;

pub fn write_text(diff: &Diff, event: &Event, out: &mut dyn Write) -> io::Result<()> {
    let weight = |weight: u64| match () {
        () if event.is_clock() => seconds(Duration::from_nanos(weight)),
        () if event.is_size() => bytes(weight),
        () => count(weight),
    };
    let line = |change: &FunctionChange, name: &str| {
        let [old, new] = change.amounts.map(|amount| amount.weight);
        let sign = if new < old { '-' } else { '+' };
        let growth = match change.growth() {
            f64::INFINITY => "new".to_owned(),
            growth => format!("{growth:+.1}%"),
        };
        format!(
            "{:>10}  {:>10}  {:>11}  {growth:>8} {}  {:6.2}%  {:6.2}%  {:+7.2}  {name}",
            weight(old),
            weight(new),
            format!("{sign}{}", weight(new.abs_diff(old))),
            if change.is_noise { '~' } else { ' ' },
            change.shares[0],
            change.shares[1],
            change.shares[1] - change.shares[0],
        )
    };
    writeln!(out, "# Event: {}; ~ marks a change within noise", printable(&event.name))?;
    if let Some(slowdown) = diff.notable_slowdown() {
        writeln!(out, "# Speed: {}", describe_slowdown(slowdown))?;
    }
    writeln!(
        out,
        "\n#      Old         New       Change    Growth      Old %    New %    Delta  Symbol"
    )?;
    writeln!(out, "{}", line(&diff.total, "(total)"))?;
    let (shown, small): (Vec<&FunctionChange>, Vec<&FunctionChange>) = (diff.functions.iter())
        .partition(|it| !it.is_noise || it.shares.iter().any(|&share| share >= SMALLEST_SHOWN));
    for change in shown {
        let mark = mode_mark(change.is_kernel);
        writeln!(out, "{}", line(change, &format!("[{mark}] {}", printable(&change.name))))?;
    }
    if !small.is_empty() {
        writeln!(out, "# {} more, each under {SMALLEST_SHOWN}%", count(small.len() as u64))?;
    }
    Ok(())
}

pub fn describe_slowdown(slowdown: f64) -> String {
    let way = if slowdown > 0.0 { "slower" } else { "faster" };
    format!("the CPUs ran a fixed test {:.0}% {way} in the new run", slowdown.abs())
}

pub fn write_json(diff: &Diff, event: &Event, out: &mut dyn Write) -> io::Result<()> {
    let figures = |change: &FunctionChange| {
        let [old, new] = [0, 1].map(|side| {
            let (amount, percent) = (change.amounts[side], rounded(change.shares[side]));
            json!({ "samples": amount.samples, "weight": amount.weight, "percent": percent })
        });
        // What is new has infinite growth, which becomes `null`.
        json!({ "old": old, "new": new, "growth_percent": rounded(change.growth()), "noise": change.is_noise })
    };
    let rows = diff.functions.iter().map(|change| {
        let mut row = figures(change);
        (row["symbol"], row["kernel"]) = (change.name.as_str().into(), change.is_kernel.into());
        row
    });
    let report = json!({
        "schema": SCHEMA,
        "event": event.name,
        "unit": event.unit,
        "slowdown_percent": diff.slowdown_percent().map(rounded),
        "total": figures(&diff.total),
        "rows": rows.collect::<Value>(),
    });
    pretty(&report, out)
}
