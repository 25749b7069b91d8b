//! What comes of a choice: another screen, or a file.

use std::rc::Rc;

use super::app::App;
use super::menu::{Action, Menu, Overlay};
use super::screen::{Kind, Place, Screen};
use super::subject::Subject;
use crate::base::error::{Error, Result};
use crate::model::profile::{Location, Profile};
use crate::model::query::summary::{Summary, View};

impl App<'_> {
    pub fn act(&mut self, action: Action, profile: &Profile) -> Result<()> {
        let name = |subject: &Subject| subject.function.clone().map(|it| it.1).unwrap_or_default();
        match action {
            Action::Annotate(subject) => {
                let listing = self.files.listing(profile, self.location_of(&subject, profile)?)?;
                let title = format!("code of {}", name(&subject));
                self.open(Kind::Annotation(subject, Rc::new(listing)), title);
            }
            Action::Relatives(subject) => {
                let title = name(&subject);
                self.open(Kind::Relatives(subject), title);
            }
            Action::Map(subject) => {
                let found = profile.locations.iter().map(|location| location.module);
                let mut found = found.filter(|&id| Some(&profile[id]) == subject.module.as_ref());
                let module = found.next().ok_or_else(faded)?;
                let map = Rc::new(self.files.map(profile, module, subject.thread.pid));
                self.open(Kind::Map(subject, map), format!("map of {}", profile[module].name()));
            }
            Action::Flame => self.open(Kind::Flame(Vec::new()), "flame graph".to_owned()),
            Action::Zoom(view, title) => {
                self.open(Kind::Table, title);
                self.screen_mut().view = *view;
            }
            Action::Save(file) => {
                let saved = self.files.save(&file, profile.clone(), &self.screen().view);
                saved.map_err(|error| error.hint("press w, and give another name"))?;
            }
            Action::Sort(keys) => {
                if !matches!(self.screen().kind, Kind::Table) {
                    self.open(Kind::Table, "table".to_owned());
                }
                let screen = self.screen_mut();
                (screen.view.keys, screen.place) = (keys, Place::default());
            }
        }
        Ok(())
    }

    /// The new screen is of the same samples.
    pub fn open(&mut self, kind: Kind, title: String) {
        let Screen { view, place: old, .. } = self.screen();
        let place = match &kind {
            Kind::Flame(zoom) if !zoom.is_empty() => {
                Place { path: zoom.clone(), search: old.search.clone(), ..Place::default() }
            }
            _ => Place::default(),
        };
        self.screens.push(Screen { kind, view: view.clone(), title, place });
    }

    pub fn save(&mut self, name: &str, profile: &Profile) -> Result<()> {
        let (file, exists) = self.files.resolve(name);
        if !exists {
            return self.act(Action::Save(file), profile);
        }
        self.overlay = Some(Overlay::Menu(Menu::of_replacing(file)));
        Ok(())
    }

    /// One in its function.
    fn location_of<'p>(&self, subject: &Subject, profile: &'p Profile) -> Result<&'p Location> {
        let view = View::default();
        let summary = Summary::of(profile, &view, self.event);
        let is_in = |at: &&Location| {
            subject.is(&summary.frame(at.symbol(), false))
                && Some(&profile[at.module]) == subject.module.as_ref()
        };
        profile.locations.iter().find(is_in).ok_or_else(faded)
    }
}

fn faded() -> Error {
    Error::new("its samples have faded")
}
