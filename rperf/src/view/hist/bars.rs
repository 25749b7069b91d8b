//! The bars of one histogram, as fine as fits in a few rows.

use std::io::{self, Write};

use super::page::readable;
use crate::base::text::count;
use crate::model::hist::histogram::Histogram;
use crate::model::hist::series::Series;

const MOST_ROWS: usize = 16;
const WIDTH: u64 = 40;

/// The least and the greatest value, and the count.
type Bar = (i128, i128, u64);

/// Merges buckets into rows: values that share `bits` bits after their highest are one row.
fn rows(histogram: &Histogram, bits: u32) -> Vec<Bar> {
    let mut rows: Vec<Bar> = Vec::new();
    for (low, high, count) in histogram.buckets() {
        let magnitude = low.abs().min(high.abs());
        let rest = (1 << magnitude.checked_ilog2().unwrap_or(0).saturating_sub(bits)) - 1;
        let (near, far) = (magnitude & !rest, magnitude | rest);
        let (low, high) = if low < 0 { (-far, -near) } else { (near, far) };
        match rows.last_mut().filter(|last| last.0 == low) {
            Some(last) => last.2 += count,
            None => rows.push((low, high, count)),
        }
    }
    rows
}

fn is_gap(pair: &[Bar]) -> bool {
    pair[0].1 + 1 < pair[1].0
}

pub fn write(series: &Series, histogram: &Histogram, out: &mut dyn Write) -> io::Result<()> {
    // A time is shown to three digits, which tell no finer rows apart.
    let finest = if series.measure.is_time() { 4 } else { 7 };
    let fits =
        |rows: &Vec<Bar>| rows.len() + rows.windows(2).filter(|it| is_gap(it)).count() <= MOST_ROWS;
    let rows = (1..=finest)
        .rev()
        .map(|bits| rows(histogram, bits))
        .find(fits)
        .unwrap_or_else(|| rows(histogram, 0));
    let (least, most) = histogram.extremes.unwrap_or_default();
    let labels: Vec<[String; 2]> = rows
        .iter()
        .map(|&(low, high, _)| {
            [low.max(least), high.min(most)].map(|it| readable(series, it as f64))
        })
        .collect();
    let width = labels.iter().flatten().map(|label| label.chars().count()).max().unwrap_or(0);
    let greatest = rows.iter().map(|row| row.2).max().unwrap_or(1);
    for (index, (&(.., number), [low, high])) in rows.iter().zip(labels).enumerate() {
        if index > 0 && is_gap(&rows[index - 1..]) {
            writeln!(out, "  {:width$} ..", "")?;
        }
        let range = if low == high {
            format!("{low:>width$}    {:width$}", "")
        } else {
            format!("{low:>width$} to {high:>width$}")
        };
        let length = (u128::from(number) * u128::from(WIDTH) / u128::from(greatest)) as usize;
        let bar = if length == 0 { "▏".to_owned() } else { "█".repeat(length) };
        writeln!(out, "  {range}  {:>1$}  {bar}", count(number), count(greatest).len())?;
    }
    Ok(())
}
