//! The rows nested by their keys, as `perf report --hierarchy` has them.

use std::cmp::Reverse;
use std::io;

use indexmap::IndexMap;

use super::layout::{Layout, Print};
use super::table::Table;
use super::{Palette, trees};
use crate::model::query::key::SortKey;
use crate::model::query::rows::Row;
use crate::model::query::summary::Summary;
use crate::model::query::tree::Trees;
use crate::view::columns::{self, cell, title};

const INDENT: &str = "   ";

pub fn write(
    summary: &Summary,
    layout: &Layout,
    palette: &Palette,
    print: Print,
) -> io::Result<()> {
    // A row that is too small to show still counts in those above it.
    let (rows, keys) = (summary.rows_above(0.0), columns::keys(summary));
    let table = Table::new(summary, layout, &rows, None, palette);
    if layout.with_headings {
        let titles: Vec<&str> = keys.iter().map(|&key| title(key)).collect();
        print("")?;
        print(&format!("{}  {}", table.heading(), titles.join(" / ")))?;
    }
    let trees =
        layout.graph.as_ref().map(|it| (it, Trees::new(summary, &rows, it.order, it.threshold)));
    let mut nested = Vec::new();
    nest(&rows, &keys, 0, &mut nested);
    nested.retain(|(_, row)| row.own.percent_of(summary.total) >= summary.view.percent_limit);
    for (level, row) in nested.iter().take(layout.most_rows) {
        let (figures, name) = (table.line(row), table.cell(keys[*level], row, 0));
        print(&format!("{}{figures}  {name}", INDENT.repeat(*level)))?;
        if let Some((graph, trees)) = trees.as_ref().filter(|_| level + 1 == keys.len()) {
            trees::write(&trees.chains(row), &trees.frames, summary.total, graph, print)?;
        }
    }
    Ok(())
}

/// Adds a row for each value of the key of that `level`, the heaviest first, each with those below it.
fn nest<'a>(rows: &[Row<'a>], keys: &[SortKey], level: usize, nested: &mut Vec<(usize, Row<'a>)>) {
    if level + 1 == keys.len() {
        return nested.extend(rows.iter().map(|&row| (level, row)));
    }
    let mut groups: IndexMap<String, (Row, Vec<Row>)> = IndexMap::new();
    for row in rows {
        let group = groups.entry(cell(keys[level], row)).and_modify(|(sum, _)| {
            sum.own += row.own;
            sum.in_kernel = sum.in_kernel.saturating_add(row.in_kernel);
        });
        group.or_insert((*row, Vec::new())).1.push(*row);
    }
    groups.sort_by_cached_key(|_, (sum, _)| Reverse(sum.own.weight));
    for (sum, members) in groups.into_values() {
        nested.push((level, sum));
        nest(&members, keys, level + 1, nested);
    }
}
