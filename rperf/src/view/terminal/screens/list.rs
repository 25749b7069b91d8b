//! A screen of lines, one of which is selected.

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use crate::view::terminal::screen::{Content, Cursor, Opened, Selection};
use crate::view::terminal::style;
use crate::view::terminal::subject::{Id, Subject};

/// A list of lines. Only the visible ones are formatted.
pub trait List {
    fn len(&self) -> usize;

    fn id(&self, index: usize) -> Id;

    /// The fixed lines above the list. It is called before `line`.
    fn heading(&mut self, width: usize) -> Vec<Line<'static>>;

    fn line(&self, index: usize) -> Line<'static>;

    fn subject(&self, index: usize) -> Option<Subject>;

    fn open(&self, index: usize) -> Option<Opened> {
        self.subject(index).map(Opened::Menu)
    }

    /// The line that is selected until the user chooses one.
    fn first(&self) -> usize {
        0
    }

    /// The line that one of this list's own keys jumps to.
    fn jump(&self, _key: KeyCode, _from: usize) -> Option<usize> {
        None
    }
}

pub struct Scrolled<L>(L);

impl<'a, L: List + 'a> Scrolled<L> {
    pub fn boxed(list: L) -> Box<dyn Content + 'a> {
        Box::new(Self(list))
    }

    fn selected(&self, cursor: &Cursor) -> Option<usize> {
        let last = self.0.len().checked_sub(1)?;
        let Some(id) = cursor.id else { return Some(self.0.first()) };
        let near = cursor.index.min(last);
        Some([near].into_iter().chain(0..=last).find(|&it| self.0.id(it) == id).unwrap_or(near))
    }
}

impl<L: List> Content for Scrolled<L> {
    fn draw(&mut self, selection: &mut Selection, area: Rect, buffer: &mut Buffer) {
        let mut rows = area.rows();
        for (line, row) in self.0.heading(area.width.into()).into_iter().zip(&mut rows) {
            line.render(row, buffer);
        }
        let (cursor, rows) = (&mut selection.cursor, rows.collect::<Vec<Rect>>());
        let Some(selected) = self.selected(cursor) else {
            let text = if selection.search.is_empty() { "no samples" } else { "nothing matches" };
            rows.first()
                .into_iter()
                .for_each(|row| Line::styled(text, style::FAINT).render(*row, buffer));
            return;
        };
        (cursor.index, cursor.height) = (selected, rows.len().max(1));
        let is_near =
            (cursor.top.saturating_sub(1)..=cursor.top + cursor.height).contains(&selected);
        let top = if is_near { cursor.top } else { selected.saturating_sub(cursor.height / 2) };
        cursor.top = top
            .clamp((selected + 1).saturating_sub(cursor.height), selected)
            .min(self.0.len().saturating_sub(cursor.height));
        for (index, row) in (cursor.top..self.0.len()).zip(rows) {
            let line = self.0.line(index);
            let text = line.to_string();
            let is_cut = console::measure_text_width(text.trim_end()) > row.width.into();
            if index == selected {
                Line::styled(text, style::SELECTED).render(row, buffer);
            } else {
                line.render(row, buffer);
            }
            if let Some(last) = row.columns().next_back().filter(|_| is_cut) {
                buffer[last.as_position()].set_char('…');
            }
        }
    }

    fn press(&mut self, selection: &mut Selection, key: KeyCode) {
        let cursor = &mut selection.cursor;
        let Some(from) = self.selected(cursor) else { return };
        let to = match key {
            KeyCode::Up => from.saturating_sub(1),
            KeyCode::Down => from + 1,
            KeyCode::PageUp => from.saturating_sub(cursor.height),
            KeyCode::PageDown => from + cursor.height,
            KeyCode::Home => 0,
            KeyCode::End => usize::MAX,
            KeyCode::Enter => from,
            key => match self.0.jump(key, from) {
                Some(to) => to,
                None => return,
            },
        };
        cursor.index = to.min(self.0.len() - 1);
        if matches!(key, KeyCode::PageUp | KeyCode::PageDown) {
            cursor.top = (cursor.top + cursor.index).saturating_sub(from);
        }
        // From the top, the selection stays at the top.
        let is_free = key == KeyCode::Home && self.0.first() == 0;
        cursor.id = (!is_free).then(|| self.0.id(cursor.index));
    }

    fn subject(&self, selection: &Selection) -> Option<Subject> {
        self.0.subject(self.selected(&selection.cursor)?)
    }

    fn open(&self, selection: &Selection) -> Option<Opened> {
        self.0.open(self.selected(&selection.cursor)?)
    }
}
