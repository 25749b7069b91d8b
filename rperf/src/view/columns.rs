//! The columns of a table of rows that are not figures.

use console::{Alignment, measure_text_width, pad_str};

use super::names::mode_mark;
use crate::base::text::printable;
use crate::model::profile::State;
use crate::model::query::key::Key;
use crate::model::query::rows::Row;
use crate::model::query::summary::{Summary, View};

const NARROWEST: usize = 7;

/// Each with its width, on a screen of that width. The last has none.
pub fn of(summary: &Summary, rows: &[Row], screen: Option<usize>) -> Vec<(Key, usize)> {
    let mut keys = summary.view.keys.clone();
    // Another tool's file may tell of no command.
    if keys.len() > 1 && summary.profile.threads.iter().all(|thread| thread.comm.is_empty()) {
        keys.retain(|&key| key != Key::Comm);
    }
    let widest = screen.map_or(usize::MAX, |width| (width * 2 / 9).max(NARROWEST));
    let last = keys.len() - 1;
    let columns = keys.into_iter().enumerate().map(|(index, key)| {
        let cells = rows.iter().map(|row| measure_text_width(&cell(key, row)));
        let width = || cells.max().unwrap_or(0).max(title(key).len()).min(widest);
        (key, if index == last { 0 } else { width() })
    });
    columns.collect()
}

/// Those of the columns of percents that are shown, the one that ranks the rows first.
pub fn percents<T>(view: &View, own: T, total: T) -> Vec<T> {
    match view.children {
        None => vec![own, total],
        Some(true) => vec![total, own],
        Some(false) => vec![own],
    }
}

pub fn pad(text: &str, width: usize) -> String {
    let tail = (width > 0 && measure_text_width(text) > width).then_some("…");
    pad_str(text, width, Alignment::Left, tail).into_owned()
}

pub fn title(key: Key) -> &'static str {
    match key {
        Key::Comm => "Command",
        Key::Pid => "Pid:Command",
        Key::Tid => "Tid:Command",
        Key::Cpu => "CPU",
        Key::Dso => "Shared Object",
        Key::Symbol => "Symbol",
        Key::Srcline => "Source:Line",
        Key::Srcfile => "Source File",
        Key::State => "State",
        Key::Cgroup => "Cgroup",
        Key::Cmdline => "Command Line",
    }
}

pub fn cell(key: Key, row: &Row) -> String {
    let (context, place) = (&row.context, &row.place);
    let file = place.source_file.rsplit('/').next().unwrap_or_default();
    let text = match (key, place.symbol) {
        (Key::Comm, _) => context.comm.to_owned(),
        (Key::Pid | Key::Tid, _) => {
            let task = if key == Key::Pid { context.pid } else { context.tid };
            task.map(|(id, name)| format!("{id}:{name}")).unwrap_or_default()
        }
        (Key::Cpu, _) => context.cpu.map(|cpu| format!("{:03}", cpu.0)).unwrap_or_default(),
        (Key::Dso, _) => place.dso.to_owned(),
        (Key::Symbol, Some(symbol)) => {
            let inlined = if symbol.is_inlined { " (inlined)" } else { "" };
            format!("[{}] {}{inlined}", mode_mark(symbol.is_kernel), symbol.name)
        }
        (Key::Srcline, Some(symbol)) if place.line == 0 => symbol.name.to_owned(),
        (Key::Srcline, _) => format!("{file}:{}", place.line),
        (Key::Srcfile | Key::Symbol, _) => file.to_owned(),
        (Key::State, _) => context.state.unwrap_or(State::Running).name().to_owned(),
        (Key::Cgroup, _) => context.cgroup.to_owned(),
        (Key::Cmdline, _) => context.cmdline.to_owned(),
    };
    if text.is_empty() { "[unknown]".to_owned() } else { printable(&text).into_owned() }
}
