//! Carries out a menu's choice: opens another screen, or saves a file.

use std::rc::Rc;

use super::app::App;
use super::menu::{Action, Menu, Overlay};
use super::screen::{Screen, ScreenKind, Selection};
use super::subject::Subject;
use crate::base::error::{Error, Result};
use crate::model::annotation::ScriptAnnotation;
use crate::model::profile::{Location, Profile};
use crate::model::query::summary::{Summary, View};

impl App<'_> {
    pub fn act(&mut self, action: Action, profile: &Profile) -> Result<()> {
        let name = |subject: &Subject| subject.function.clone().map(|it| it.1).unwrap_or_default();
        match action {
            Action::Annotate(subject) => {
                let title = format!("code of {}", name(&subject));
                let location = self.location_of(&subject, profile)?;
                let kind = if profile[location.module].language().is_some() {
                    let view = View::default();
                    let summary = Summary::of(profile, &view, self.event);
                    let mut annotation =
                        ScriptAnnotation::new(&summary, &profile[location.symbol()]);
                    self.files.add_sources(profile, &mut annotation);
                    ScreenKind::Lines(subject, Rc::new(annotation.sources))
                } else {
                    ScreenKind::Annotation(subject, Rc::new(self.files.listing(profile, location)?))
                };
                self.open(kind, title);
            }
            Action::Relatives(subject) => {
                let title = name(&subject);
                self.open(ScreenKind::Relatives(subject), title);
            }
            Action::Map(subject) => {
                let found = profile.locations.iter().map(|location| location.module);
                let mut found = found.filter(|&id| Some(&profile[id]) == subject.module.as_ref());
                let module = found.next().ok_or_else(no_recent_samples)?;
                let map = Rc::new(self.files.map(profile, module, subject.thread.pid));
                self.open(
                    ScreenKind::Map(subject, map),
                    format!("map of {}", profile[module].name()),
                );
            }
            Action::Flame => self.open(ScreenKind::Flame(Vec::new()), "flame graph".to_owned()),
            Action::Zoom(view, title) => {
                self.open(ScreenKind::Table, title);
                self.screen_mut().view = *view;
            }
            Action::Save(file) => {
                let saved = self.files.save(&file, profile.clone(), &self.screen().view);
                saved.map_err(|error| error.hint("press w, and give another name"))?;
            }
            Action::Sort(keys) => {
                if !matches!(self.screen().kind, ScreenKind::Table) {
                    self.open(ScreenKind::Table, "table".to_owned());
                }
                let screen = self.screen_mut();
                (screen.view.keys, screen.selection) = (keys, Selection::default());
            }
        }
        Ok(())
    }

    /// Opens a screen on the same samples.
    pub fn open(&mut self, kind: ScreenKind, title: String) {
        let Screen { view, selection: old, .. } = self.screen();
        let selection = match &kind {
            ScreenKind::Flame(zoom) if !zoom.is_empty() => {
                Selection { path: zoom.clone(), search: old.search.clone(), ..Selection::default() }
            }
            _ => Selection::default(),
        };
        self.screens.push(Screen { kind, view: view.clone(), title, selection });
    }

    pub fn save(&mut self, name: &str, profile: &Profile) -> Result<()> {
        let (file, exists) = self.files.resolve(name);
        if !exists {
            return self.act(Action::Save(file), profile);
        }
        self.overlay = Some(Overlay::Menu(Menu::of_replacing(file)));
        Ok(())
    }

    /// A location in the selected function.
    fn location_of<'p>(&self, subject: &Subject, profile: &'p Profile) -> Result<&'p Location> {
        let view = View::default();
        let summary = Summary::of(profile, &view, self.event);
        let is_in = |at: &&Location| {
            subject.is(&summary.frame(at.symbol(), false))
                && Some(&profile[at.module]) == subject.module.as_ref()
        };
        profile.locations.iter().find(is_in).ok_or_else(no_recent_samples)
    }
}

fn no_recent_samples() -> Error {
    Error::new("it has no recent samples")
}
