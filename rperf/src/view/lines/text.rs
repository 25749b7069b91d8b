//! Lines and summaries in the shapes of `perf trace`.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::time::Duration;

use super::readable;
use crate::base::text::{count, printable};
use crate::model::line::{CallOutcome, ThreadSummary, TraceEntry, TraceLine, Value};
use crate::view::names::mode_mark;

/// Milliseconds to three places, at least this wide.
struct Milliseconds(Duration, usize);

impl Display for Milliseconds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (microseconds, width) = (self.0.as_micros() as u64, self.1 - ".000".len());
        write!(out, "{:width$}.{:03}", microseconds / 1000, microseconds % 1000)
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Address(0) => out.write_str("NULL"),
            Self::Address(address) => write!(out, "{address:#x}"),
            Self::Text(bytes) => {
                let quoted = bytes
                    .iter()
                    .flat_map(|&it| [b'\\', it].into_iter().skip((!b"\"\\".contains(&it)).into()));
                write!(out, "\"{}\"", printable(&readable(&quoted.collect::<Vec<u8>>())))
            }
            Self::Descriptor(number, None) => number.fmt(out),
            Self::Descriptor(number, Some(path)) => {
                write!(out, "{number}<{}>", printable(&readable(path)))
            }
            Self::Symbolic(names) => out.write_str(names),
        }
    }
}

/// `origin` is added to its time.
pub fn write(entry: &TraceEntry, origin: Duration, out: &mut dyn Write) -> io::Result<()> {
    let TraceLine { time, comm, tid, name, arguments, outcome, frames, .. } = match entry {
        TraceEntry::Line(line) => line,
        TraceEntry::Lost(time, lines) => {
            return writeln!(
                out,
                "{} LOST {} lines",
                Milliseconds(origin + *time, 10),
                count(*lines)
            );
        }
    };
    write!(out, "{} ", Milliseconds(origin + *time, 10))?;
    match outcome {
        CallOutcome::Returned(length, _)
        | CallOutcome::Failed(length, ..)
        | CallOutcome::Unfinished(length) => {
            write!(out, "({} ms)", Milliseconds(*length, 6))
        }
        CallOutcome::Hit | CallOutcome::Final => out.write_all(b"(         )"),
    }?;
    write!(out, ": {}/{tid} {}(", printable(comm), printable(name))?;
    for (index, (name, value)) in arguments.iter().enumerate() {
        write!(out, "{}{name}: {value}", if index == 0 { "" } else { ", " })?;
    }
    match outcome {
        CallOutcome::Hit => writeln!(out, ")"),
        CallOutcome::Returned(_, value) => writeln!(out, ") = {value}"),
        CallOutcome::Failed(_, _, name, meaning) => writeln!(out, ") = -1 {name} ({meaning})"),
        CallOutcome::Final => writeln!(out, ") = ?"),
        CallOutcome::Unfinished(_) => writeln!(out, ") ... [unfinished]"),
    }?;
    frames.iter().try_for_each(|it| {
        writeln!(out, "{:25}[{}] {}", "", mode_mark(it.is_kernel), printable(&it.name))
    })
}

pub fn summary(threads: &[ThreadSummary], out: &mut dyn Write) -> io::Result<()> {
    let calls_of =
        |thread: &ThreadSummary| thread.calls.iter().map(|(_, it)| it.count).sum::<u64>();
    let all: u64 = threads.iter().map(calls_of).sum();
    writeln!(out, "\n Summary of events:")?;
    for thread in threads {
        let (own, comm) = (calls_of(thread), printable(&thread.comm));
        let percent = 100.0 * own as f64 / all.max(1) as f64;
        writeln!(out, "\n {comm} ({}), {own} calls, {percent:.1}%\n", thread.tid)?;
        writeln!(
            out,
            "   syscall            calls  errors     total       min       avg       max       p99"
        )?;
        writeln!(out, "{:35}{}", "", "    (msec)".repeat(5))?;
        writeln!(out, "   --------------- -------- -------{}", " ---------".repeat(5))?;
        for (name, times) in &thread.calls {
            write!(out, "   {name:15} {:8} {:7}", times.count, times.errors)?;
            let ((least, most), [p99]) =
                (times.extremes.unwrap_or_default(), times.quantiles([0.99]).unwrap_or_default());
            let figures = [
                times.sum as f64,
                least as f64,
                times.mean().unwrap_or(0.0),
                most as f64,
                p99 as f64,
            ];
            figures.iter().try_for_each(|figure| write!(out, " {:9.3}", figure / 1e6))?;
            writeln!(out)?;
        }
    }
    Ok(())
}
