//! The table of rows.

use foldhash::HashMap;
use ratatui::text::{Line, Span};

use super::list::List;
use crate::base::text::{bytes, printable};
use crate::model::profile;
use crate::model::query::inlined::InlinedParts;
use crate::model::query::key::SortKey;
use crate::model::query::rows::Row;
use crate::model::query::summary::Summary;
use crate::view::columns::{self, cell, fitted_cell, pad, title};
use crate::view::terminal::style;
use crate::view::terminal::subject::{Id, Subject, matches};

/// This many rows set the columns' widths, so that the widths do not change as the table scrolls.
const MEASURED: usize = 100;

pub struct RowList<'a> {
    summary: &'a Summary<'a>,
    rows: Vec<Row<'a>>,
    columns: Vec<(SortKey, usize)>,
    /// What the screen has left for the last column.
    left: usize,
    inlined: HashMap<usize, InlinedParts<'a>>,
    with_samples: bool,
}

impl<'a> RowList<'a> {
    pub fn new(summary: &'a Summary<'a>, search: &str, with_samples: bool) -> Self {
        let mut rows = summary.rows();
        if !search.is_empty() {
            let keys = &summary.view.keys;
            rows.retain(|row| keys.iter().any(|&key| matches(&cell(key, row), search)));
        }
        let inlined = summary.inlined_in(&rows);
        Self { summary, rows, columns: Vec::new(), left: 0, inlined, with_samples }
    }
}

impl List for RowList<'_> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn id(&self, index: usize) -> Id {
        Id::of((self.rows[index].context, self.rows[index].code))
    }

    fn heading(&mut self, width: usize) -> Vec<Line<'static>> {
        let measured = &self.rows[..self.rows.len().min(MEASURED)];
        self.columns = columns::of(self.summary, measured, Some(width));
        let ranked = columns::percents(self.summary.view, "Self", "Total").into_iter().enumerate();
        let percents = ranked.map(|(index, title)| match index {
            0 => format!("{:>7}  ", format!("▾{title}")),
            _ => format!("{title:>7}  "),
        });
        let samples = self.with_samples.then(|| "  Samples  ".to_owned());
        let size = self.summary.event.is_size().then(|| "Self Size  ".to_owned());
        let titles = self.columns.iter().map(|&(key, width)| pad(title(key), width) + "  ");
        let heading: String = percents.chain(samples).chain(size).chain(titles).collect();
        let last = self.columns.last().map_or(0, |&(key, _)| title(key).len());
        self.left = width.saturating_sub(heading.trim_end().chars().count() - last);
        vec![Line::styled(heading, style::BOLD)]
    }

    fn line(&self, index: usize) -> Line<'static> {
        let (row, summary) = (&self.rows[index], self.summary);
        let percents = columns::percents(summary.view, row.own, row.total).into_iter();
        let percents = percents.map(|amount| style::percent(amount.percent_of(summary.total)));
        let samples = self.with_samples.then(|| format!("{:9}  ", row.own.samples).into());
        let size =
            summary.event.is_size().then(|| format!("{:>9}  ", bytes(row.own.weight)).into());
        let cells = self.columns.iter().map(|&(key, width)| {
            let is_kernel =
                key == SortKey::Symbol && row.code.symbol.is_some_and(|it| it.is_kernel);
            Span::styled(
                fitted_cell(key, row, width, Some(self.left)) + "  ",
                style::code(is_kernel),
            )
        });
        let inlined = self.inlined.get(&index).into_iter().flatten().map(|(name, amount)| {
            let percent = amount.percent_of(summary.total);
            Span::styled(format!("└ {} {percent:.2}%  ", printable(name)), style::FAINT)
        });
        percents.chain(samples).chain(size).chain(cells).chain(inlined).collect()
    }

    fn subject(&self, index: usize) -> Option<Subject> {
        let (Row { context, code, .. }, summary) = (&self.rows[index], self.summary);
        let found = Subject::find(summary, Some(Id::of(context)), code.symbol, |location| {
            let is_site =
                |line: &profile::Line| Some(summary.frame(line.function, true)) == code.symbol;
            summary.code(location) == *code || location.lines.iter().any(is_site)
        })?;
        let has_module = code.symbol.is_some() || !code.dso.is_empty();
        Some(Subject { module: found.module.filter(|_| has_module), ..found })
    }
}
