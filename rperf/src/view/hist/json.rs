//! One object, or with intervals one on each line. `docs/formats.md` promises these keys.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::page::{HistReport, SHARES, unit};
use crate::model::hist::histogram::Histogram;
use crate::model::hist::series::{Measure, Series};
use crate::model::hist::tally::{KeyPart, OpenWait, SlowEvent};
use crate::model::wait::WaitKind;
use crate::view::json::{FrameJson, SCHEMA, frames};

type KeyJson<'a> = BTreeMap<&'a str, &'a KeyPart>;

#[derive(Serialize)]
struct HistJson<'a> {
    schema: u32,
    target: &'a str,
    total: bool,
    time_ns: [u128; 2],
    lost: BTreeMap<&'static str, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open_waits: Option<Vec<OpenWaitJson<'a>>>,
    histograms: Vec<HistogramJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slowest: Option<Vec<SlowEventJson<'a>>>,
}

#[derive(Serialize)]
struct HistogramJson<'a> {
    name: &'a str,
    key: KeyJson<'a>,
    unit: &'static str,
    count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    hits: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    errors: Option<u64>,
    sum: i128,
    min: Option<i128>,
    max: Option<i128>,
    p50: Option<i128>,
    p90: Option<i128>,
    p99: Option<i128>,
    p999: Option<i128>,
    buckets: Vec<Bucket>,
}

#[derive(Serialize)]
struct Bucket {
    low: i128,
    high: i128,
    count: u64,
}

#[derive(Serialize)]
struct SlowEventJson<'a> {
    name: &'a str,
    key: KeyJson<'a>,
    value: u64,
    time_ns: u128,
    comm: Option<&'a str>,
    pid: Option<u32>,
    tid: Option<u32>,
    stack: Vec<FrameJson<'a>>,
}

#[derive(Serialize)]
struct OpenWaitJson<'a> {
    name: &'a str,
    key: KeyJson<'a>,
    value: u128,
    before_start: bool,
    comm: Option<&'a str>,
    pid: Option<u32>,
    tids: Vec<u32>,
    site: Option<&'a str>,
    wait: Option<&'static str>,
    stack: Vec<FrameJson<'a>>,
}

pub fn write(page: &HistReport, out: &mut dyn Write) -> io::Result<()> {
    let (all, time) = (&page.subject.series, &page.tally.time);
    let histograms = all.iter().flat_map(|series| {
        page.of(series).into_iter().map(move |(parts, it)| histogram(series, parts, it))
    });
    let slowest = page.ending.and_then(|ending| ending.slowest.as_ref());
    let report = HistJson {
        schema: SCHEMA,
        target: &page.subject.target,
        total: page.ending.is_some(),
        time_ns: [time.start.as_nanos(), time.end.as_nanos()],
        lost: page.tally.lost.by_cause().into(),
        open: page.ending.map(|ending| ending.open),
        open_waits: page
            .ending
            .map(|it| it.open_waits.iter().filter_map(|it| open_wait(all, it)).collect()),
        histograms: histograms.collect(),
        slowest: slowest.map(|events| events.iter().filter_map(|event| slow(all, event)).collect()),
    };
    if page.subject.has_intervals {
        serde_json::to_writer(&mut *out, &report)?;
    } else {
        serde_json::to_writer_pretty(&mut *out, &report)?;
    }
    writeln!(out)
}

fn key<'a>(series: &'a Series, parts: &'a [KeyPart]) -> KeyJson<'a> {
    series.key_names.iter().map(String::as_str).zip(parts).collect()
}

fn histogram<'a>(
    series: &'a Series,
    parts: &'a [KeyPart],
    histogram: &Histogram,
) -> HistogramJson<'a> {
    let [p50, p90, p99, p999] = histogram.quantiles(SHARES).map_or([None; 4], |all| all.map(Some));
    let (min, max) = histogram.extremes.unzip();
    HistogramJson {
        name: &series.name,
        key: key(series, parts),
        unit: unit(series),
        count: histogram.count,
        hits: (series.measure == Measure::Gap).then(|| histogram.hits()),
        errors: series.has_errors.then_some(histogram.errors),
        sum: histogram.sum,
        min,
        max,
        p50,
        p90,
        p99,
        p999,
        buckets: histogram
            .buckets()
            .map(|(low, high, count)| Bucket { low, high, count })
            .collect(),
    }
}

fn slow<'a>(all: &'a [Series], event: &'a SlowEvent) -> Option<SlowEventJson<'a>> {
    let (series, thread) =
        (all.iter().find(|it| it.number == event.series)?, event.thread.as_ref());
    Some(SlowEventJson {
        name: &series.name,
        key: key(series, &event.key),
        value: event.value,
        time_ns: event.time.as_nanos(),
        comm: thread.map(|thread| thread.comm.as_str()),
        pid: thread.map(|thread| thread.pid.0),
        tid: thread.map(|thread| thread.tid.0),
        stack: frames(&event.frames),
    })
}

fn open_wait<'a>(all: &'a [Series], wait: &'a OpenWait) -> Option<OpenWaitJson<'a>> {
    Some(OpenWaitJson {
        name: &all.iter().find(|it| it.number == wait.series)?.name,
        key: wait.key.iter().map(|(name, part)| (name.as_str(), part)).collect(),
        value: wait.length.as_nanos(),
        before_start: wait.is_older,
        comm: wait.comm.as_deref(),
        pid: wait.pid.map(|pid| pid.0),
        tids: wait.threads.iter().map(|tid| tid.0).collect(),
        site: wait.site.as_deref(),
        wait: wait.kind.map(WaitKind::name),
        stack: frames(&wait.frames),
    })
}
