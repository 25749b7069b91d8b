//! One file for each kind of screen.

pub mod annotation;
pub mod flame;
pub mod list;
pub mod map;
pub mod relatives;
pub mod table;

use self::list::Scrolled;
use super::screen::{Content, ScreenKind};
use crate::model::query::summary::Summary;

pub fn content<'a>(
    kind: &'a ScreenKind,
    summary: &'a Summary<'a>,
    search: &str,
    with_samples: bool,
) -> Box<dyn Content + 'a> {
    match kind {
        ScreenKind::Table => Scrolled::boxed(table::RowList::new(summary, search, with_samples)),
        ScreenKind::Relatives(it) => Scrolled::boxed(relatives::Family::new(summary, it, search)),
        ScreenKind::Lines(it, sources) => {
            Scrolled::boxed(annotation::AnnotationList::of_script(summary, it, sources, search))
        }
        ScreenKind::Annotation(it, listing) => {
            Scrolled::boxed(annotation::AnnotationList::new(summary, it, listing, search))
        }
        ScreenKind::Map(it, map) => Scrolled::boxed(map::SymbolList::new(summary, it, map, search)),
        ScreenKind::Flame(zoom) => Box::new(flame::FlameGraph::new(summary, zoom, search)),
    }
}
