//! Annotates hot functions, for `annotate` and for the page.

use log::warn;

use crate::base::error::Result;
use crate::binary::disassembly::Syntax;
use crate::model::annotation::{
    Annotated, Annotation, HotFunction, HotSource, Listing, ScriptAnnotation, choose,
};
use crate::model::profile::Profile;
use crate::model::query::summary::Summary;
use crate::symbol::{self, Search};

/// A page has the source of at most so many functions, each with at least that percent.
const MOST_SOURCES: usize = 20;
const LEAST_PERCENT: f64 = 0.5;

/// `None` for a script's function, which has no instructions.
pub fn listing(
    profile: &Profile,
    hot: &HotFunction,
    search: &Search,
    syntax: Syntax,
) -> Result<Option<Listing>> {
    let is_code = profile[hot.symbol.module].language().is_none();
    is_code.then(|| symbol::listing(profile, hot.leaves[0].0, search, syntax)).transpose()
}

pub fn of<'a>(
    summary: &Summary<'a>,
    hot: &HotFunction<'a>,
    listing: Option<&'a Listing>,
    search: &Search,
) -> Annotated<'a> {
    let Some(listing) = listing else {
        let mut annotation = ScriptAnnotation::new(summary, hot.symbol);
        symbol::add_to_script(&mut annotation, summary.profile, search);
        return Annotated::Script(annotation);
    };
    Annotated::Code(Annotation::new(summary.profile, hot.name, hot.leaves.iter().copied(), listing))
}

/// The source of the hottest functions, where it can be read.
pub fn hot_sources(summary: &Summary, search: &Search) -> Vec<HotSource> {
    let profile = summary.profile;
    let mut hottest = choose(summary, &[]).unwrap_or_default();
    hottest.retain(|hot| hot.amount.percent_of(summary.total) >= LEAST_PERCENT);
    let sources = hottest.iter().filter_map(|hot| {
        let listing = listing(profile, hot, search, Syntax::Att).ok()?;
        HotSource::of(&of(summary, hot, listing.as_ref(), search))
    });
    let sources: Vec<HotSource> = sources.take(MOST_SOURCES).collect();
    if sources.is_empty() {
        warn!("no hot function's source was found; `rperf annotate` tells what is missing");
    }
    sources
}
