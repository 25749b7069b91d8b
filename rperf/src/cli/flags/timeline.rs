//! The flags of the views that show time: the timeline, and the page's source code.

use crate::base::error::{Error, Result};
use crate::cli::annotations;
use crate::model::annotation::HotSource;
use crate::model::query::summary::Summary;
use crate::symbol::Search;
use crate::view::Format;

#[derive(Clone, Copy, clap::Args)]
pub struct TimelineArg {
    /// Keep each sample's time, and each wait's start and end
    #[arg(long, overrides_with = "no_timeline")]
    timeline: bool,

    /// Keep only time slices, even for a page
    #[arg(long, hide = true, overrides_with = "timeline")]
    no_timeline: bool,
}

impl TimelineArg {
    pub fn is_wanted(self, by_default: bool) -> bool {
        self.timeline || by_default && !self.no_timeline
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct SourceArg {
    /// Put the hottest functions' source code into the page
    #[arg(long)]
    with_source: bool,
}

impl SourceArg {
    pub fn check(self, mut formats: impl Iterator<Item = Format>) -> Result<()> {
        if self.with_source && !formats.any(|format| format == Format::Html) {
            return Err(Error::usage(
                "`--with-source` puts source code into a page, and the output is another format",
            )
            .hint("give `-o FILE.html`; `rperf annotate` prints source code"));
        }
        Ok(())
    }

    pub fn read(self, summary: &Summary, search: &Search) -> Vec<HotSource> {
        if self.with_source { annotations::hot_sources(summary, search) } else { Vec::new() }
    }
}
