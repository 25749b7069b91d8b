//! Writes a profile for people and for other programs.

pub mod annotation;
pub mod columns;
pub mod diff;
pub mod facts;
mod figures;
mod folded;
pub mod hist;
mod json;
pub mod list;
pub mod page;
mod palette;
pub mod script;
pub mod stat;
pub mod svg;
mod text;

use std::borrow::Cow;
use std::io::{self, Write};

pub use self::figures::{bytes, count, seconds};
use self::folded::frame as folded_frame;
pub use self::palette::Heat;
pub use self::text::{Figure, Graph, Layout, Screen, Shape, write as write_text};
use crate::profile::pprof;
use crate::profile::query::Summary;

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

/// A name that may start a line. Readers skip one that starts with `#`, and trim the others.
fn first_field(name: &str) -> String {
    match printable(name).trim() {
        "" => "[unnamed]".to_owned(),
        name if name.starts_with('#') => format!("_{name}"),
        name => name.to_owned(),
    }
}

/// Spells out the characters that would act on a terminal, end a line or reorder one.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |letter: char| {
        letter.is_control() || matches!(letter, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let spell = |letter: char| {
        if acts(letter) { letter.escape_default().to_string() } else { letter.into() }
    };
    text.chars().map(spell).collect::<String>().into()
}
