//! The tree of processes, as text and as JSON.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::time::Duration;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::header::{self, Fact};
use super::json::SCHEMA;
use super::palette::{Palette, TerminalSize, write_line};
use crate::base::text::{bytes, count, printable, seconds};
use crate::model::query::processes::{ProcessNode, ProcessTree};
use crate::model::query::summary::Summary;

/// Deeper processes are indented no further.
const DEEPEST: usize = 32;

/// The lines of a screen that are not rows.
const OTHER_LINES: usize = 7;

enum Row {
    Process(usize),
    /// The siblings that a screen has no room for.
    Others(Vec<usize>),
}

pub fn write_text(
    summary: &Summary,
    screen: Option<TerminalSize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (tree, palette) =
        (ProcessTree::of(summary), Palette::new(screen.is_some_and(|it| it.has_colour)));
    let mut print = |line: &str| write_line(out, screen, line);
    print(&palette.header(&Fact::new("Event", header::event(summary))))?;
    if let Some(step) = longest_step(&tree) {
        print(&palette.header(&Fact::new("Longest", step)))?;
        print(&palette.header(&Fact::new(
            "Chain",
            "`*` marks the processes that the run waited for, one after another".into(),
        )))?;
    }
    let event = summary.event;
    let weight = |weight: u64| match weight {
        0 => "-".to_owned(),
        _ if event.is_clock() => seconds(Duration::from_nanos(weight)),
        _ if event.is_size() => bytes(weight),
        _ => count(weight),
    };
    let own = if event.is_clock() { "CPU" } else { "Self" };
    let heading = format!("#   Start       Wall  {own:>9}      Total        Pid  Command");
    print("")?;
    print(&palette.heading.apply_to(heading).to_string())?;
    let has_chain = tree.longest_step().is_some();
    for (depth, row) in fitting_rows(&tree, screen.map(|it| it.height.saturating_sub(OTHER_LINES)))
    {
        let indent = "  ".repeat(depth.min(DEEPEST));
        match row {
            Row::Process(index) => {
                let process = &tree.processes[index];
                let is_on_chain = has_chain && process.waited_for.is_some();
                let line = format!(
                    "{:>9}  {:>9}{} {:>9}  {:>9} {} {:>8}  {indent}{}",
                    process
                        .task
                        .start
                        .map_or("before".into(), |it| format!("{:.3} s", it.as_secs_f64())),
                    seconds(process.wall()),
                    if process.has_ended { ' ' } else { '+' },
                    weight(process.own),
                    weight(process.total),
                    if is_on_chain { '*' } else { ' ' },
                    process.pid,
                    command(process)
                );
                print(
                    &if is_on_chain { &palette.heading } else { &palette.plain }
                        .apply_to(line)
                        .to_string(),
                )?;
            }
            Row::Others(others) => {
                let others = others.iter().map(|&index| &tree.processes[index]);
                let total = weight(others.clone().fold(0, |sum, it| sum.saturating_add(it.total)));
                let names: IndexSet<&str> = others.clone().map(|it| it.task.name()).collect();
                let names = names.into_iter().take(8).collect::<Vec<&str>>().join(", ");
                let more = count(others.len() as u64);
                let line =
                    format!("{total:>42}{:13}{indent}{more} more: {}", "", printable(&names));
                print(&palette.faint.apply_to(line).to_string())?;
            }
        }
    }
    Ok(())
}

/// Names the step of the chain that took longest.
pub fn longest_step(tree: &ProcessTree) -> Option<String> {
    let step = &tree.processes[tree.longest_step()?];
    let all: Duration = tree.processes.iter().filter_map(|it| it.waited_for).sum();
    let own = step.waited_for?;
    Some(format!(
        "{} ({}) held the run for {} of {} ({:.0}%), from {:.2} s on",
        printable(step.task.name()),
        step.pid,
        seconds(own),
        seconds(all),
        100.0 * own.div_duration_f64(all.max(Duration::from_nanos(1))),
        step.life.start.as_secs_f64()
    ))
}

fn command(process: &ProcessNode) -> String {
    let names = process.names();
    let (last, earlier) =
        names.split_last().map_or(("", &[][..]), |(last, earlier)| (*last, earlier));
    // A compiler's folder would take the room of its arguments.
    let cmdline = process.cmdline.map(|line| {
        let program = line.split(' ').next().unwrap_or_default();
        &line[program.rfind('/').map_or(0, |slash| slash + 1)..]
    });
    let parts = earlier.iter().copied().chain([cmdline.unwrap_or(last)]);
    let text = parts.collect::<Vec<&str>>().join(" → ");
    let threads = match process.threads.len() {
        1 => String::new(),
        threads => format!(" ({} threads)", count(threads as u64)),
    };
    if text.is_empty() { "[unknown]".into() } else { format!("{}{threads}", printable(&text)) }
}

/// All rows, or as many of the processes that matter most as fit into `room` lines.
fn fitting_rows(tree: &ProcessTree, room: Option<usize>) -> Vec<(usize, Row)> {
    let processes = &tree.processes;
    let mut is_shown = vec![room.is_none_or(|room| processes.len() <= room); processes.len()];
    let Some(room) = room.filter(|&room| processes.len() > room) else {
        return rows(tree, &is_shown);
    };
    let mut ranked: Vec<usize> = (0..processes.len()).collect();
    let longest = tree.longest_step();
    ranked.sort_by_key(|&index| {
        let ProcessNode { waited_for, own, .. } = processes[index];
        let waited_for = waited_for.unwrap_or_default().as_nanos();
        Reverse((Some(index) == longest, u128::from(own).max(2 * waited_for)))
    });
    let mut fitting = Vec::new();
    for index in ranked.into_iter().take(room.max(1)) {
        for at in std::iter::successors(Some(index), |&at| processes[at].parent) {
            is_shown[at] = true;
        }
        let more = rows(tree, &is_shown);
        if more.len() > room && !fitting.is_empty() {
            break;
        }
        fitting = more;
    }
    fitting
}

/// Each with its depth.
fn rows(tree: &ProcessTree, is_shown: &[bool]) -> Vec<(usize, Row)> {
    let (mut rows, mut pending) = (Vec::new(), Vec::new());
    let add = |pending: &mut Vec<(usize, Row)>, depth: usize, siblings: Vec<usize>| {
        let (shown, others): (Vec<usize>, Vec<usize>) =
            siblings.iter().partition(|&&it| is_shown[it]);
        // One process takes no more room than the line that would stand for it.
        let is_one = matches!(others[..], [only] if tree.processes[only].children.is_empty());
        let (shown, others) = if is_one { (siblings, Vec::new()) } else { (shown, others) };
        pending.extend((!others.is_empty()).then_some((depth, Row::Others(others))));
        pending.extend(shown.into_iter().rev().map(|index| (depth, Row::Process(index))));
    };
    add(&mut pending, 0, tree.roots().collect());
    while let Some((depth, row)) = pending.pop() {
        if let Row::Process(index) = row {
            add(&mut pending, depth + 1, tree.processes[index].children.clone());
        }
        rows.push((depth, row));
    }
    rows
}

pub fn write_json(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let tree = ProcessTree::of(summary);
    let nanoseconds = |time: Option<Duration>| time.map(|time| time.as_nanos() as u64);
    let processes = tree.processes.iter().map(|process| {
        let threads = process.threads.iter().map(|thread| {
            json!({
                "tid": thread.tid.0,
                "start_ns": nanoseconds(thread.start),
                "end_ns": nanoseconds(thread.end),
                "names": thread.names.iter().map(|it| it.name.as_str()).collect::<Value>(),
            })
        });
        json!({
            "pid": process.pid.0,
            "parent": process.task.parent.filter(|_| process.task.is_process()).map(|it| it.0),
            "comm": process.task.name(),
            "programs": process.names(),
            "cmdline": process.cmdline,
            "start_ns": nanoseconds(process.task.start),
            "end_ns": nanoseconds(process.has_ended.then_some(process.life.end)),
            "wall_ns": nanoseconds(Some(process.wall())),
            "self_weight": process.own,
            "total_weight": process.total,
            "waited_for_ns": nanoseconds(process.waited_for),
            "threads": threads.collect::<Value>(),
        })
    });
    let (event, unit) = (&summary.event.name, &summary.event.unit);
    let processes: Value = processes.collect();
    serde_json::to_writer(
        &mut *out,
        &json!({ "schema": SCHEMA, "event": event, "unit": unit, "processes": processes }),
    )?;
    writeln!(out)
}
