//! The table of symbols.

use console::{Alignment, measure_text_width, pad_str};

use super::Palette;
use crate::profile::query::{Row, Summary};
use crate::render::{count, printable};

const COMMAND: &str = "Command";
const OBJECT: &str = "Shared Object";

/// The blank line, the heading, and the line that tells of the rest.
const OTHER_LINES: usize = 3;

/// `room` is a width and a height.
pub fn lines(summary: &Summary, room: Option<(usize, usize)>, palette: &Palette) -> Vec<String> {
    let mut rows = summary.rows();
    let fit = room.map_or(usize::MAX, |(_, height)| height.saturating_sub(OTHER_LINES).max(1));
    let rest = rows.split_off(fit.min(rows.len()));

    let widest = room.map_or(usize::MAX, |(width, _)| (width * 2 / 9).max(COMMAND.len()));
    let width = |heading: &str, cell: for<'a> fn(&'a Row) -> &'a str| {
        let cells = rows.iter().map(|row| measure_text_width(&printable(cell(row))));
        cells.max().unwrap_or(0).max(heading.len()).min(widest)
    };
    let widths = [width(COMMAND, |row| row.comm), width(OBJECT, |row| row.symbol.module)];
    let names = |comm: &str, object: &str| {
        let cell = |text: &str, width: usize| {
            let text = printable(text);
            let tail = (measure_text_width(&text) > width).then_some("…");
            pad_str(&text, width, Alignment::Left, tail).into_owned()
        };
        format!("{}  {}", cell(comm, widths[0]), cell(object, widths[1]))
    };

    let heading = format!("#  Self    Total  {}  Symbol", names(COMMAND, OBJECT));
    let mut lines = vec![String::new(), palette.heading.apply_to(heading).to_string()];
    lines.extend(rows.iter().map(|row| {
        let mark = if row.symbol.is_kernel { 'k' } else { '.' };
        format!(
            "{}  {}  {}  {}",
            palette.percent(row.own.percent_of(summary.total)),
            palette.percent(row.total.percent_of(summary.total)),
            names(row.comm, row.symbol.module),
            palette
                .code(row.symbol.is_kernel)
                .apply_to(format!("[{mark}] {}", printable(row.symbol.name))),
        )
    }));
    if !rest.is_empty() {
        let percent: f64 = rest.iter().map(|row| row.own.percent_of(summary.total)).sum();
        let more = format!(
            "# {percent:.2}% in {} more rows; a pipe or `-o FILE.txt` gets them all",
            count(rest.len() as u64)
        );
        lines.push(palette.faint.apply_to(more).to_string());
    }
    lines
}
