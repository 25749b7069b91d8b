//! A screen: its state, which outlasts a refresh, and its content, which is rebuilt.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::subject::{Id, Subject};
use crate::model::annotation::{Listing, SourceFiles};
use crate::model::profile::map::ModuleMap;
use crate::model::query::summary::{Summary, View};

#[derive(Clone)]
pub enum ScreenKind {
    Table,
    Relatives(Subject),
    Annotation(Subject, Rc<Listing>),
    /// The annotation of a script's function.
    Lines(Subject, Rc<SourceFiles>),
    Map(Subject, Rc<ModuleMap>),
    /// The path from the root to the box that is zoomed into.
    Flame(Vec<Id>),
}

pub struct Screen {
    pub kind: ScreenKind,
    pub view: View,
    /// Its name in the trail of screens that have led to it.
    pub title: String,
    pub selection: Selection,
}

/// The user's search and selection on a screen.
#[derive(Default)]
pub struct Selection {
    pub search: String,
    pub cursor: Cursor,
    /// In a flame graph, the path from the root to the selected box.
    pub path: Vec<Id>,
}

pub enum Opened {
    Menu(Subject),
    Screen(ScreenKind, String),
}

/// A screen's figures, for one profile.
pub trait Content {
    fn draw(&mut self, selection: &mut Selection, area: Rect, buffer: &mut Buffer);

    /// Takes a key that may move the selection.
    fn press(&mut self, selection: &mut Selection, key: KeyCode);

    /// What is selected.
    fn subject(&self, selection: &Selection) -> Option<Subject>;

    /// What Enter does.
    fn open(&self, selection: &Selection) -> Option<Opened> {
        self.subject(selection).map(Opened::Menu)
    }
}

impl ScreenKind {
    /// Keeps only the samples that the screen is about.
    pub fn narrow(&self, summary: &mut Summary) {
        if let Self::Relatives(subject)
        | Self::Annotation(subject, _)
        | Self::Lines(subject, _)
        | Self::Map(subject, _) = self
            && let Some(context) = subject.context
        {
            summary.retain_context(|own| Id::of(own) == context);
        }
    }
}

#[derive(Default)]
pub struct Cursor {
    /// The chosen line. The selection follows it when lines move.
    pub id: Option<Id>,
    pub index: usize,
    /// The first visible line, and how many are visible.
    pub top: usize,
    pub height: usize,
}
