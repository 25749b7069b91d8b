//! A flame graph, with the callers above their callees.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::base::text::printable;
use crate::model::profile::ThreadState;
use crate::model::query::flame::{self, Flame, Label};
use crate::model::query::summary::Summary;
use crate::view::terminal::screen::{Content, Opened, ScreenKind, Selection};
use crate::view::terminal::style;
use crate::view::terminal::subject::{Id, Subject, matches};

/// A box of fewer columns has no name, and nothing below it until it is zoomed into.
const NARROWEST: usize = 4;

/// A box that is at least one column wide.
struct FlameBox {
    node: usize,
    columns: Range<u16>,
    /// Its index in the row above.
    parent: usize,
    is_waiting: bool,
}

pub struct FlameGraph<'a> {
    summary: &'a Summary<'a>,
    flame: Flame<'a>,
    /// By node: its subtree's weight, and the first node after its subtree.
    totals: Vec<u64>,
    ends: Vec<usize>,
    zoom: &'a [Id],
    /// By label.
    found: Vec<bool>,
    rows: Vec<Vec<FlameBox>>,
}

impl<'a> FlameGraph<'a> {
    pub fn new(summary: &'a Summary<'a>, zoom: &'a [Id], search: &str) -> Self {
        let flame = Flame::of(&[summary]);
        let (totals, ends) = flame.subtrees(flame.own_weights(0, summary));
        let is_found =
            |it: &Label| !search.is_empty() && it.is_function() && matches(&it.name, search);
        let found = flame.labels.iter().map(is_found).collect();
        Self { summary, flame, totals, ends, zoom, found, rows: Vec::new() }
    }

    fn label(&self, node: usize) -> &Label<'a> {
        &self.flame.labels[self.flame.nodes[node].label as usize]
    }

    fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        let within = move |child: usize| (child < self.ends[node]).then_some(child);
        std::iter::successors(within(node + 1), move |&child| within(self.ends[child]))
    }

    /// The box that is zoomed into, and those above it, fill the width.
    fn lay_out(&mut self, width: u16) {
        let mut rows =
            vec![vec![FlameBox { node: 0, columns: 0..width, parent: 0, is_waiting: false }]];
        let mut zoom = self.zoom.iter();
        while let Some(above) = rows.last().filter(|row| !row.is_empty()) {
            let wanted = zoom.next().and_then(|id| {
                self.children(above[0].node).find(|&child| Id::of(self.label(child)) == *id)
            });
            let row = if let Some(node) = wanted {
                vec![self.flame_box(node, 0..width, 0, &above[0])]
            } else {
                zoom = [].iter();
                let named =
                    above.iter().enumerate().filter(|(_, it)| it.columns.len() >= NARROWEST);
                named.flat_map(|(index, it)| self.below(index, it)).collect()
            };
            rows.push(row);
        }
        rows.pop();
        self.rows = rows;
    }

    fn below(&self, index: usize, parent: &FlameBox) -> Vec<FlameBox> {
        let scale = parent.columns.len() as f64 / self.totals[parent.node].max(1) as f64;
        #[expect(clippy::cast_sign_loss, reason = "no weight is negative")]
        let column = |weight: u64| parent.columns.start + (weight as f64 * scale).round() as u16;
        let mut before = 0u64;
        let placed = self.children(parent.node).filter_map(|node| {
            let start = column(before);
            before = before.saturating_add(self.totals[node]);
            // A sliver that rounding would blow up to a column is left out.
            let is_wide = self.totals[node] as f64 * scale >= 0.5 && column(before) > start;
            is_wide.then(|| self.flame_box(node, start..column(before), index, parent))
        });
        placed.collect()
    }

    fn flame_box(
        &self,
        node: usize,
        columns: Range<u16>,
        parent: usize,
        above: &FlameBox,
    ) -> FlameBox {
        let label = self.label(node);
        let waits =
            label.kind == flame::LabelKind::State && label.name != ThreadState::Running.name();
        FlameBox { node, columns, parent, is_waiting: above.is_waiting || waits }
    }

    /// The row and the index of the last drawn box on that path.
    fn selected(&self, path: &[Id]) -> (usize, usize) {
        let mut at = (0, 0);
        for (id, row) in path.iter().zip(self.rows.iter().skip(1)) {
            let is_next = |it: &FlameBox| it.parent == at.1 && Id::of(self.label(it.node)) == *id;
            let Some(index) = row.iter().position(is_next) else { break };
            at = (at.0 + 1, index);
        }
        at
    }

    fn path_to(&self, (row, mut index): (usize, usize)) -> Vec<Id> {
        let upwards = self.rows[1..=row].iter().rev().map(|row| {
            let placed = &row[index];
            index = placed.parent;
            Id::of(self.label(placed.node))
        });
        upwards.collect::<Vec<Id>>().into_iter().rev().collect()
    }

    fn look(&self, placed: &FlameBox) -> Style {
        let is_found = self.found[self.flame.nodes[placed.node].label as usize];
        let colour = match self.label(placed.node).kind {
            _ if is_found => Color::LightMagenta,
            flame::LabelKind::Root
            | flame::LabelKind::Command
            | flame::LabelKind::State
            | flame::LabelKind::Wait => Color::Gray,
            _ if placed.is_waiting => Color::LightCyan,
            flame::LabelKind::User if self.label(placed.node).language.is_some() => {
                Color::LightBlue
            }
            flame::LabelKind::User => Color::Yellow,
            flame::LabelKind::Kernel => Color::LightRed,
            flame::LabelKind::Inlined => Color::LightGreen,
        };
        let look = if style::has_colour() { style::PLAIN.black().bg(colour) } else { style::PLAIN };
        if is_found { look.underlined() } else { look }
    }

    /// The weight of the stacks that the search has found.
    fn matched(&self) -> Option<u64> {
        let (mut node, mut sum) = (0, 0u64);
        while let Some(at) = self.flame.nodes.get(node) {
            let is_found = self.found[at.label as usize];
            sum = sum.saturating_add(if is_found { self.totals[node] } else { 0 });
            node = if is_found { self.ends[node] } else { node + 1 };
        }
        self.found.contains(&true).then_some(sum)
    }

    fn detail(&self, node: usize) -> Line<'static> {
        let percent = |weight: u64| 100.0 * weight as f64 / self.summary.total.weight.max(1) as f64;
        let label = self.label(node);
        let matched = self.matched().map(|it| format!("({:.2}% matched)  ", percent(it)));
        let inlined = if label.kind == flame::LabelKind::Inlined { "inlined in " } else { "" };
        Line::from_iter([
            style::percent(percent(self.totals[node])),
            matched.unwrap_or_default().into(),
            Span::styled(format!("{}  ", printable(&label.name)), style::BOLD),
            Span::styled(format!("{inlined}{}", printable(label.module)), style::FAINT),
        ])
    }
}

impl Content for FlameGraph<'_> {
    fn draw(&mut self, selection: &mut Selection, area: Rect, buffer: &mut Buffer) {
        let [detail, area] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        self.lay_out(area.width);
        let (selected, height) = (self.selected(&selection.path), usize::from(area.height));
        self.detail(self.rows[selected.0][selected.1].node).render(detail, buffer);
        // What is below the selection matters more than what is above.
        let top = selected.0.saturating_sub(height / 3).min(self.rows.len().saturating_sub(height));
        for ((depth, row), line) in self.rows.iter().enumerate().skip(top).zip(area.rows()) {
            for (index, placed) in row.iter().enumerate() {
                let (x, width) = (line.x + placed.columns.start, placed.columns.len() as u16);
                let name = if usize::from(width) >= NARROWEST {
                    printable(&self.label(placed.node).name)
                } else {
                    "".into()
                };
                let look = if (depth, index) == selected {
                    style::SELECTED.bold()
                } else {
                    self.look(placed)
                };
                // Without colour, a line shows how far a box reaches.
                let rest = if style::has_colour() { " " } else { "─" }.repeat(width.into());
                let edge = if style::has_colour() { '▏' } else { '├' };
                buffer.set_stringn(x, line.y, format!("{edge}{name}{rest}"), width.into(), look);
            }
        }
    }

    fn press(&mut self, selection: &mut Selection, key: KeyCode) {
        let (row, index) = self.selected(&selection.path);
        let below = self.rows.get(row + 1).map_or(&[][..], Vec::as_slice).iter().enumerate().rev();
        let widest =
            below.filter(|(_, it)| it.parent == index).max_by_key(|(_, it)| self.totals[it.node]);
        selection.path = self.path_to(match (key, widest) {
            (KeyCode::Up, _) => (row.saturating_sub(1), self.rows[row][index].parent),
            (KeyCode::Down, Some((child, _))) => (row + 1, child),
            (KeyCode::Left, _) => (row, index.saturating_sub(1)),
            (KeyCode::Right, _) => (row, (index + 1).min(self.rows[row].len() - 1)),
            (KeyCode::Home, _) => (0, 0),
            _ => return,
        });
    }

    fn subject(&self, selection: &Selection) -> Option<Subject> {
        let (row, index) = self.selected(&selection.path);
        let (label, summary) = (self.label(self.rows[row][index].node), self.summary);
        let mut symbols =
            summary.profile.locations.iter().map(|at| summary.frame(at.symbol(), false));
        let frame = symbols.find(|frame| label.is_of(frame))?;
        Subject::find(summary, None, Some(frame), |at| summary.frame(at.symbol(), false) == frame)
    }

    fn open(&self, selection: &Selection) -> Option<Opened> {
        let (row, index) = self.selected(&selection.path);
        let path = self.path_to((row, index));
        if path == self.zoom {
            return self.subject(selection).map(Opened::Menu);
        }
        let name = self.label(self.rows[row][index].node).name.to_string();
        Some(Opened::Screen(ScreenKind::Flame(path), name))
    }
}
