//! What a screen is: the part that lasts from one refresh to the next, and the part that is made anew.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::subject::{Id, Subject};
use crate::model::annotation::Listing;
use crate::model::profile::map::Map;
use crate::model::query::summary::{Summary, View};

#[derive(Clone)]
pub enum Kind {
    Table,
    Relatives(Subject),
    Annotation(Subject, Rc<Listing>),
    Map(Subject, Rc<Map>),
    /// With the way from the root to the box that fills the width.
    Flame(Vec<Id>),
}

pub struct Screen {
    pub kind: Kind,
    pub view: View,
    /// Its name in the trail of screens that have led to it.
    pub title: String,
    pub place: Place,
}

/// Where the user is on a screen.
#[derive(Default)]
pub struct Place {
    pub search: String,
    pub cursor: Cursor,
    /// In a flame graph, the way from the root to the selected box.
    pub path: Vec<Id>,
}

pub enum Opened {
    Menu(Subject),
    Screen(Kind, String),
}

/// A screen's figures, for one profile.
pub trait Content {
    fn draw(&mut self, place: &mut Place, area: Rect, buffer: &mut Buffer);

    /// Takes a key that may move the selection.
    fn press(&mut self, place: &mut Place, key: KeyCode);

    /// That of the selection.
    fn subject(&self, place: &Place) -> Option<Subject>;

    /// What Enter does.
    fn open(&self, place: &Place) -> Option<Opened> {
        self.subject(place).map(Opened::Menu)
    }
}

impl Kind {
    /// Leaves the samples that the screen is about.
    pub fn narrow(&self, summary: &mut Summary) {
        if let Self::Relatives(subject) | Self::Annotation(subject, _) | Self::Map(subject, _) =
            self
            && let Some(context) = subject.context
        {
            summary.retain_context(|own| Id::of(own) == context);
        }
    }
}

#[derive(Default)]
pub struct Cursor {
    /// What the user has chosen. The selection goes wherever that does.
    pub id: Option<Id>,
    pub index: usize,
    /// The first line that is in sight, and how many are.
    pub top: usize,
    pub height: usize,
}
