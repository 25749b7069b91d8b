//! The table of `sched latency`.

use std::io::{self, Write};

use super::{rule, seconds};
use crate::base::text::printable;
use crate::model::sched::latency::LatencyRow;

const HEADING: &str = "  Task                  |   Runtime ms  | Switches | Avg delay ms    | \
                       Max delay ms    | Max delay start           | Max delay end          |";

pub fn write(rows: &[LatencyRow], out: &mut dyn Write) -> io::Result<()> {
    let milliseconds = |nanoseconds: u64| nanoseconds as f64 / 1e6;
    let wide = rule(HEADING.len() - 2);
    writeln!(out, "\n {wide}\n{HEADING}\n {wide}")?;
    for LatencyRow { comm, tid, threads, delays } in rows {
        let which = if *threads > 1 { format!("({threads})") } else { tid.to_string() };
        writeln!(
            out,
            "  {:21} |{:11.3} ms |{:9} | avg:{:8.3} ms | max:{:8.3} ms | max start: {:>12} s | max \
             end: {:>12} s",
            format!("{}:{which}", printable(comm)),
            milliseconds(delays.runtime),
            delays.count,
            milliseconds(delays.mean()),
            milliseconds(delays.max()),
            seconds(delays.longest.start),
            seconds(delays.longest.end),
        )?;
    }
    let runtime = rows.iter().fold(0u64, |sum, row| sum.saturating_add(row.delays.runtime));
    let count: u64 = rows.iter().map(|row| row.delays.count).sum();
    let total = format!("  {:21} |{:11.3} ms |{count:9} |", "TOTAL:", milliseconds(runtime));
    writeln!(out, " {wide}\n{total}\n {}\n", rule(total.len() - 1))
}
