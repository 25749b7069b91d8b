//! Writes a profile for people and for other programs.

mod figures;
mod folded;
mod json;
pub mod list;
pub mod stat;
mod text;

use std::borrow::Cow;
use std::io::{self, Write};

pub use self::figures::{bytes, count, seconds};
pub use self::text::{Screen, write as write_text};
use crate::profile::pprof;
use crate::profile::query::Summary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Folded,
    Json,
    Pprof,
}

pub fn write(summary: &Summary, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => text::write(summary, None, out),
        Format::Folded => folded::write(summary, out),
        Format::Json => json::write(summary, out),
        Format::Pprof => pprof::write(summary.profile, out),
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
