//! A table whose columns are as wide as their cells.

use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str};

use crate::base::text::printable;

/// Writes a blank line, the heading and the rows. The first columns are `figures`, which stand to the right.
pub fn write(
    heading: Vec<String>,
    rows: impl Iterator<Item = Vec<String>>,
    figures: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let safe = |row: Vec<String>| row.iter().map(|cell| printable(cell).into_owned()).collect();
    let rows: Vec<Vec<String>> = [heading].into_iter().chain(rows).map(safe).collect();
    let width =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    writeln!(out)?;
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            let side = if column < figures { Alignment::Right } else { Alignment::Left };
            pad_str(cell, width, side, None)
        });
        let line = cells.collect::<Vec<_>>().join("  ");
        writeln!(out, "{} {}", if index == 0 { '#' } else { ' ' }, line.trim_end())?;
    }
    Ok(())
}
