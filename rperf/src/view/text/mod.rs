//! The report for people: a header, a row for each symbol, and the hottest stacks.

mod rows;
mod stacks;
mod trees;

use std::io::{self, Write};

use console::truncate_str;

pub use self::trees::{Figure, Graph, Shape};
use super::header::{self, Extras};
use super::palette::Palette;
use crate::model::query::summary::Summary;

/// Takes one line. Trees can be far larger than their profile, so no lines are kept.
type Print<'a> = &'a mut dyn FnMut(&str) -> io::Result<()>;

/// The part of a terminal that a report may fill.
#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub height: usize,
    pub has_colour: bool,
}

/// What a report has besides its rows, and how those are set.
#[expect(clippy::struct_excessive_bools, reason = "each part is chosen by itself")]
pub struct Layout {
    pub graph: Option<Graph>,
    pub separator: Option<String>,
    pub with_samples: bool,
    pub with_headings: bool,
    pub extras: Extras,
    pub most_rows: usize,
    pub with_stacks: bool,
    /// Whether a terminal gets only what fits on it.
    pub fits_screen: bool,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            graph: None,
            separator: None,
            with_samples: false,
            with_headings: true,
            extras: Extras::default(),
            most_rows: usize::MAX,
            with_stacks: true,
            fits_screen: true,
        }
    }
}

/// A screen gets what fits on it, and a file or a pipe gets every row.
pub fn write(
    summaries: &[Summary],
    layout: &Layout,
    screen: Option<Screen>,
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
    screen: Option<Screen>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let palette = Palette::new(screen.is_some_and(|screen| screen.has_colour));
    let facts = layout.with_headings.then(|| header::all(summary, layout.extras));
    let header: Vec<String> = facts.iter().flatten().map(|it| palette.header(it)).collect();
    let print: Print = &mut |line| match screen {
        Some(screen) => writeln!(out, "{}", truncate_str(line, screen.width, "…")),
        None => writeln!(out, "{line}"),
    };
    header.iter().try_for_each(|line| print(line))?;
    if summary.shown.is_empty() {
        return Ok(());
    }
    let stacks =
        if layout.with_stacks { stacks::lines(summary, screen, &palette) } else { Vec::new() };
    let room = screen.map(|it| (it.width, it.height.saturating_sub(header.len() + stacks.len())));
    rows::write(summary, layout, room, &palette, print)?;
    stacks.iter().try_for_each(|line| print(line))
}
