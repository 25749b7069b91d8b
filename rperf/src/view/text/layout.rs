//! What the text report shows, and how much room it has.

use std::io;

use crate::model::annotation::HotSource;
use crate::model::query::key::SortKey;
use crate::model::query::tree::Order;
use crate::view::header::Extras;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphShape {
    /// A tree, with each branch's share of the whole profile.
    Graph,
    /// A tree, with each branch's share of the one that it comes from.
    Fractal,
    /// Each chain by itself, a frame to a line.
    Flat,
    /// Each chain on one line.
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFigure {
    Percent,
    Period,
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Graph {
    pub shape: GraphShape,
    /// The least percent that a branch or a chain is shown with.
    pub threshold: f64,
    /// The most lines below one row.
    pub most_lines: usize,
    pub order: Order,
    pub figure: RowFigure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// These four are percents.
    Own,
    Total,
    InKernel,
    InUser,
    Samples,
    Period,
    /// The period, of an event that counts bytes.
    Size,
    Key(SortKey),
}

impl Column {
    pub fn key(self) -> Option<SortKey> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

/// Prints one line. Trees can be far larger than their profile, so no lines are buffered.
pub type Print<'a> = &'a mut dyn FnMut(&str) -> io::Result<()>;

/// The parts of a text report, and their format.
#[expect(clippy::struct_excessive_bools, reason = "each part is chosen by itself")]
pub struct Layout {
    pub graph: Option<Graph>,
    pub separator: Option<String>,
    /// The first columns, in place of the usual figures. The other keys follow them.
    pub fields: Option<Vec<Column>>,
    pub more_figures: Vec<Column>,
    /// Whether each key has a level of rows, and not a column.
    pub is_nested: bool,
    pub with_headings: bool,
    pub extras: Extras,
    pub most_rows: usize,
    pub with_stacks: bool,
    /// Whether a terminal gets only what fits on it.
    pub fits_screen: bool,
    /// Whether the tree of processes takes the place of the rows.
    pub is_of_processes: bool,
    /// The source code that a page is to hold.
    pub sources: Vec<HotSource>,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            graph: None,
            separator: None,
            fields: None,
            more_figures: Vec::new(),
            is_nested: false,
            with_headings: true,
            extras: Extras::default(),
            most_rows: usize::MAX,
            with_stacks: true,
            fits_screen: true,
            is_of_processes: false,
            sources: Vec::new(),
        }
    }
}
