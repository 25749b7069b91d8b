//! The table of rows.

use std::io;

use console::measure_text_width;
use foldhash::HashMap;

use super::layout::{Layout, Print};
use super::{Palette, trees};
use crate::base::text::{bytes, count, printable};
use crate::model::query::key::SortKey;
use crate::model::query::rows::Row;
use crate::model::query::summary::{Amount, Summary};
use crate::model::query::tree::Trees;
use crate::view::columns::{self, fitted_cell, pad, title};
use crate::view::names::shorten;

/// The blank line, the heading, and the line that tells of the rest.
const OTHER_LINES: usize = 3;

/// How much of the table comes before the hottest stacks.
#[derive(Clone, Copy)]
pub enum Room {
    All,
    /// These are all that it gets.
    Screen {
        width: usize,
        height: usize,
    },
    /// So many rows. The others follow the stacks.
    First(usize),
}

/// `between` is printed after the rows that there is room for.
pub fn write(
    summary: &Summary,
    layout: &Layout,
    room: Room,
    between: &[String],
    palette: &Palette,
    print: Print,
) -> io::Result<()> {
    let mut rows = summary.rows();
    rows.truncate(layout.most_rows);
    let inlined = if layout.with_stacks { summary.inlined_in(&rows) } else { HashMap::default() };
    let (fit, screen) = match room {
        Room::All => (usize::MAX, None),
        Room::First(rows) => (rows, None),
        Room::Screen { width, height } => {
            let lines = (0..rows.len()).scan(OTHER_LINES, |lines, index| {
                *lines += 1 + inlined.get(&index).map_or(0, Vec::len);
                Some(*lines)
            });
            (lines.take_while(|&lines| lines <= height).count().max(1), Some(width))
        }
    };
    let (first, rest) = rows.split_at(fit.min(rows.len()));
    let table =
        Table::new(summary, layout, if screen.is_some() { first } else { &rows }, screen, palette);
    let heading = palette.heading.apply_to(table.heading()).to_string();
    if layout.with_headings {
        print("")?;
        print(&heading)?;
    }
    let trees = layout
        .graph
        .as_ref()
        .map(|graph| (graph, Trees::new(summary, first, graph.order, graph.threshold)));
    for (index, row) in first.iter().enumerate() {
        print(&table.line(row))?;
        if let Some((graph, trees)) = &trees {
            trees::write(&trees.chains(row), &trees.frames, summary.total, graph, print)?;
        }
        for &(name, amount) in inlined.get(&index).into_iter().flatten() {
            print(&table.inlined_line(name, amount))?;
        }
    }
    if !rest.is_empty() {
        let percent: f64 = rest.iter().map(|row| row.own.percent_of(summary.total)).sum();
        let place = if screen.is_some() {
            "; a pipe or `-o FILE.txt` gets them all"
        } else {
            ", below the stacks"
        };
        let more = format!("# {percent:.2}% in {} more rows{place}", count(rest.len() as u64));
        print(&palette.faint.apply_to(more).to_string())?;
    }
    between.iter().try_for_each(|line| print(line))?;
    if screen.is_none() && !rest.is_empty() {
        print("")?;
        print(&heading)?;
        rest.iter().try_for_each(|row| print(&table.line(row)))?;
    }
    Ok(())
}

struct Table<'a> {
    summary: &'a Summary<'a>,
    layout: &'a Layout,
    /// Each with the width of its column. The last has none.
    columns: Vec<(SortKey, usize)>,
    /// What a screen has left for the last column.
    left: Option<usize>,
    screen: Option<usize>,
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
        let table = Self { summary, layout, columns, left: None, screen, palette };
        let last = table.columns.last().map_or(0, |&(key, _)| title(key).len());
        let taken = measure_text_width(&table.heading()) - last;
        Self { left: screen.map(|width| width.saturating_sub(taken)), ..table }
    }

    /// It is a comment to a script, since the row above it has its samples already.
    fn inlined_line(&self, name: &str, amount: Amount) -> String {
        let (start, name) = (
            format!("#  └ {:5.2}% inlined: ", amount.percent_of(self.summary.total)),
            printable(name),
        );
        let room =
            self.screen.map_or(usize::MAX, |it| it.saturating_sub(measure_text_width(&start)));
        format!("{}{}", self.palette.faint.apply_to(start), shorten(&name, room))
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
            self.palette
                .code(is_kernel)
                .apply_to(fitted_cell(key, row, width, self.left))
                .to_string()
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
