//! A series over time: a row for each power of two, and darker where there are more events.

use std::io::{self, Write};

use super::page::readable;
use crate::base::text::{count, printable, seconds};
use crate::model::hist::heatmap::Heatmap;
use crate::model::hist::series::Series;

const SHADES: [char; 4] = ['░', '▒', '▓', '█'];

#[expect(clippy::cast_sign_loss, reason = "counts are at least one")]
pub fn write(series: &Series, map: &Heatmap, out: &mut dyn Write) -> io::Result<()> {
    let cells = || map.columns.iter().flatten().filter(|((number, _), _)| *number == series.number);
    let rows = || cells().map(|(&(_, row), _)| row);
    let (Some(bottom), Some(top), Some(&most)) =
        (rows().min(), rows().max(), cells().map(|(_, count)| count).max())
    else {
        return Ok(());
    };
    let step = seconds(map.step);
    writeln!(
        out,
        "\n# {} over time: a column is {step}, and ░ to █ is 1 to {} events, by logarithm",
        printable(&series.name),
        count(most)
    )?;
    let powers = (0..64).rev().map(|power| 1i128 << power);
    let all = powers.clone().chain([0]).chain(powers.rev().map(|row| -row));
    for row in all.filter(|row| (bottom..=top).contains(row)) {
        let shades = map.columns.iter().map(|column| {
            column.get(&(series.number, row)).map_or(' ', |&number| {
                let depth = (number as f64).ln() / (most.max(2) as f64).ln();
                SHADES[((depth * SHADES.len() as f64) as usize).min(SHADES.len() - 1)]
            })
        });
        writeln!(
            out,
            "{:>11} │{}",
            readable(series, row as f64),
            shades.collect::<String>().trim_end()
        )?;
    }
    let end = seconds(map.step * map.columns.len() as u32);
    writeln!(out, "{:>11} └{} {end}", "", "─".repeat(map.columns.len()))
}
