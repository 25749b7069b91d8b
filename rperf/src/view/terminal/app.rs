//! The state of the interface.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;

use ratatui::crossterm::event::KeyEvent;

use super::menu::{Action, Overlay};
use super::screen::{Screen, ScreenKind, Selection};
use super::source::ViewerFiles;
use crate::model::profile::{EventId, Profile};
use crate::model::query::key::SortKey;
use crate::model::query::summary::View;

pub enum CaptureEvent {
    Period(Box<Profile>),
    /// No more periods will come.
    Ended,
    Close,
}

pub enum AppRequest {
    Refresh,
    Open(ScreenKind, String),
    Act(Action),
    Save(String),
    Reset,
    /// Show the periods that have arrived.
    Advance,
    Redraw,
    Suspend,
    Quit,
}

#[expect(clippy::struct_excessive_bools, reason = "each changes by itself")]
pub struct App<'a> {
    /// Never empty. The last is shown.
    pub screens: Vec<Screen>,
    pub overlay: Option<Overlay>,
    /// Shown in place of the key hints until the next key.
    pub message: Option<String>,
    pub event: EventId,
    pub first_keys: Vec<SortKey>,
    pub typed_ahead: Option<KeyEvent>,
    pub is_live: bool,
    pub is_paused: bool,
    pub has_ended: bool,
    /// The last periods that are not shown yet.
    pub arrivals: VecDeque<Profile>,
    pub with_samples: bool,
    pub files: &'a dyn ViewerFiles,
    pub events: Receiver<CaptureEvent>,
}

impl<'a> App<'a> {
    pub fn new(
        view: View,
        with_samples: bool,
        files: &'a dyn ViewerFiles,
        events: Receiver<CaptureEvent>,
    ) -> Self {
        Self {
            first_keys: view.keys.clone(),
            screens: vec![Screen {
                kind: ScreenKind::Table,
                view,
                title: "all".into(),
                selection: Selection::default(),
            }],
            overlay: None,
            message: None,
            event: EventId(0),
            typed_ahead: None,
            is_live: false,
            is_paused: false,
            has_ended: false,
            arrivals: VecDeque::new(),
            with_samples,
            files,
            events,
        }
    }

    pub fn screen(&self) -> &Screen {
        &self.screens[self.screens.len() - 1]
    }

    pub fn screen_mut(&mut self) -> &mut Screen {
        self.screens.last_mut().expect("the first screen stays")
    }

    pub fn state(&self) -> Option<&'static str> {
        self.has_ended.then_some("ended").or(self.is_paused.then_some("paused"))
    }
}
