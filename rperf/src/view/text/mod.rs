//! The report for people: a header, a row for each symbol, and the hottest stacks.

mod folding;
mod hierarchy;
pub mod layout;
mod rows;
pub mod stacks;
mod table;
mod trees;
mod waits;

use std::io::{self, Write};

use self::layout::Print;
pub use self::layout::{Column, Graph, GraphShape, Layout, RowFigure};
use self::rows::Room;
use super::palette::{Palette, TerminalSize, write_line};
use super::{header, processes};
use crate::model::query::summary::Summary;

/// A file or a pipe opens with what such a terminal would show.
const USUAL_SCREEN: TerminalSize = TerminalSize { width: 120, height: 42, has_colour: false };
const USUAL_ROWS: usize = 20;

/// A screen gets what fits on it, and a file or a pipe gets every row.
pub fn write(
    summaries: &[Summary],
    layout: &Layout,
    screen: Option<TerminalSize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    if layout.is_of_processes {
        return processes::write_text(&summaries[0], screen, out);
    }
    for (index, summary) in summaries.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_one(summary, layout, screen, out)?;
    }
    Ok(())
}

fn write_one(
    summary: &Summary,
    layout: &Layout,
    screen: Option<TerminalSize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let palette = Palette::new(screen.is_some_and(|screen| screen.has_colour));
    let facts = layout.with_headings.then(|| header::all(summary, layout.extras));
    let facts = facts.into_iter().flatten().chain(waits::sleepers(summary));
    let header: Vec<String> = facts.map(|it| palette.header(&it)).collect();
    let print: Print = &mut |line| write_line(out, screen, line);
    header.iter().try_for_each(|line| print(line))?;
    if summary.shown.is_empty() {
        return Ok(());
    }
    if layout.is_nested {
        return hierarchy::write(summary, layout, &palette, print);
    }
    let mut brief = Vec::new();
    if layout.with_stacks {
        brief = stacks::brief(summary, screen.unwrap_or(USUAL_SCREEN), screen.is_some(), &palette);
        brief.extend(waits::wakers(summary, screen, &palette));
    }
    let room = match screen {
        Some(TerminalSize { width, height, .. }) => {
            Room::Screen { width, height: height.saturating_sub(header.len() + brief.len()) }
        }
        None if brief.is_empty() => Room::All,
        None => Room::First(USUAL_ROWS),
    };
    rows::write(summary, layout, room, &brief, &palette, print)?;
    let whole = (layout.with_stacks && screen.is_none()).then(|| stacks::whole(summary, &palette));
    whole.iter().flatten().try_for_each(|line| print(line))
}
