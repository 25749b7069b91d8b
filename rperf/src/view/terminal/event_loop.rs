//! The interface's loop: it builds the top screen's content, and draws it until a key or a new
//! period changes it.

use std::io;
use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyEvent};

use super::app::{App, AppRequest, CaptureEvent};
use super::chrome::{self, Heading};
use super::device::{Terminal, has_hung_up};
use super::menu::Overlay;
use super::screen::Content;
use super::screens;
use super::source::{Last, ProfileSource};
use crate::base::diagnostics;
use crate::base::error::Error;
use crate::model::edit::decay::MOST_PERIODS;
use crate::model::profile::Profile;
use crate::model::query::summary::Summary;
use crate::view::header::{self, Extras, Fact};

/// How long to wait for a key before checking for a new period.
const POLL: Duration = Duration::from_millis(100);

/// With a timeout of zero, no key would be read.
const GLANCE: Duration = Duration::from_millis(1);

enum Awaited {
    Key(KeyEvent),
    Resize,
    Capture(CaptureEvent),
}

impl App<'_> {
    pub fn run(mut self, mut source: ProfileSource, terminal: &mut Terminal) -> io::Result<Last> {
        self.is_live = matches!(source, ProfileSource::Live(_));
        loop {
            let request = self.show(source.profile(), terminal);
            let request = if has_hung_up() { AppRequest::Quit } else { request? };
            let mut done = Ok(());
            match (request, &mut source) {
                (AppRequest::Quit, _) => break,
                (AppRequest::Open(kind, title), _) => self.open(kind, title),
                (AppRequest::Act(action), source) => {
                    done = source.profile().map_or(Ok(()), |profile| self.act(action, profile));
                }
                (AppRequest::Save(name), source) => {
                    done = source.profile().map_or(Ok(()), |profile| self.save(&name, profile));
                }
                (AppRequest::Advance, ProfileSource::Live(decay)) => {
                    self.arrivals.drain(..).for_each(|period| decay.add(period));
                    // A profile of memory loses the heap's events when their probes are taken off.
                    let events = decay.profile().map_or(1, |it| it.events.len());
                    self.event.0 = self.event.0.min(events as u16 - 1);
                }
                (AppRequest::Reset, ProfileSource::Live(decay)) => {
                    decay.clear();
                    (self.arrivals, self.is_paused) = Default::default();
                }
                _ => {}
            }
            if let Err(Error { message, hint, .. }) = done {
                self.overlay = Some(Overlay::Notice([message].into_iter().chain(hint).collect()));
            }
            self.message = diagnostics::newly_held().or(self.message.take());
        }
        Ok((source, self.screens.swap_remove(0).view))
    }

    /// Draws and handles keys until the content must be rebuilt.
    fn show(
        &mut self,
        profile: Option<&Profile>,
        terminal: &mut Terminal,
    ) -> io::Result<AppRequest> {
        let (kind, view) = (self.screen().kind.clone(), self.screen().view.clone());
        let mut summary = profile.map(|profile| Summary::of(profile, &view, self.event));
        let extras = Extras { origin: false, cost: true };
        let facts = summary.as_ref().map_or_else(
            || vec![Fact::new("Event", "waiting for samples".to_owned())],
            |summary| header::all(summary, extras),
        );
        let heading =
            Heading { facts, percent_shown: summary.as_ref().and_then(Summary::percent_shown) };
        if let Some(summary) = &mut summary {
            kind.narrow(summary);
        }
        let search = &self.screen().selection.search;
        let mut content =
            summary.as_ref().map(|it| screens::content(&kind, it, search, self.with_samples));
        loop {
            // What is on the screen stays while the user chooses or names something.
            let is_asking = matches!(self.overlay, Some(Overlay::Menu(_) | Overlay::Save(_)));
            if !self.arrivals.is_empty() && !self.is_paused && !is_asking {
                return Ok(AppRequest::Advance);
            }
            self.draw(&heading, content.as_deref_mut(), terminal)?;
            let request = match self.wait(terminal)? {
                Awaited::Key(key) => self.press(key, profile.zip(content.as_deref_mut())),
                Awaited::Resize => None,
                Awaited::Capture(events) => self.on_capture_event(events),
            };
            match request {
                None => {}
                Some(AppRequest::Redraw) => terminal.forget()?,
                Some(AppRequest::Suspend) => terminal.suspend()?,
                Some(request @ (AppRequest::Act(_) | AppRequest::Save(_))) => {
                    self.message = Some("working…".to_owned());
                    self.draw(&heading, content.as_deref_mut(), terminal)?;
                    self.message = None;
                    return Ok(request);
                }
                Some(request) => return Ok(request),
            }
        }
    }

    fn draw(
        &mut self,
        heading: &Heading,
        content: Option<&mut (dyn Content + '_)>,
        terminal: &mut Terminal,
    ) -> io::Result<()> {
        terminal.draw(|frame| {
            let area = chrome::draw_around(self, heading, frame);
            if let Some(content) = content {
                content.draw(&mut self.screen_mut().selection, area, frame.buffer_mut());
            }
            chrome::draw_over(self, frame);
        })
    }

    fn wait(&mut self, terminal: &mut Terminal) -> io::Result<Awaited> {
        if let Some(key) = self.typed_ahead.take() {
            return Ok(Awaited::Key(key));
        }
        let mut patience = GLANCE;
        loop {
            match event::poll(patience)?.then(event::read).transpose()? {
                Some(Event::Key(key)) => return Ok(Awaited::Key(key)),
                Some(_) => return Ok(Awaited::Resize),
                None if has_hung_up() => return Ok(Awaited::Capture(CaptureEvent::Close)),
                None if terminal.take_back()? => return Ok(Awaited::Resize),
                None => patience = POLL,
            }
            if let Ok(events) = self.events.try_recv() {
                return Ok(Awaited::Capture(events));
            }
        }
    }

    fn on_capture_event(&mut self, events: CaptureEvent) -> Option<AppRequest> {
        match events {
            CaptureEvent::Period(period) => {
                self.arrivals.drain(..self.arrivals.len().saturating_sub(MOST_PERIODS - 1));
                self.arrivals.push_back(*period);
            }
            CaptureEvent::Ended => self.has_ended = true,
            CaptureEvent::Close => return Some(AppRequest::Quit),
        }
        None
    }
}
