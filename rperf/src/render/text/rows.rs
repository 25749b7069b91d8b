//! The table of rows.

use console::{Alignment, measure_text_width, pad_str};

use super::{Layout, Palette, trees};
use crate::profile::State;
use crate::profile::query::Summary;
use crate::profile::rows::{Key, Row};
use crate::profile::tree::Trees;
use crate::render::{count, printable};

/// The blank line, the heading, and the line that tells of the rest.
const OTHER_LINES: usize = 3;

const NARROWEST: usize = 7;

/// `room` is a width and a height.
pub fn lines(
    summary: &Summary,
    layout: &Layout,
    room: Option<(usize, usize)>,
    palette: &Palette,
) -> Vec<String> {
    let mut rows = summary.rows();
    let fit = room.map_or(usize::MAX, |(_, height)| height.saturating_sub(OTHER_LINES).max(1));
    let rest = rows.split_off(fit.min(rows.len()));

    let mut keys = summary.view.keys.clone();
    // Another tool's file may tell of no command.
    if keys.len() > 1 && summary.profile.threads.iter().all(|thread| thread.comm.is_empty()) {
        keys.retain(|&key| key != Key::Comm);
    }
    let table = Table::new(summary, layout, keys, &rows, room.map(|(width, _)| width), palette);
    let mut lines = Vec::new();
    if layout.with_headings {
        lines.extend([String::new(), palette.heading.apply_to(table.heading()).to_string()]);
    }
    let trees = layout
        .graph
        .as_ref()
        .map(|graph| (graph, Trees::new(summary, &rows, graph.order, graph.threshold)));
    for row in &rows {
        lines.push(table.line(row));
        if let Some((graph, trees)) = &trees {
            lines.extend(trees::lines(&trees.chains(row), &trees.frames, summary.total, graph));
        }
    }
    if !rest.is_empty() {
        let percent: f64 = rest.iter().map(|row| row.own.percent_of(summary.total)).sum();
        let more = format!(
            "# {percent:.2}% in {} more rows; a pipe or `-o FILE.txt` gets them all",
            count(rest.len() as u64)
        );
        lines.push(palette.faint.apply_to(more).to_string());
    }
    lines
}

struct Table<'a> {
    summary: &'a Summary<'a>,
    layout: &'a Layout,
    /// Each with the width of its column. The last has none.
    columns: Vec<(Key, usize)>,
    palette: &'a Palette,
}

impl<'a> Table<'a> {
    fn new(
        summary: &'a Summary<'a>,
        layout: &'a Layout,
        keys: Vec<Key>,
        rows: &[Row],
        screen: Option<usize>,
        palette: &'a Palette,
    ) -> Self {
        let widest = screen.map_or(usize::MAX, |width| (width * 2 / 9).max(NARROWEST));
        let last = keys.len() - 1;
        let columns = keys.into_iter().enumerate().map(|(index, key)| {
            let cells = rows.iter().map(|row| measure_text_width(&cell(key, row)));
            let width = || cells.max().unwrap_or(0).max(title(key).len()).min(widest);
            (key, if index == last || layout.separator.is_some() { 0 } else { width() })
        });
        Self { summary, layout, columns: columns.collect(), palette }
    }

    fn heading(&self) -> String {
        let figures = self.figures(["   Self".into(), "  Total".into(), "  Samples".into()]);
        let titles = self.columns.iter().map(|&(key, width)| pad(title(key), width));
        let line = self.join(figures.chain(titles));
        format!("#{}", line.strip_prefix(' ').unwrap_or(&format!(" {line}")))
    }

    fn line(&self, row: &Row) -> String {
        let [own, total] =
            [row.own, row.total].map(|it| self.palette.percent(it.percent_of(self.summary.total)));
        let cells = self.columns.iter().map(|&(key, width)| {
            let is_kernel = key == Key::Symbol && row.place.symbol.is_some_and(|it| it.is_kernel);
            self.palette.code(is_kernel).apply_to(pad(&cell(key, row), width)).to_string()
        });
        self.join(self.figures([own, total, format!("{:9}", row.own.samples)]).chain(cells))
    }

    /// Those of the columns of figures that are shown, in their order.
    fn figures(&self, [own, total, samples]: [String; 3]) -> impl Iterator<Item = String> + use<> {
        let percents = match self.summary.view.children {
            None => vec![own, total],
            Some(true) => vec![total, own],
            Some(false) => vec![own],
        };
        percents.into_iter().chain(self.layout.with_samples.then_some(samples))
    }

    fn join(&self, cells: impl Iterator<Item = String>) -> String {
        let Some(separator) = &self.layout.separator else {
            return cells.collect::<Vec<String>>().join("  ");
        };
        // As in perf, so that the separator is only ever one.
        let cells = cells.map(|cell| cell.trim().replace(separator, "."));
        cells.collect::<Vec<String>>().join(separator)
    }
}

fn pad(text: &str, width: usize) -> String {
    let tail = (width > 0 && measure_text_width(text) > width).then_some("…");
    pad_str(text, width, Alignment::Left, tail).into_owned()
}

fn title(key: Key) -> &'static str {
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

fn cell(key: Key, row: &Row) -> String {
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
            format!("[{}] {}", if symbol.is_kernel { 'k' } else { '.' }, symbol.name)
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
