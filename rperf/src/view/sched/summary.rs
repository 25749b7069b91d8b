//! The summary of `sched timehist`.

use std::io::{self, Write};

use super::{NAME, milliseconds, name, rule};
use crate::model::sched::summary::{SchedSummary, Turns};
use crate::model::sched::tasks::SchedTasks;

/// A column's heading, its unit and its figure.
type Column = (&'static str, &'static str, fn(&Turns) -> String);

const MSEC: &str = "(msec)";
const FIRST: [Column; 2] = [
    ("sched-in", "(count)", |it| it.count.to_string()),
    ("run-time", MSEC, |it| milliseconds(it.run)),
];
const OF_RUNS: [Column; 5] = [
    ("min-run", MSEC, |it| milliseconds(it.shortest)),
    ("avg-run", MSEC, |it| milliseconds(it.mean())),
    ("max-run", MSEC, |it| milliseconds(it.longest)),
    ("stddev", "%", |it| format!("{:.2}", it.error_percent())),
    ("migrations", "", |it| it.migrations.to_string()),
];
const OF_WAITS: [Column; 4] = [
    ("sleep", MSEC, |it| milliseconds(it.sleep)),
    ("iowait", MSEC, |it| milliseconds(it.iowait)),
    ("preempt", MSEC, |it| milliseconds(it.preempt)),
    ("delay", MSEC, |it| milliseconds(it.delay)),
];

/// `has_idle` is false if the idle tasks were left out.
pub fn write(
    summary: &SchedSummary,
    tasks: &SchedTasks,
    is_of_waits: bool,
    has_idle: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (title, own) =
        if is_of_waits { ("Wait-time", &OF_WAITS[..]) } else { ("Runtime", &OF_RUNS[..]) };
    let line = |task: &str, parent: &str, cell: &dyn Fn(&Column) -> String| {
        let cells: Vec<String> =
            FIRST.iter().chain(own).map(|it| format!("{:>10}", cell(it))).collect();
        format!("{task:>NAME$} {parent:>7} {}", cells.join(" ")).trim_end().to_owned()
    };
    let (heading, units) =
        (line("comm", "parent", &|it| it.0.into()), line("", "", &|it| it.1.into()));
    writeln!(out, "\n{title} summary\n{heading}\n{units}\n{}", rule(heading.len()))?;
    let rows = summary.turns.iter().filter(|(_, turns)| turns.count > 0);
    let mut rows: Vec<_> = rows.map(|(&id, turns)| (&tasks[id], turns)).collect();
    rows.sort_by_key(|(task, turns)| (task.pid.unwrap_or(task.tid), task.tid, turns.run));
    for (task, turns) in &rows {
        let parent = task.parent.map_or("-1".into(), |parent| parent.to_string());
        writeln!(out, "{}", line(&name(task), &parent, &|it| it.2(turns)))?;
    }
    let mut cpus = String::new();
    if has_idle {
        writeln!(out, "\nIdle stats:")?;
        for (cpu, idle) in summary.idle() {
            let percent = 100.0 * idle as f64 / summary.length().max(1) as f64;
            writeln!(
                out,
                "    CPU {cpu:2} idle for {:>10}  msec  ({percent:6.2}%)",
                milliseconds(idle)
            )?;
        }
        cpus = format!("  (x {})", summary.idle().count());
    }
    let run = rows.iter().fold(0u64, |sum, (_, turns)| sum.saturating_add(turns.run));
    writeln!(out)?;
    for (label, figure) in [
        ("Total number of unique tasks", rows.len().to_string()),
        ("Total number of context switches", summary.switches.to_string()),
        ("Total run time (msec)", milliseconds(run)),
        ("Total scheduling time (msec)", milliseconds(summary.length()) + &cpus),
    ] {
        writeln!(out, "{label:>32}: {figure}")?;
    }
    Ok(())
}
