//! The report as one JSON object. `docs/formats.md` promises these keys.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::profile::query::Summary;

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    event: &'a str,
    unit: &'static str,
    frequency: Option<u64>,
    period: Option<u64>,
    target: &'a str,
    duration_ns: u128,
    cpus: u32,
    busy_cpus: Option<f64>,
    stolen_cpus: Option<f64>,
    idle: bool,
    samples: u64,
    weight: u64,
    lost: BTreeMap<&'static str, u64>,
    call_graph: &'static str,
    whole_stacks: Option<f64>,
    truncated: BTreeMap<&'static str, u64>,
    kernel_only: u64,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    comm: &'a str,
    dso: &'a str,
    symbol: &'a str,
    kernel: bool,
    self_percent: f64,
    total_percent: f64,
    self_samples: u64,
    total_samples: u64,
    self_weight: u64,
    total_weight: u64,
}

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let header = &summary.profile.header;
    let rounded = |number: f64| (number * 1e4).round() / 1e4;
    let rows = summary.rows().into_iter().map(|row| Row {
        comm: row.comm,
        dso: row.symbol.module,
        symbol: row.symbol.name,
        kernel: row.symbol.is_kernel,
        self_percent: rounded(row.own.percent_of(summary.total)),
        total_percent: rounded(row.total.percent_of(summary.total)),
        self_samples: row.own.samples,
        total_samples: row.total.samples,
        self_weight: row.own.weight,
        total_weight: row.total.weight,
    });
    let wholeness = summary.profile.wholeness();
    let report = Report {
        schema: SCHEMA,
        event: &header.event,
        unit: header.unit(),
        frequency: header.rate.frequency(header.is_clock),
        period: header.rate.period(header.is_clock),
        target: &header.target,
        duration_ns: header.duration.as_nanos(),
        cpus: header.usage.cpus,
        busy_cpus: header.reliable_usage().map(|usage| rounded(usage.busy)),
        stolen_cpus: header.reliable_usage().map(|usage| rounded(usage.stolen)),
        idle: header.with_idle,
        samples: summary.total.samples,
        weight: summary.total.weight,
        lost: header.lost.by_cause().into(),
        call_graph: header.call_graph.name(),
        whole_stacks: wholeness.share(),
        truncated: wholeness.by_cause().collect(),
        kernel_only: wholeness.kernel_only,
        rows: rows.collect(),
    };
    serde_json::to_writer_pretty(&mut *out, &report)?;
    writeln!(out)
}
