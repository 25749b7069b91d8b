//! One file for each kind of screen.

pub mod annotation;
pub mod flame;
pub mod list;
pub mod map;
pub mod relatives;
pub mod table;

use self::list::Scrolled;
use super::screen::{Content, Kind};
use crate::model::query::summary::Summary;

pub fn content<'a>(
    kind: &'a Kind,
    summary: &'a Summary<'a>,
    search: &str,
    with_samples: bool,
) -> Box<dyn Content + 'a> {
    match kind {
        Kind::Table => Scrolled::boxed(table::Table::new(summary, search, with_samples)),
        Kind::Relatives(it) => Scrolled::boxed(relatives::Family::new(summary, it, search)),
        Kind::Annotation(it, listing) => {
            Scrolled::boxed(annotation::Code::new(summary, it, listing, search))
        }
        Kind::Map(it, map) => Scrolled::boxed(map::Symbols::new(summary, it, map, search)),
        Kind::Flame(zoom) => Box::new(flame::Graph::new(summary, zoom, search)),
    }
}
