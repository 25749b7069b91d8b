//! Writes a profile for people and for other programs.

pub mod annotation;
mod causes;
pub mod columns;
pub mod diff;
pub mod doctor;
mod firefox;
mod folded;
mod format;
pub mod header;
pub mod health;
pub mod hist;
mod json;
pub mod lines;
pub mod list;
pub mod lock;
pub mod memory;
mod names;
pub mod page;
mod palette;
pub mod processes;
pub mod sched;
pub mod script;
pub mod stat;
pub mod svg;
mod table;
pub mod terminal;
pub mod text;

pub use self::format::{Format, write};
pub use self::palette::{Heat, TerminalSize};
pub use self::text::{Column, Graph, GraphShape, Layout, RowFigure, write as write_text};
use crate::base::text::printable;
