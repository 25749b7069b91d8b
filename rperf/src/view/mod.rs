//! Writes a profile for people and for other programs.

pub mod annotation;
pub mod columns;
pub mod diff;
pub mod doctor;
mod folded;
pub mod header;
pub mod hist;
mod json;
pub mod list;
pub mod page;
mod palette;
pub mod script;
pub mod stat;
pub mod svg;
pub mod terminal;
mod text;

use std::io::{self, Write};

use self::folded::frame as folded_frame;
pub use self::palette::Heat;
pub use self::text::{Figure, Graph, Layout, Screen, Shape, write as write_text};
use crate::base::text::printable;
use crate::model::format::pprof;
use crate::model::query::summary::Summary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Folded,
    Json,
    Pprof,
    Html,
    Svg,
}

impl Format {
    /// Whether it holds stacks, and so no rows to choose among.
    pub fn is_of_stacks(self) -> bool {
        !matches!(self, Self::Text | Self::Json)
    }
}

/// There is a summary for each event.
pub fn write(
    summaries: &[Summary],
    layout: &Layout,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    match format {
        Format::Text => text::write(summaries, layout, None, out),
        Format::Folded => folded::write(&summaries[0], out),
        Format::Json => json::write(summaries, out),
        Format::Pprof => pprof::write(summaries[0].profile, out),
        Format::Html => page::write(summaries, out),
        Format::Svg => svg::write(&summaries[0], out),
    }
}

/// What `perf` puts in brackets before a symbol.
fn mode_mark(is_kernel: bool) -> char {
    if is_kernel { 'k' } else { '.' }
}

/// A name that may start a line. Readers skip one that starts with `#`, and trim the others.
fn first_field(name: &str) -> String {
    match printable(name).trim() {
        "" => "[unnamed]".to_owned(),
        name if name.starts_with('#') => format!("_{name}"),
        name => name.to_owned(),
    }
}
