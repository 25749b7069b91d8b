//! Annotated functions.

mod json;
mod listing;
pub mod script;
mod text;

pub use self::json::write_json;
pub use self::listing::{ListingLine, ListingOptions};
pub use self::text::{entries, facts, write_text};
use crate::model::query::summary::Summary;

fn skid(summary: &Summary) -> Option<&'static str> {
    (!summary.event.is_exact).then_some(if summary.event.is_clock() {
        "a sample lands after the instruction that took the time, most often on the next"
    } else {
        "a sample may land some instructions after the one that caused it"
    })
}
