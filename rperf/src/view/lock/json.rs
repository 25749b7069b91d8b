//! One object. `docs/formats.md` promises these keys.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::model::lock::{Lock, LockReport, Party};
use crate::view::json::{FrameJson, SCHEMA, frames, pretty, rounded};

#[derive(Serialize)]
struct ReportJson<'a> {
    schema: u32,
    target: &'a str,
    duration_ns: u128,
    lost: BTreeMap<&'static str, u64>,
    locks: Vec<LockJson<'a>>,
}

#[derive(Serialize)]
struct LockJson<'a> {
    name: &'a str,
    kind: &'a str,
    address: Option<String>,
    pid: Option<u32>,
    comm: Option<&'a str>,
    contentions: u64,
    open: u64,
    wait_ns: i128,
    p99_ns: Option<i128>,
    max_ns: Option<i128>,
    waiters: Vec<PartyJson<'a>>,
    holders: Vec<PartyJson<'a>>,
}

#[derive(Serialize)]
struct PartyJson<'a> {
    symbol: &'a str,
    percent: f64,
    count: u64,
    wait_ns: u64,
    stack: Vec<FrameJson<'a>>,
}

pub fn write(report: &LockReport, out: &mut dyn Write) -> io::Result<()> {
    let json = ReportJson {
        schema: SCHEMA,
        target: &report.target,
        duration_ns: report.duration.as_nanos(),
        lost: report.lost.by_cause().into(),
        locks: report.locks.iter().map(lock).collect(),
    };
    pretty(&json, out)
}

fn lock(lock: &Lock) -> LockJson<'_> {
    LockJson {
        name: &lock.name,
        kind: lock.kind,
        address: lock.address.map(|address| format!("{address:#x}")),
        pid: lock.task.as_ref().map(|(pid, _)| pid.0),
        comm: lock.task.as_ref().map(|(_, comm)| comm.as_str()),
        contentions: lock.waits.count,
        open: lock.open,
        wait_ns: lock.waits.sum,
        p99_ns: lock.waits.quantiles([0.99]).map(|[p99]| p99),
        max_ns: lock.waits.extremes.map(|(_, most)| most),
        waiters: lock.waiters.iter().map(party).collect(),
        holders: lock.holders.iter().map(party).collect(),
    }
}

fn party(party: &Party) -> PartyJson<'_> {
    let Party { symbol, count, time, percent, .. } = party;
    PartyJson {
        symbol,
        percent: rounded(*percent),
        count: *count,
        wait_ns: *time,
        stack: frames(&party.frames),
    }
}
