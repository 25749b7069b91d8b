//! What a screen is: the part that lasts from one refresh to the next, and the part that is made anew.

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use foldhash::fast::FixedState;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::list::{Cursor, Scrolled};
use super::{annotation, flame, map, relatives, table};
use crate::model::annotation::Listing;
use crate::model::profile::map::Map;
use crate::model::profile::{Module, Thread};
use crate::model::query::summary::{Frame, Summary, View};

/// Stands for a row, a function or a box, in this profile and in the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Id(u64);

impl Id {
    pub fn of(thing: impl Hash) -> Self {
        Self(FixedState::default().hash_one(thing))
    }
}

/// What a key or a menu acts on.
#[derive(Clone)]
pub struct Subject {
    /// Who ran it, as far as the rows tell that apart.
    pub context: Option<Id>,
    pub function: Option<(Id, String)>,
    pub module: Option<Module>,
    /// The one that has the most of it.
    pub thread: Thread,
    pub process: String,
}

impl Subject {
    /// `fits` tells whether a location is of it, and `frame` is its function if it is one.
    pub fn find(
        summary: &Summary,
        context: Option<Id>,
        frame: Option<Frame>,
        fits: impl Fn(&crate::model::profile::Location) -> bool,
    ) -> Option<Self> {
        let profile = summary.profile;
        let fitting: Vec<bool> = profile.locations.iter().map(fits).collect();
        let (mut weights, mut module) = (vec![0u64; profile.threads.len()], None);
        for (source, amount) in &summary.stacks {
            let found = profile[source.stack].iter().find(|at| fitting[at.0 as usize]);
            if let Some(&at) = found
                && context.is_none_or(|context| context == Id::of(summary.context(source)))
            {
                let weight = &mut weights[source.thread.0 as usize];
                (*weight, module) =
                    (weight.saturating_add(amount.weight), Some(profile[at].module));
            }
        }
        let (_, thread) = weights.into_iter().zip(&profile.threads).max_by_key(|(it, _)| *it)?;
        Some(Self {
            context,
            function: frame.map(|frame| (Id::of(frame), frame.name.to_owned())),
            module: Some(profile[module?].clone()),
            thread: thread.clone(),
            process: summary.process_name(thread.pid).to_owned(),
        })
    }

    pub fn is(&self, frame: &Frame) -> bool {
        self.function.as_ref().is_some_and(|(id, name)| frame.name == name && Id::of(frame) == *id)
    }
}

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

    pub fn content<'a>(
        &'a self,
        summary: &'a Summary<'a>,
        search: &str,
        with_samples: bool,
    ) -> Box<dyn Content + 'a> {
        match self {
            Self::Table => Scrolled::boxed(table::Table::new(summary, search, with_samples)),
            Self::Relatives(it) => Scrolled::boxed(relatives::Family::new(summary, it, search)),
            Self::Annotation(it, listing) => {
                Scrolled::boxed(annotation::Code::new(summary, it, listing, search))
            }
            Self::Map(it, map) => Scrolled::boxed(map::Symbols::new(summary, it, map, search)),
            Self::Flame(zoom) => Box::new(flame::Graph::new(summary, zoom, search)),
        }
    }
}

/// Case counts only if the search has a capital.
pub fn matches(text: &str, search: &str) -> bool {
    text.contains(search)
        || !search.contains(char::is_uppercase) && text.to_lowercase().contains(search)
}
