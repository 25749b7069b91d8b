//! One object on each line. `docs/formats.md` promises these keys.

use std::io::{self, Write};
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::json;
use serde_json::ser::Formatter;

use super::readable;
use crate::base::text::is_control;
use crate::model::line::{CallOutcome, ThreadSummary, TraceEntry, TraceLine, Value};
use crate::view::json::{FrameJson, frames};

#[derive(Serialize)]
struct LineJson<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    time_ns: u128,
    duration_ns: Option<u128>,
    comm: &'a str,
    pid: u32,
    tid: u32,
    name: &'a str,
    #[serde(serialize_with = "arguments")]
    args: &'a TraceLine,
    #[serde(serialize_with = "paths")]
    paths: &'a TraceLine,
    ret: Option<&'a Value>,
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stack: Vec<FrameJson<'a>>,
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => out.serialize_i128(*number),
            Self::Address(address) => out.collect_str(&format_args!("{address:#x}")),
            Self::Text(bytes) => out.serialize_str(&readable(bytes)),
            Self::Descriptor(number, _) => out.serialize_i32(*number),
            Self::Symbolic(names) => out.serialize_str(names),
        }
    }
}

fn arguments<S: Serializer>(line: &TraceLine, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(line.arguments.iter().map(|(name, value)| (&**name, value)))
}

fn paths<S: Serializer>(line: &TraceLine, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(line.arguments.iter().filter_map(|(name, value)| match value {
        Value::Descriptor(_, Some(path)) => Some((&**name, readable(path))),
        _ => None,
    }))
}

/// `origin` is added to its time.
pub fn write(entry: &TraceEntry, origin: Duration, out: &mut dyn Write) -> io::Result<()> {
    let line = match entry {
        TraceEntry::Line(line) => line,
        TraceEntry::Lost(time, lines) => {
            let time = (origin + *time).as_nanos() as u64;
            return writeln!(out, "{}", json!({ "type": "lost", "time_ns": time, "lines": lines }));
        }
    };
    let failure;
    let (kind, length, ret, error) = match &line.outcome {
        CallOutcome::Hit => ("event", None, None, None),
        CallOutcome::Returned(length, value) => ("syscall", Some(length), Some(value), None),
        CallOutcome::Failed(length, number, name, _) => {
            failure = Value::Number((-number).into());
            ("syscall", Some(length), Some(&failure), Some(&**name))
        }
        CallOutcome::Final => ("syscall", None, None, None),
        CallOutcome::Unfinished(length) => ("unfinished", Some(length), None, None),
    };
    let json = LineJson {
        kind,
        time_ns: (origin + line.time).as_nanos(),
        duration_ns: length.map(Duration::as_nanos),
        comm: &line.comm,
        pid: line.pid.0,
        tid: line.tid.0,
        name: &line.name,
        args: line,
        paths: line,
        ret,
        error,
        stack: frames(&line.frames),
    };
    write_line(&json, out)
}

/// JSON allows some characters that a terminal acts on.
struct Printable;

impl Formatter for Printable {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if !text.contains(is_control) {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|letter| {
            if is_control(letter) {
                write!(out, "\\u{:04x}", u32::from(letter))
            } else {
                write!(out, "{letter}")
            }
        })
    }
}

fn write_line(object: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    object.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, Printable))?;
    writeln!(out)
}

pub fn summary(threads: &[ThreadSummary], out: &mut dyn Write) -> io::Result<()> {
    let mut all =
        threads.iter().flat_map(|thread| thread.calls.iter().map(move |call| (thread, call)));
    all.try_for_each(|(ThreadSummary { comm, tid, .. }, (name, times))| {
        let (least, most) = times.extremes.unwrap_or_default();
        let object = json!({
            "type": "summary", "comm": comm, "tid": tid.0, "name": name, "calls": times.count,
            "errors": times.errors, "total_ns": times.sum, "min_ns": least, "max_ns": most,
            "p99_ns": times.quantiles([0.99]).map(|[p99]| p99),
        });
        write_line(&object, out)
    })
}
