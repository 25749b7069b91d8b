//! Histograms, for people and for other programs.

mod bars;
mod csv;
mod heatmap;
mod json;
pub mod page;
mod prometheus;
mod text;

use std::io::{self, Write};

pub use self::page::{Page, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    #[value(alias = "prom")]
    Prometheus,
}

impl Format {
    /// Those of the files that get this format, the usual one first.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Text => &["txt", "text", "log"],
            Self::Json => &["json", "jsonl", "ndjson"],
            Self::Csv => &["csv"],
            Self::Prometheus => &["prom"],
        }
    }
}

pub fn write(page: &Page, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => text::write(page, out),
        Format::Json => json::write(page, out),
        Format::Csv => csv::write(page, out),
        Format::Prometheus => prometheus::write(page, out),
    }
}
