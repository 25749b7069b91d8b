//! What each key does.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::{App, AppRequest};
use super::menu::{Action, Menu, Overlay};
use super::screen::{Content, Cursor, Opened, ScreenKind};
use crate::model::profile::Profile;

pub const ALL: [(&str, &str); 18] = [
    ("arrows, j k", "move; also PgUp, PgDn, Home and End"),
    ("Enter", "open the row's menu; in a flame graph, zoom"),
    ("Esc", "end the search, or go back"),
    ("a", "annotate; then Tab goes from one hot instruction to the next"),
    ("c", "callers and callees"),
    ("f", "flame graph"),
    ("m", "map details"),
    ("d", "zoom into the shared object"),
    ("/", "search; in an annotation, n finds the next"),
    ("s", "choose the sort keys"),
    ("t", "rank by self or by total"),
    ("%", "100% is all samples, or those that are zoomed into"),
    ("e", "the next event"),
    ("p, Space", "pause or resume"),
    ("r, z", "reset: forget the samples so far"),
    ("w", "save these samples as a recording, a page or a picture"),
    ("?, h", "these keys"),
    ("q, Ctrl-C", "quit"),
];

/// The few key hints that fit on the last line.
pub fn hints(
    kind: &ScreenKind,
    is_live: bool,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    let own: &[(&str, &str)] = match kind {
        ScreenKind::Table => &[("Enter", "menu"), ("/", "search"), ("f", "flame"), ("s", "sort")],
        ScreenKind::Relatives(_) => &[("Enter", "follow"), ("a", "annotate"), ("Esc", "back")],
        ScreenKind::Annotation(..) | ScreenKind::Lines(..) => {
            &[("Tab", "next hottest"), ("/", "search"), ("Esc", "back")]
        }
        ScreenKind::Map(..) => &[("Enter", "menu"), ("/", "search"), ("Esc", "back")],
        ScreenKind::Flame(_) => {
            &[("←↑↓→", "move"), ("Enter", "zoom"), ("/", "search"), ("Esc", "back")]
        }
    };
    let last = [("?", "keys"), ("q", "quit")];
    own.iter().copied().chain(is_live.then_some(("p", "pause"))).chain(last)
}

impl App<'_> {
    /// Handles a key. Gives a request if that needs new content.
    pub fn press(
        &mut self,
        KeyEvent { code, modifiers, .. }: KeyEvent,
        shown: Option<(&Profile, &mut (dyn Content + '_))>,
    ) -> Option<AppRequest> {
        self.message = None;
        if modifiers.contains(KeyModifiers::CONTROL) {
            return match code {
                KeyCode::Char('c' | '\\' | '4') => Some(AppRequest::Quit),
                KeyCode::Char('z') => Some(AppRequest::Suspend),
                KeyCode::Char('l') => Some(AppRequest::Redraw),
                KeyCode::Char('u') => self.edit(String::clear),
                KeyCode::Char('h') => self.edit(erase),
                _ => None,
            };
        }
        // A terminal sends Esc and then a letter just as it sends Alt with it.
        if modifiers.contains(KeyModifiers::ALT) && matches!(code, KeyCode::Char(_)) {
            self.typed_ahead = Some(code.into());
            return self.press(KeyCode::Esc.into(), shown);
        }
        match (&self.overlay, shown) {
            (Some(Overlay::Search | Overlay::Save(_)), _) => self.type_in(code),
            _ if code == KeyCode::Char('q') && self.overlay.is_none() => Some(AppRequest::Quit),
            (Some(_), _) => self.answer(code),
            (None, Some((profile, content))) => self.command(code, profile, content),
            (None, None) => self.general_command(code),
        }
    }

    fn edit(&mut self, change: impl FnOnce(&mut String)) -> Option<AppRequest> {
        match &mut self.overlay {
            Some(Overlay::Save(name)) => change(name),
            Some(Overlay::Search) => {
                let selection = &mut self.screen_mut().selection;
                change(&mut selection.search);
                selection.cursor = Cursor::default();
                return Some(AppRequest::Refresh);
            }
            _ => {}
        }
        None
    }

    fn type_in(&mut self, code: KeyCode) -> Option<AppRequest> {
        match code {
            KeyCode::Char(letter) => self.edit(|text| text.push(letter)),
            KeyCode::Backspace => self.edit(erase),
            KeyCode::Esc => {
                let request = self.edit(String::clear);
                self.overlay = None;
                request
            }
            KeyCode::Enter | KeyCode::Up | KeyCode::Down => match self.overlay.take() {
                Some(Overlay::Save(name)) if code == KeyCode::Enter => Some(AppRequest::Save(name)),
                _ => None,
            },
            _ => None,
        }
    }

    fn answer(&mut self, code: KeyCode) -> Option<AppRequest> {
        let is_refusal = matches!(code, KeyCode::Esc | KeyCode::Left | KeyCode::Char('q'));
        if let Some(Overlay::Menu(menu)) = self.overlay.as_mut().filter(|_| !is_refusal) {
            let action = menu.press(as_arrow(code))?;
            self.overlay = None;
            return Some(AppRequest::Act(action));
        }
        self.overlay = None;
        None
    }

    fn command(
        &mut self,
        code: KeyCode,
        profile: &Profile,
        content: &mut (dyn Content + '_),
    ) -> Option<AppRequest> {
        let is_flame = matches!(self.screen().kind, ScreenKind::Flame(_));
        let code = match as_arrow(code) {
            KeyCode::Right if !is_flame => KeyCode::Enter,
            KeyCode::Left if !is_flame => KeyCode::Esc,
            code => code,
        };
        content.press(&mut self.screen_mut().selection, code);
        let screen = self.screen();
        match code {
            KeyCode::Enter => match content.open(&screen.selection)? {
                Opened::Screen(kind, title) => return Some(AppRequest::Open(kind, title)),
                Opened::Menu(subject) => {
                    self.overlay = Some(Overlay::Menu(Menu::of_subject(&subject, &screen.view)));
                }
            },
            KeyCode::Char('a' | 'c' | 'd' | 'm') => {
                let subject = content.subject(&screen.selection);
                let action = subject.and_then(|it| Menu::of_subject(&it, &screen.view).press(code));
                self.message = action.is_none().then(|| "select a function for that".to_owned());
                return action.map(AppRequest::Act);
            }
            KeyCode::Char('f') if !is_flame => return Some(AppRequest::Act(Action::Flame)),
            KeyCode::Char('s') => {
                let has_lines = profile.locations.iter().any(|at| at.lines[0].number != 0);
                let menu = Menu::of_sorts(&self.first_keys, &screen.view.keys, has_lines);
                self.overlay = Some(Overlay::Menu(menu));
            }
            KeyCode::Char('w') => self.overlay = Some(Overlay::Save(String::new())),
            KeyCode::Char('e') if profile.events.len() > 1 => {
                self.event.0 = (self.event.0 + 1) % profile.events.len() as u16;
                return Some(AppRequest::Refresh);
            }
            KeyCode::Char('e') => self.message = Some("there is only one event".to_owned()),
            _ => return self.general_command(code),
        }
        None
    }

    /// Handles the keys that need no profile.
    fn general_command(&mut self, code: KeyCode) -> Option<AppRequest> {
        match code {
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.overlay = Some(Overlay::Help),
            KeyCode::Char('p' | ' ' | 'r' | 'z') if !self.is_live || self.has_ended => {
                self.message = Some("no more samples are coming".to_owned());
            }
            KeyCode::Char('p' | ' ') => self.is_paused = !self.is_paused,
            KeyCode::Char('r' | 'z') => return Some(AppRequest::Reset),
            KeyCode::Char('/') => {
                self.overlay = Some(Overlay::Search);
                return self.edit(String::clear);
            }
            KeyCode::Char('t') => {
                let children = &mut self.screen_mut().view.children;
                *children = (*children != Some(true)).then_some(true);
                return Some(AppRequest::Refresh);
            }
            KeyCode::Char('%') => {
                self.screen_mut().view.is_relative ^= true;
                return Some(AppRequest::Refresh);
            }
            KeyCode::Esc | KeyCode::Backspace => return self.go_back(),
            _ => {}
        }
        None
    }

    fn go_back(&mut self) -> Option<AppRequest> {
        if !self.screen().selection.search.is_empty() {
            self.screen_mut().selection.search.clear();
        } else if self.screens.len() > 1 {
            self.screens.pop();
        } else {
            self.message = Some("this is the first screen; q quits".to_owned());
            return None;
        }
        Some(AppRequest::Refresh)
    }
}

fn as_arrow(code: KeyCode) -> KeyCode {
    match code {
        KeyCode::Char('j') => KeyCode::Down,
        KeyCode::Char('k') => KeyCode::Up,
        code => code,
    }
}

fn erase(text: &mut String) {
    text.pop();
}
