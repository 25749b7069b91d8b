//! The list of formats that a profile can be written in.

use std::io::{self, Write};

use super::text::{self, Layout};
use super::{diff, firefox, folded, json, page, processes, svg};
use crate::model::format::pprof;
use crate::model::query::diff::Diff;
use crate::model::query::summary::Summary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Folded,
    Json,
    Pprof,
    Html,
    Svg,
    Firefox,
}

/// Takes the old summary and the new one.
type DiffWriter = fn([&Summary; 2], &Diff, &mut dyn Write) -> io::Result<()>;

impl Format {
    /// The extensions that select this format, the usual one first. Any other file is a recording.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Text => &["txt", "text", "log"],
            Self::Folded => &["folded", "collapsed"],
            Self::Json => &["json"],
            Self::Pprof | Self::Firefox => &[],
            Self::Html => &["html", "htm"],
            Self::Svg => &["svg"],
        }
    }

    /// Whether it holds stacks, and so no rows to choose among.
    pub fn is_of_stacks(self) -> bool {
        match self {
            Self::Text | Self::Json => false,
            Self::Folded | Self::Pprof | Self::Html | Self::Svg | Self::Firefox => true,
        }
    }

    /// Whether it shows each sample at its time.
    pub fn has_timeline(self) -> bool {
        matches!(self, Self::Html | Self::Firefox)
    }

    /// Whether it shows only the first event.
    pub fn is_of_one_event(self) -> bool {
        match self {
            Self::Folded | Self::Svg | Self::Firefox => true,
            Self::Text | Self::Json | Self::Pprof | Self::Html => false,
        }
    }

    /// How it writes a comparison, if it can.
    pub fn diff_writer(self) -> Option<DiffWriter> {
        Some(match self {
            Self::Text => |[_, new], diff, out| diff::write_text(diff, new.event, out),
            Self::Json => |[_, new], diff, out| diff::write_json(diff, new.event, out),
            Self::Html => page::write_diff,
            Self::Svg => |summaries, _, out| svg::write_diff(summaries, out),
            Self::Folded | Self::Pprof | Self::Firefox => return None,
        })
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
        Format::Json if layout.is_of_processes => processes::write_json(&summaries[0], out),
        Format::Json => json::write(summaries, out),
        Format::Pprof => pprof::write(summaries[0].profile, out),
        Format::Html => page::write(summaries, &layout.sources, out),
        Format::Firefox => firefox::write(&summaries[0], out),
        Format::Svg => svg::write(&summaries[0], out),
    }
}
