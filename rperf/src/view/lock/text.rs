//! A table of locks, and then who waited for the first few and who held them.

use std::io::{self, Write};

use crate::base::text::{count, nanoseconds, printable, seconds};
use crate::model::lock::{Grouping, Lock, LockReport, Party};
use crate::view::{causes, names, table};

/// How many locks have their functions shown, and how many of each kind of function.
const DETAILED: usize = 3;

pub fn futexes(report: &LockReport, top: usize, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# Locks {}", heading(report))?;
    if report.locks.is_empty() {
        return writeln!(
            out,
            "\n# No thread waited for a lock of pthreads or Rust; `profile --off-cpu` shows other waits"
        );
    }
    let titles = ["Wait", "Contentions", "p99", "Max", "Kind", "Process", "Lock"];
    let rows = report.locks.iter().take(top).map(|lock| {
        let [p99, max] = lock.waits.quantiles([0.99, 1.0]).unwrap_or_default();
        let task =
            lock.task.as_ref().map(|(pid, comm)| format!("{pid}:{comm}")).unwrap_or_default();
        let open = if lock.open > 0 {
            format!(", {} still waiting", count(lock.open))
        } else {
            String::new()
        };
        let [sum, p99, max] = [lock.waits.sum, p99, max].map(|time| nanoseconds(time as f64));
        vec![
            sum,
            count(lock.waits.count),
            p99,
            max,
            lock.kind.into(),
            task,
            format!("{}{open}", lock.name),
        ]
    });
    table::write(titles.map(String::from).into(), rows, 4, out)?;
    left_out(report, top, out)?;
    for Lock { name, waiters, holders, .. } in report.locks.iter().take(top.min(DETAILED)) {
        parties(&format!("Waiting for {name}"), waiters, out)?;
        parties(&format!("Holding {name} meanwhile"), holders, out)?;
    }
    Ok(())
}

/// In the columns of `perf lock contention`.
pub fn of_kernel(
    report: &LockReport,
    grouping: Grouping,
    top: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "# The kernel's locks {}", heading(report))?;
    let last = match grouping {
        Grouping::Caller => ["type", "caller"],
        Grouping::Thread => ["pid", "comm"],
        Grouping::Address => ["address", "symbol"],
    };
    let rows = report.locks.iter().take(top).map(|lock| {
        let (waits, Lock { name, kind, .. }) = (&lock.waits, lock);
        let max = waits.extremes.map_or(0, |(_, most)| most);
        let times = [waits.sum as f64, max as f64, waits.mean().unwrap_or(0.0)].map(nanoseconds);
        let last = match (&lock.task, lock.address) {
            (Some((tid, _)), _) => [tid.to_string(), name.clone()],
            (_, Some(address)) => {
                [format!("{address:x}"), format!("{name} ({kind})").trim().into()]
            }
            _ => [(*kind).into(), name.clone()],
        };
        [count(waits.count)].into_iter().chain(times).chain(last).collect()
    });
    let titles = ["contended", "total wait", "max wait", "avg wait"].into_iter().chain(last);
    table::write(titles.map(String::from).collect(), rows, 5, out)?;
    left_out(report, top, out)
}

fn heading(report: &LockReport) -> String {
    format!(
        "on {} for {}; {}",
        printable(&report.target),
        seconds(report.duration),
        causes::misses(report.lost)
    )
}

fn left_out(report: &LockReport, top: usize, out: &mut dyn Write) -> io::Result<()> {
    match report.locks.len().saturating_sub(top) {
        0 => Ok(()),
        more => writeln!(
            out,
            "# and {} more; `-E` shows more, and JSON has them all",
            count(more as u64)
        ),
    }
}

fn parties(title: &str, parties: &[Party], out: &mut dyn Write) -> io::Result<()> {
    if !parties.is_empty() {
        writeln!(out, "\n# {}", printable(title))?;
    }
    parties.iter().take(DETAILED).try_for_each(|party| {
        writeln!(out, "{:6.2}%  {}", party.percent, names::callers(&party.frames, &party.symbol))
    })
}
