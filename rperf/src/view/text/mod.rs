//! The report for people: a header, a row for each symbol, and the hottest stacks.

pub mod layout;
mod rows;
pub mod stacks;
mod trees;
mod waits;

use std::io::{self, Write};

use console::truncate_str;

use self::layout::Print;
pub use self::layout::{Figure, Graph, GraphShape, Layout, TerminalSize};
use super::header;
use super::palette::Palette;
use crate::model::query::summary::Summary;

/// A screen gets what fits on it, and a file or a pipe gets every row.
pub fn write(
    summaries: &[Summary],
    layout: &Layout,
    screen: Option<TerminalSize>,
    out: &mut dyn Write,
) -> io::Result<()> {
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
    let print: Print = &mut |line| match screen {
        Some(screen) => writeln!(out, "{}", truncate_str(line, screen.width, "…")),
        None => writeln!(out, "{line}"),
    };
    header.iter().try_for_each(|line| print(line))?;
    if summary.shown.is_empty() {
        return Ok(());
    }
    let parts = layout.with_stacks.then_some([stacks::lines, waits::wakers]).into_iter().flatten();
    let stacks: Vec<String> = parts.flat_map(|lines| lines(summary, screen, &palette)).collect();
    let room = screen.map(|it| (it.width, it.height.saturating_sub(header.len() + stacks.len())));
    rows::write(summary, layout, room, &palette, print)?;
    stacks.iter().try_for_each(|line| print(line))
}
