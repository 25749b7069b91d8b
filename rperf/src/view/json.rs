//! The report as one JSON object. `docs/formats.md` promises these keys.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::model::profile::{CallGraph, NamedFrame, ThreadState, Waker};
use crate::model::query::key::SortKey;
use crate::model::query::rows;
use crate::model::query::summary::Summary;
use crate::model::query::waits::Wakeups;
use crate::model::wait::WaitKind;

pub const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct ReportJson<'a> {
    schema: u32,
    event: &'a str,
    unit: &'a str,
    frequency: Option<u64>,
    period: Option<u64>,
    target: &'a str,
    duration_ns: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_ns: Option<[u128; 2]>,
    cpus: Option<u32>,
    busy_cpus: Option<f64>,
    stolen_cpus: Option<f64>,
    idle: bool,
    samples: u64,
    weight: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sampling_error: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<serde_json::Value>,
    lost: BTreeMap<&'static str, u64>,
    partial: bool,
    call_graph: Option<&'static str>,
    whole_stacks: Option<f64>,
    truncated: BTreeMap<&'static str, u64>,
    kernel_only: u64,
    runtime_frames: u64,
    missing_frames: BTreeMap<&'static str, u64>,
    rows: Vec<RowJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    wakers: Vec<WakeupsJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    more_events: Vec<ReportJson<'a>>,
}

#[derive(Serialize)]
struct RowJson<'a> {
    #[serde(flatten)]
    keys: BTreeMap<&'static str, Value<'a>>,
    self_percent: f64,
    total_percent: f64,
    self_samples: u64,
    total_samples: u64,
    self_weight: u64,
    total_weight: u64,
}

#[derive(Serialize)]
struct WakeupsJson<'a> {
    comm: &'a str,
    site: &'a str,
    wait: &'static str,
    percent: f64,
    samples: u64,
    weight: u64,
    waker: WakerJson<'a>,
}

#[derive(Serialize)]
struct WakerJson<'a> {
    comm: &'a str,
    pid: u32,
    tid: u32,
    symbol: &'a str,
    stack: &'a [String],
}

/// A frame of a stack that is given whole.
#[derive(Serialize)]
pub struct FrameJson<'a> {
    symbol: &'a str,
    kernel: bool,
    inlined: bool,
}

pub fn frames(frames: &[NamedFrame]) -> Vec<FrameJson<'_>> {
    let all = frames.iter();
    all.map(|it| FrameJson { symbol: &it.name, kernel: it.is_kernel, inlined: it.is_inlined })
        .collect()
}

#[derive(Serialize)]
#[serde(untagged)]
enum Value<'a> {
    Text(&'a str),
    TextOrNull(Option<&'a str>),
    Number(Option<u32>),
    Truth(bool),
    Language(Option<String>),
}

pub fn write(summaries: &[Summary], out: &mut dyn Write) -> io::Result<()> {
    let more_events = summaries[1..].iter().map(report).collect();
    pretty(&ReportJson { more_events, ..report(&summaries[0]) }, out)
}

pub fn pretty(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub fn rounded(number: f64) -> f64 {
    (number * 1e4).round() / 1e4
}

fn report<'a>(summary: &Summary<'a>) -> ReportJson<'a> {
    let (header, event) = (&summary.profile.header, summary.event);
    let rows = summary.rows_from_leaves().into_iter().map(|row| RowJson {
        keys: summary.view.keys.iter().flat_map(|&key| keys(key, &row)).collect(),
        self_percent: rounded(row.own.percent_of(summary.total)),
        total_percent: rounded(row.total.percent_of(summary.total)),
        self_samples: row.own.samples,
        total_samples: row.total.samples,
        self_weight: row.own.weight,
        total_weight: row.total.weight,
    });
    let (wholeness, coverage) = (summary.wholeness(), summary.coverage());
    ReportJson {
        schema: SCHEMA,
        event: &event.name,
        unit: &event.unit,
        frequency: event.rate.and_then(|rate| rate.frequency(event.is_clock())),
        period: event.period(),
        target: &header.target,
        duration_ns: header.duration.as_nanos(),
        time_ns: summary.view.time.as_ref().map(|it| [it.start.as_nanos(), it.end.as_nanos()]),
        cpus: header.usage.map(|usage| usage.cpus),
        busy_cpus: header.reliable_usage().map(|usage| rounded(usage.busy)),
        stolen_cpus: header.reliable_usage().map(|usage| rounded(usage.stolen)),
        idle: header.with_idle,
        samples: summary.total.samples,
        weight: summary.total.weight,
        sampling_error: summary.sampling_error(),
        memory: header.memory.map(|it| {
            serde_json::json!({
                "heap": it.heap.name(),
                "heap_hidden": it.is_heap_hidden,
                "exited": it.has_exited,
                "slowdown_percent": rounded(100.0 * it.slowdown),
                "resident_before": it.resident_before,
                "resident_growth": it.resident_growth,
            })
        }),
        lost: event.lost_by_cause().collect(),
        partial: summary.is_partial(),
        call_graph: header.call_graph.map(CallGraph::name),
        whole_stacks: wholeness.share(),
        truncated: wholeness.by_cause().collect(),
        kernel_only: wholeness.kernel_only,
        runtime_frames: coverage.present,
        missing_frames: coverage.by_cause().collect(),
        rows: rows.collect(),
        wakers: summary.wakeups().iter().map(|it| wakeups(it, summary)).collect(),
        more_events: Vec::new(),
    }
}

fn wakeups<'a>(wakeups: &Wakeups<'a>, summary: &Summary) -> WakeupsJson<'a> {
    let Waker { comm, pid, tid, site, frames } = wakeups.waker;
    WakeupsJson {
        comm: wakeups.comm,
        site: wakeups.site,
        wait: wakeups.kind.name(),
        percent: rounded(wakeups.amount.percent_of(summary.total)),
        samples: wakeups.amount.samples,
        weight: wakeups.amount.weight,
        waker: WakerJson { comm, pid: pid.0, tid: tid.0, symbol: site, stack: frames },
    }
}

fn keys<'a>(key: SortKey, row: &rows::Row<'a>) -> Vec<(&'static str, Value<'a>)> {
    use Value::{Language, Number, Text, TextOrNull, Truth};
    let (context, code) = (row.context, row.code);
    let symbol = code.symbol.into_iter().flat_map(|symbol| {
        let language = Language(symbol.language.map(str::to_lowercase));
        [("symbol", Text(symbol.name)), ("kernel", Truth(symbol.is_kernel)), ("language", language)]
    });
    match key {
        SortKey::Comm => vec![("comm", Text(context.comm))],
        SortKey::Pid => vec![("pid", Number(context.pid.map(|(pid, _)| pid.0)))],
        SortKey::Tid => vec![("tid", Number(context.tid.map(|(tid, _)| tid.0)))],
        SortKey::Cpu => vec![("cpu", Number(context.cpu.map(|cpu| cpu.0)))],
        SortKey::State => {
            vec![("state", Text(context.state.unwrap_or(ThreadState::Running).name()))]
        }
        SortKey::Wait => {
            vec![
                ("site", TextOrNull(context.site)),
                ("wait", TextOrNull(context.wait.map(WaitKind::name))),
            ]
        }
        SortKey::Waker => {
            let (comm, site) = context.waker.unzip();
            vec![("waker", TextOrNull(comm)), ("waker_site", TextOrNull(site))]
        }
        SortKey::Cgroup => vec![("cgroup", Text(context.cgroup))],
        SortKey::Service(key) => vec![(key.name(), Text(context.service[key as usize]))],
        SortKey::Cmdline => vec![("cmdline", Text(context.cmdline))],
        SortKey::Dso => vec![("dso", Text(code.dso))],
        SortKey::Symbol => symbol.collect(),
        SortKey::Srcfile => vec![("srcfile", Text(code.source_file))],
        SortKey::Srcline => {
            let line = [("srcfile", Text(code.source_file)), ("line", Number(Some(code.line)))];
            line.into_iter().chain(symbol).collect()
        }
    }
}
