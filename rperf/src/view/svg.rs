//! A flame graph as one picture, drawn by inferno.

use std::io::{self, Write};

use inferno::flamegraph::color::{MultiPalette, Palette};
use inferno::flamegraph::{self, Options, TextTruncateDirection};

use super::{folded, header};
use crate::model::query::flame::{Flame, Label, LabelKind};
use crate::model::query::summary::Summary;

/// Boxes narrower than this percent are left out, to keep the file small.
const NARROWEST: f64 = 0.1;

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let mut options = options(summary);
    options.subtitle = Some(format!("100% is {}", header::whole(summary)));
    draw(&Flame::of(&[summary]), &[summary], options, out)
}

/// Draws a differential flame graph, with the widths of the new profile.
pub fn write_diff(summaries: [&Summary; 2], out: &mut dyn Write) -> io::Result<()> {
    let mut options = options(summaries[1]);
    options.subtitle = Some("red: self time grew; blue: self time shrank".to_owned());
    draw(&Flame::of_diff(summaries), &summaries, options, out)
}

fn options(summary: &Summary) -> Options<'static> {
    let mut options = Options::default();
    options.title = header::event(summary);
    // This palette gives kernel and inlined frames colours of their own.
    options.colors = Palette::Multi(MultiPalette::Java);
    options.deterministic = true;
    options.min_width = NARROWEST;
    options.text_truncate_direction = TextTruncateDirection::Right;
    (options.count_name, options.factor) = if summary.event.is_clock() {
        ("µs".to_owned(), 1e-3)
    } else if summary.event.is_size() {
        ("kB".to_owned(), 1e-3)
    } else {
        (super::printable(header::units(summary.event)).into_owned(), 1.0)
    };
    options
}

fn draw(
    flame: &Flame,
    summaries: &[&Summary],
    mut options: Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let weights: Vec<Vec<u64>> =
        summaries.iter().enumerate().map(|(index, it)| flame.own_weights(index, it)).collect();
    let names: Vec<String> = flame.labels.iter().map(frame).collect();
    let (mut path, mut lines) = (Vec::<&str>::new(), Vec::<String>::new());
    for (index, node) in flame.nodes.iter().enumerate().skip(1) {
        path.truncate(node.depth as usize - 1);
        path.push(&names[node.label as usize]);
        if weights.iter().any(|side| side[index] > 0) {
            let figures: Vec<String> = weights.iter().map(|side| side[index].to_string()).collect();
            lines.push(format!("{} {}", path.join(";"), figures.join(" ")));
        }
    }
    if weights.last().is_none_or(|widths| widths.iter().all(|&weight| weight == 0)) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "there are no samples to draw"));
    }
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)
}

fn frame(label: &Label) -> String {
    let name = match label.kind {
        LabelKind::State | LabelKind::Wait => format!("[{}]", label.name),
        kind => folded::marked(&label.name, kind == LabelKind::Kernel, kind == LabelKind::Inlined),
    };
    // inferno would take a last word that is a number for a weight, and XML cannot hold these two.
    let name = name.replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    match name.rsplit_once(' ') {
        Some((start, last)) if last.parse::<f64>().is_ok() => format!("{start}\u{A0}{last}"),
        _ => name,
    }
}
