//! A terminal's size, and its own colours, which read on light and dark themes.

use std::io::{self, Write};

use console::{Style, truncate_str};

use super::header::Fact;

/// The classes that `perf` colours percents by.
pub enum Heat {
    Cold,
    Warm,
    Hot,
}

impl Heat {
    pub fn of(percent: f64) -> Self {
        match percent {
            5.0.. => Self::Hot,
            0.5.. => Self::Warm,
            _ => Self::Cold,
        }
    }
}

/// The part of a terminal that a report may fill.
#[derive(Clone, Copy)]
pub struct TerminalSize {
    pub width: usize,
    pub height: usize,
    pub has_colour: bool,
}

pub struct Palette {
    pub plain: Style,
    pub faint: Style,
    pub heading: Style,
    pub kernel: Style,
    pub alarm: Style,
    hot: Style,
    warm: Style,
}

impl Palette {
    pub fn header(&self, fact: &Fact) -> String {
        let style = if fact.is_alarming { &self.alarm } else { &self.plain };
        let label = format!("# {:8}", format!("{}:", fact.label));
        format!("{} {}", self.faint.apply_to(label), style.apply_to(&fact.text))
    }

    pub fn new(has_colour: bool) -> Self {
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

    /// A coloured percent, seven columns wide.
    pub fn percent(&self, percent: f64) -> String {
        let style = match Heat::of(percent) {
            Heat::Hot => &self.hot,
            Heat::Warm => &self.warm,
            Heat::Cold => &self.plain,
        };
        style.apply_to(format!("{percent:6.2}%")).to_string()
    }

    pub fn code(&self, is_kernel: bool) -> &Style {
        if is_kernel { &self.kernel } else { &self.plain }
    }
}

/// Writes a line, which on a screen is cut to its width.
pub fn write_line(out: &mut dyn Write, screen: Option<TerminalSize>, line: &str) -> io::Result<()> {
    match screen {
        Some(screen) => writeln!(out, "{}", truncate_str(line, screen.width, "…")),
        None => writeln!(out, "{line}"),
    }
}
