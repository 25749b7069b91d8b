//! The report for people: a header, a row for each symbol, and the hottest stacks.

mod header;
mod rows;
mod stacks;

use std::io::{self, Write};

use console::{Style, truncate_str};

use crate::profile::query::Summary;

/// The part of a terminal that a report may fill.
#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub height: usize,
    pub has_colour: bool,
}

/// A screen gets what fits on it, and a file or a pipe gets every row.
pub fn write(summary: &Summary, screen: Option<Screen>, out: &mut dyn Write) -> io::Result<()> {
    let palette = Palette::new(screen.is_some_and(|screen| screen.has_colour));
    let mut lines = header::lines(summary, &palette);
    if summary.total.samples > 0 {
        let stacks = stacks::lines(summary, screen, &palette);
        let room = screen.map(|screen| screen.height.saturating_sub(lines.len() + stacks.len()));
        lines.extend(rows::lines(summary, screen.map(|screen| screen.width).zip(room), &palette));
        lines.extend(stacks);
    }
    lines.iter().try_for_each(|line| match screen {
        Some(screen) => writeln!(out, "{}", truncate_str(line, screen.width, "…")),
        None => writeln!(out, "{line}"),
    })
}

/// The terminal's own colours, which read on light and dark themes.
struct Palette {
    plain: Style,
    faint: Style,
    heading: Style,
    kernel: Style,
    alarm: Style,
    hot: Style,
    warm: Style,
}

impl Palette {
    fn new(has_colour: bool) -> Self {
        let style = || Style::new().force_styling(has_colour);
        Self {
            plain: style(),
            faint: style().dim(),
            heading: style().bold(),
            kernel: style().cyan(),
            alarm: style().yellow(),
            hot: style().red(),
            warm: style().green(),
        }
    }

    /// Seven columns, in the colour that `perf` would give them.
    fn percent(&self, percent: f64) -> String {
        let style = match percent {
            5.0.. => &self.hot,
            0.5.. => &self.warm,
            _ => &self.plain,
        };
        style.apply_to(format!("{percent:6.2}%")).to_string()
    }

    fn code(&self, is_kernel: bool) -> &Style {
        if is_kernel { &self.kernel } else { &self.plain }
    }
}
