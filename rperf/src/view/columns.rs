//! The text columns of a table of rows.

use console::{Alignment, measure_text_width, pad_str};

use super::names::{mode_mark, shorten};
use crate::base::text::printable;
use crate::model::profile::ThreadState;
use crate::model::query::key::SortKey;
use crate::model::query::rows::Row;
use crate::model::query::summary::{Summary, View};
use crate::model::wait::WaitKind;

const NARROWEST: usize = 7;

/// The columns, each with its width on a screen of that width. The last is not padded.
pub fn of(summary: &Summary, rows: &[Row], screen: Option<usize>) -> Vec<(SortKey, usize)> {
    let keys = keys(summary);
    let padded = |key| if keys.last() == Some(&key) { 0 } else { width(key, rows, screen) };
    keys.iter().map(|&key| (key, padded(key))).collect()
}

/// The keys that have columns.
pub fn keys(summary: &Summary) -> Vec<SortKey> {
    let mut keys = summary.view.keys.clone();
    // Another tool's file may tell of no command.
    if keys.len() > 1 && summary.profile.threads.iter().all(|thread| thread.comm.is_empty()) {
        keys.retain(|&key| key != SortKey::Comm);
    }
    keys
}

pub fn width(key: SortKey, rows: &[Row], screen: Option<usize>) -> usize {
    let widest = screen.map_or(usize::MAX, |width| (width * 2 / 9).max(NARROWEST));
    let cells = rows.iter().map(|row| measure_text_width(&cell(key, row)));
    cells.max().unwrap_or(0).max(title(key).len()).min(widest)
}

/// The percent columns that are shown, the ranking one first.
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

/// A cell that fills its column. The last one may take what is `left` of a screen.
pub fn fitted_cell(key: SortKey, row: &Row, width: usize, left: Option<usize>) -> String {
    let (text, room) = (cell(key, row), if width == 0 { left } else { Some(width) });
    match room.filter(|_| key == SortKey::Symbol) {
        Some(room) => pad(&shorten(&text, room.max(NARROWEST)), width),
        None => pad(&text, width),
    }
}

pub fn title(key: SortKey) -> &'static str {
    match key {
        SortKey::Comm => "Command",
        SortKey::Pid => "Pid:Command",
        SortKey::Tid => "Tid:Command",
        SortKey::Cpu => "CPU",
        SortKey::Dso => "Shared Object",
        SortKey::Symbol => "Symbol",
        SortKey::Srcline => "Source:Line",
        SortKey::Srcfile => "Source File",
        SortKey::State => "State",
        SortKey::Wait => "Wait",
        SortKey::Waker => "Waker",
        SortKey::Cgroup => "Cgroup",
        SortKey::Service(key) => ["Unit", "Container", "Pod", "Namespace"][key as usize],
        SortKey::Cmdline => "Command Line",
    }
}

pub fn cell(key: SortKey, row: &Row) -> String {
    let (context, code) = (&row.context, &row.code);
    let file = code.source_file.rsplit('/').next().unwrap_or_default();
    let text = match (key, code.symbol) {
        (SortKey::Comm, _) => context.comm.to_owned(),
        (SortKey::Pid | SortKey::Tid, _) => {
            let task = if key == SortKey::Pid { context.pid } else { context.tid };
            task.map(|(id, name)| format!("{id}:{name}")).unwrap_or_default()
        }
        (SortKey::Cpu, _) => context.cpu.map(|cpu| format!("{:03}", cpu.0)).unwrap_or_default(),
        (SortKey::Dso, _) => code.dso.to_owned(),
        (SortKey::Symbol, Some(symbol)) => {
            let inlined = if symbol.is_inlined { " (inlined)" } else { "" };
            let line = symbol.namesake_line.map(|it| format!(" (line {it})")).unwrap_or_default();
            format!("[{}] {}{line}{inlined}", mode_mark(symbol.is_kernel), symbol.name)
        }
        (SortKey::Srcline, Some(symbol)) if code.line == 0 => symbol.name.to_owned(),
        (SortKey::Srcline, _) => format!("{file}:{}", code.line),
        (SortKey::Srcfile | SortKey::Symbol, _) => file.to_owned(),
        (SortKey::State, _) => context.state.unwrap_or(ThreadState::Running).name().to_owned(),
        (SortKey::Wait, _) => context.wait.map_or("-", WaitKind::name).to_owned(),
        (SortKey::Waker, _) => {
            context.waker.map_or("-".into(), |(comm, site)| format!("{comm}:{site}"))
        }
        (SortKey::Service(key), _) => context.service[key as usize].to_owned(),
        (SortKey::Cgroup, _) => context.cgroup.to_owned(),
        (SortKey::Cmdline, _) => context.cmdline.to_owned(),
    };
    if text.is_empty() { "[unknown]".to_owned() } else { printable(&text).into_owned() }
}
