//! The heading and the lines of the table of rows.

use console::measure_text_width;

use super::Palette;
use super::layout::{Column, Layout};
use crate::base::text::{bytes, printable};
use crate::model::query::key::SortKey;
use crate::model::query::rows::Row;
use crate::model::query::summary::{Amount, Summary};
use crate::view::columns::{self, fitted_cell, pad, title};
use crate::view::names::shorten;

pub struct Table<'a> {
    summary: &'a Summary<'a>,
    layout: &'a Layout,
    /// A key's has its width, unless it is the last.
    columns: Vec<(Column, usize)>,
    /// What a screen has left for the last column.
    left: Option<usize>,
    screen: Option<usize>,
    palette: &'a Palette,
}

impl<'a> Table<'a> {
    pub fn new(
        summary: &'a Summary<'a>,
        layout: &'a Layout,
        rows: &[Row],
        screen: Option<usize>,
        palette: &'a Palette,
    ) -> Self {
        let usual = || columns::percents(summary.view, Column::Own, Column::Total);
        let mut all = layout.fields.clone().unwrap_or_else(usual);
        let size = (summary.event.is_size() && layout.fields.is_none()).then_some(Column::Size);
        let keys = columns::keys(summary).into_iter().filter(|_| !layout.is_nested);
        for column in layout.more_figures.iter().copied().chain(size).chain(keys.map(Column::Key)) {
            all.extend((!all.contains(&column)).then_some(column));
        }
        let padded = if layout.separator.is_some() { 0 } else { all.len() - 1 };
        let columns = all.into_iter().enumerate().map(|(index, column)| {
            let key = column.key().filter(|_| index < padded);
            (column, key.map_or(0, |key| columns::width(key, rows, screen)))
        });
        let table =
            Self { summary, layout, columns: columns.collect(), left: None, screen, palette };
        let last =
            table.columns.last().and_then(|(it, _)| it.key()).map_or(0, |it| title(it).len());
        let taken = measure_text_width(&table.heading()) - last;
        Self { left: screen.map(|width| width.saturating_sub(taken)), ..table }
    }

    /// It is a comment to a script, since the row above it has its samples already.
    pub fn inlined_line(&self, name: &str, amount: Amount) -> String {
        let (start, name) = (
            format!("#  └ {:5.2}% inlined: ", amount.percent_of(self.summary.total)),
            printable(name),
        );
        let room =
            self.screen.map_or(usize::MAX, |it| it.saturating_sub(measure_text_width(&start)));
        format!("{}{}", self.palette.faint.apply_to(start), shorten(&name, room))
    }

    pub fn heading(&self) -> String {
        let line = self.join(self.columns.iter().map(|&(column, width)| match column {
            Column::Own => "   Self".into(),
            Column::Total => "  Total".into(),
            Column::InKernel => " Kernel".into(),
            Column::InUser => "   User".into(),
            Column::Samples => "  Samples".into(),
            Column::Period => "        Period".into(),
            Column::Size => "Self Size".into(),
            Column::Key(key) => pad(title(key), width),
        }));
        let line = if self.is_indented() { format!("  {line}") } else { line };
        format!("#{}", line.strip_prefix(' ').unwrap_or(&format!(" {line}")))
    }

    pub fn line(&self, row: &Row) -> String {
        let percent = |weight: u64| {
            self.palette.percent(Amount { weight, samples: 0 }.percent_of(self.summary.total))
        };
        let line = self.join(self.columns.iter().map(|&(column, width)| match column {
            Column::Own => percent(row.own.weight),
            Column::Total => percent(row.total.weight),
            Column::InKernel => percent(row.in_kernel),
            Column::InUser => percent(row.in_user()),
            Column::Samples => format!("{:9}", row.own.samples),
            Column::Size if self.layout.separator.is_none() => {
                format!("{:>9}", bytes(row.own.weight))
            }
            Column::Size | Column::Period => format!("{:14}", row.own.weight),
            Column::Key(key) => self.cell(key, row, width),
        }));
        if self.is_indented() { format!("  {line}") } else { line }
    }

    pub fn cell(&self, key: SortKey, row: &Row, width: usize) -> String {
        let is_kernel = key == SortKey::Symbol && row.code.symbol.is_some_and(|it| it.is_kernel);
        self.palette.code(is_kernel).apply_to(fitted_cell(key, row, width, self.left)).to_string()
    }

    /// A key's title has no room for the heading's `#`.
    fn is_indented(&self) -> bool {
        self.layout.separator.is_none() && self.columns[0].0.key().is_some()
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
