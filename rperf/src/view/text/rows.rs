//! The table of rows.

use std::cmp::Reverse;
use std::io;

use foldhash::HashMap;

use super::layout::{Column, Layout, Print};
use super::table::Table;
use super::{Palette, trees};
use crate::base::text::count;
use crate::model::query::summary::Summary;
use crate::model::query::tree::Trees;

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
    match layout.fields.iter().flatten().find(|column| column.key().is_none()) {
        Some(Column::Samples) => rows.sort_by_key(|row| Reverse(row.own.samples)),
        Some(Column::InKernel) => rows.sort_by_key(|row| Reverse(row.in_kernel)),
        Some(Column::InUser) => rows.sort_by_key(|row| Reverse(row.in_user())),
        _ => {}
    }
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
