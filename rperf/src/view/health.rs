//! A long run's health, in Prometheus's text format.

use std::io::{self, Write};
use std::time::SystemTime;

use crate::model::health::Health;

pub fn write(health: &Health, out: &mut dyn Write) -> io::Result<()> {
    let mut family = |name: &str, meaning: &str, values: &[(String, f64)]| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        writeln!(out, "# HELP rperf_{name} {meaning}\n# TYPE rperf_{name} {kind}")?;
        values.iter().try_for_each(|(label, value)| writeln!(out, "rperf_{name}{label} {value}"))
    };
    let one = |value: Option<f64>| Vec::from_iter(value.map(|value| (String::new(), value)));
    let by = |key: &str, values: &[(&str, f64)]| -> Vec<_> {
        values.iter().map(|(label, value)| (format!("{{{key}=\"{label}\"}}"), *value)).collect()
    };
    let seconds = |time: Option<SystemTime>| {
        Some(time?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64())
    };
    let Health { written, unwritten, pushed, refused, dropped, .. } = *health;
    let outcomes = [
        ("written", written),
        ("unwritten", unwritten),
        ("pushed", pushed),
        ("refused", refused),
        ("dropped", dropped),
    ];
    let as_numbers = |(label, count): (&'static str, u64)| (label, count as f64);
    let cost = health.cost.map(|cost| [("process", cost.process), ("program", cost.program)]);
    family("samples_total", "The samples in finished periods.", &one(Some(health.samples as f64)))?;
    family(
        "lost_samples_total",
        "The samples that are in no stack.",
        &by("cause", &health.lost.by_cause().map(as_numbers)),
    )?;
    family(
        "whole_stacks_ratio",
        "The share of the last period's stacks that were whole.",
        &one(health.whole_stacks),
    )?;
    family(
        "cost_cpus",
        "The CPUs that rperf took in the last period.",
        &by("part", cost.as_ref().map_or(&[], |it| it)),
    )?;
    family(
        "periods_total",
        "The periods, by what became of them.",
        &by("outcome", &outcomes.map(as_numbers)),
    )?;
    family(
        "spool_periods",
        "The periods that the store has yet to get.",
        &one(Some(health.waiting.0 as f64)),
    )?;
    family("spool_bytes", "Their size.", &one(Some(health.waiting.1 as f64)))?;
    family(
        "last_period_timestamp_seconds",
        "When the last period ended.",
        &one(seconds(health.last_period)),
    )?;
    family(
        "last_push_timestamp_seconds",
        "When the store last took a profile.",
        &one(seconds(health.last_push)),
    )
}
