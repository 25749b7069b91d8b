//! The table of rows.

use std::io;

use super::layout::{Layout, Print};
use super::{Palette, trees};
use crate::base::text::{bytes, count};
use crate::model::query::key::SortKey;
use crate::model::query::rows::Row;
use crate::model::query::summary::Summary;
use crate::model::query::tree::Trees;
use crate::view::columns::{self, cell, pad, title};

/// The blank line, the heading, and the line that tells of the rest.
const OTHER_LINES: usize = 3;

/// `room` is a width and a height.
pub fn write(
    summary: &Summary,
    layout: &Layout,
    room: Option<(usize, usize)>,
    palette: &Palette,
    print: Print,
) -> io::Result<()> {
    let mut rows = summary.rows();
    rows.truncate(layout.most_rows);
    let fit = room.map_or(usize::MAX, |(_, height)| height.saturating_sub(OTHER_LINES).max(1));
    let rest = rows.split_off(fit.min(rows.len()));

    let table = Table::new(summary, layout, &rows, room.map(|(width, _)| width), palette);
    if layout.with_headings {
        print("")?;
        print(&palette.heading.apply_to(table.heading()).to_string())?;
    }
    let trees = layout
        .graph
        .as_ref()
        .map(|graph| (graph, Trees::new(summary, &rows, graph.order, graph.threshold)));
    for row in &rows {
        print(&table.line(row))?;
        if let Some((graph, trees)) = &trees {
            trees::write(&trees.chains(row), &trees.frames, summary.total, graph, print)?;
        }
    }
    if !rest.is_empty() {
        let percent: f64 = rest.iter().map(|row| row.own.percent_of(summary.total)).sum();
        let more = format!(
            "# {percent:.2}% in {} more rows; a pipe or `-o FILE.txt` gets them all",
            count(rest.len() as u64)
        );
        print(&palette.faint.apply_to(more).to_string())?;
    }
    Ok(())
}

struct Table<'a> {
    summary: &'a Summary<'a>,
    layout: &'a Layout,
    /// Each with the width of its column. The last has none.
    columns: Vec<(SortKey, usize)>,
    palette: &'a Palette,
}

impl<'a> Table<'a> {
    fn new(
        summary: &'a Summary<'a>,
        layout: &'a Layout,
        rows: &[Row],
        screen: Option<usize>,
        palette: &'a Palette,
    ) -> Self {
        let mut columns = columns::of(summary, rows, screen);
        columns.iter_mut().filter(|_| layout.separator.is_some()).for_each(|(_, width)| *width = 0);
        Self { summary, layout, columns, palette }
    }

    fn heading(&self) -> String {
        let figures =
            self.figures(["   Self", "  Total", "  Samples", "Self Size"].map(Into::into));
        let titles = self.columns.iter().map(|&(key, width)| pad(title(key), width));
        let line = self.join(figures.chain(titles));
        format!("#{}", line.strip_prefix(' ').unwrap_or(&format!(" {line}")))
    }

    fn line(&self, row: &Row) -> String {
        let [own, total] =
            [row.own, row.total].map(|it| self.palette.percent(it.percent_of(self.summary.total)));
        let size = if self.layout.separator.is_some() {
            row.own.weight.to_string()
        } else {
            format!("{:>9}", bytes(row.own.weight))
        };
        let cells = self.columns.iter().map(|&(key, width)| {
            let is_kernel =
                key == SortKey::Symbol && row.code.symbol.is_some_and(|it| it.is_kernel);
            self.palette.code(is_kernel).apply_to(pad(&cell(key, row), width)).to_string()
        });
        self.join(self.figures([own, total, format!("{:9}", row.own.samples), size]).chain(cells))
    }

    /// The figure columns that are shown, in order.
    fn figures(
        &self,
        [own, total, samples, size]: [String; 4],
    ) -> impl Iterator<Item = String> + use<> {
        let percents = columns::percents(self.summary.view, own, total);
        let size = self.summary.event.is_size().then_some(size);
        percents.into_iter().chain(self.layout.with_samples.then_some(samples)).chain(size)
    }

    fn join(&self, cells: impl Iterator<Item = String>) -> String {
        let Some(separator) = &self.layout.separator else {
            return cells.collect::<Vec<String>>().join("  ");
        };
        // As in perf, a separator within a cell becomes a dot.
        let cells = cells.map(|cell| cell.trim().replace(separator, "."));
        cells.collect::<Vec<String>>().join(separator)
    }
}
