//! Histograms, for people and for other programs.

mod bars;
mod csv;
mod heatmap;
mod json;
pub mod page;
mod prometheus;
mod text;

use std::io::{self, Write};

pub use self::page::{HistReport, HistRun};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum HistFormat {
    Text,
    Json,
    Csv,
    #[value(alias = "prom")]
    Prometheus,
}

impl HistFormat {
    /// The extensions that select this format, the usual one first.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Text => &["txt", "text", "log"],
            Self::Json => &["json", "jsonl", "ndjson"],
            Self::Csv => &["csv"],
            Self::Prometheus => &["prom"],
        }
    }
}

pub fn write(page: &HistReport, format: HistFormat, out: &mut dyn Write) -> io::Result<()> {
    match format {
        HistFormat::Text => text::write(page, out),
        HistFormat::Json => json::write(page, out),
        HistFormat::Csv => csv::write(page, out),
        HistFormat::Prometheus => prometheus::write(page, out),
    }
}
