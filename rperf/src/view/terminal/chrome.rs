//! The header, the footer and the pop-up boxes around a screen's content.

use console::measure_text_width;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Clear, Padding, Paragraph, Wrap};

use super::app::App;
use super::menu::{Menu, Overlay};
use super::screen::ScreenKind;
use super::{keys, style};
use crate::base::text::printable;
use crate::view::header::Fact;

/// From this width the header has two columns, and below this height only its first line.
const WIDE: u16 = 140;
const LOW: u16 = 16;

pub struct Heading {
    pub facts: Vec<Fact>,
    /// The share of the total that a filter leaves.
    pub percent_shown: Option<f64>,
}

/// Gives the area that is left for the content.
pub fn draw_around(app: &App, heading: &Heading, frame: &mut Frame) -> Rect {
    let Rect { width, height, .. } = frame.area();
    let columns = if width >= WIDE { 2 } else { 1 };
    // The other screens have a header of their own, or need all the room.
    let is_brief = height < LOW || !matches!(app.screen().kind, ScreenKind::Table);
    let is_shown = |fact: &&Fact| fact.label != "Shown" && (columns > 1 || fact.label != "Busy");
    let shown: Vec<&Fact> =
        heading.facts.iter().filter(is_shown).take(if is_brief { 1 } else { usize::MAX }).collect();
    let rows = shown.len().div_ceil(columns);
    let heights = [rows as u16, 1].map(Constraint::Length);
    let [header, trail, content, footer] =
        Layout::vertical([heights[0], heights[1], Constraint::Fill(1), heights[1]])
            .areas(frame.area());
    let halves = Layout::horizontal(vec![Constraint::Fill(1); columns.min(shown.len())]).spacing(2);
    for (facts, area) in shown.chunks(rows.max(1)).zip(halves.split(header).iter()) {
        frame.render_widget(facts.iter().map(|fact| style::line_of(fact)).collect::<Text>(), *area);
    }
    draw_trail(app, heading.percent_shown, trail, frame);
    draw_footer(app, footer, frame);
    content
}

/// Draws the breadcrumbs of the screens that Esc goes back through, and the status.
fn draw_trail(app: &App, percent_shown: Option<f64>, area: Rect, frame: &mut Frame) {
    let search = &app.screen().selection.search;
    let notes = [
        percent_shown.map(|percent| format!("{percent:.2}%")),
        (!search.is_empty()).then(|| format!("/{}", printable(search))),
        app.state().map(str::to_owned),
    ];
    let notes: String =
        notes.into_iter().flatten().fold(String::new(), |all, note| all + " " + &note + " ─");
    let titles: Vec<&str> = app.screens.iter().map(|screen| screen.title.as_str()).collect();
    let room = usize::from(area.width).saturating_sub(measure_text_width(&notes) + 4);
    let from = |first: usize| {
        let trail = printable(&titles[first..].join(" › ")).into_owned();
        if first == 0 { trail } else { format!("… › {trail}") }
    };
    let fitting = (0..titles.len()).map(from).find(|trail| measure_text_width(trail) <= room);
    let trail = fitting.unwrap_or_else(|| from(titles.len() - 1));
    let trail = console::truncate_str(&trail, room, "…");
    let rule = "─".repeat(room.saturating_sub(measure_text_width(&trail)) + 1);
    let line = Line::from_iter([
        Span::styled("─ ", style::FAINT),
        Span::styled(format!("{trail} "), style::BOLD),
        Span::styled(rule, style::FAINT),
        Span::styled(notes, style::BOLD),
    ]);
    frame.render_widget(line, area);
}

fn draw_footer(app: &App, area: Rect, frame: &mut Frame) {
    let typed = match &app.overlay {
        Some(Overlay::Search) => Some(("Search: ", &app.screen().selection.search)),
        Some(Overlay::Save(name)) => {
            Some(("Save as (.data, .html, .svg; Enter for a dated name): ", name))
        }
        _ => None,
    };
    if let Some((question, text)) = typed {
        let line = Line::from_iter([Span::styled(question, style::BOLD), printable(text).into()]);
        let over = (line.width() as u16).saturating_sub(area.width.saturating_sub(1));
        frame.set_cursor_position((area.x + line.width() as u16 - over, area.y));
        frame.render_widget(Paragraph::new(line).scroll((0, over)), area);
    } else if let Some(message) = &app.message {
        frame.render_widget(Line::styled(printable(message), style::BOLD), area);
    } else {
        let hints = keys::hints(&app.screen().kind, app.is_live).flat_map(|(key, action)| {
            [Span::styled(key, style::BOLD), Span::styled(format!(" {action}  "), style::FAINT)]
        });
        frame.render_widget(hints.collect::<Line>(), area);
    }
}

pub fn draw_over(app: &App, frame: &mut Frame) {
    match &app.overlay {
        Some(Overlay::Menu(menu)) => draw_box(&menu.title, menu_lines(menu), false, frame),
        Some(Overlay::Help) => {
            let lines = keys::ALL.iter().map(|(key, action)| {
                Line::from_iter([Span::styled(format!("{key:14}"), style::BOLD), (*action).into()])
            });
            draw_box("Keys", lines.collect(), false, frame);
        }
        Some(Overlay::Notice(lines)) => {
            let lines = lines.iter().map(|line| printable(line).into_owned().into());
            draw_box("Esc goes back", lines.collect(), true, frame);
        }
        _ => {}
    }
}

fn menu_lines(menu: &Menu) -> Vec<Line<'static>> {
    let lines = menu.entries.iter().enumerate().map(|(index, (key, text, _))| {
        let look = if index == menu.selected { style::SELECTED } else { style::PLAIN };
        let key = Span::styled(format!("{key}  "), style::BOLD);
        Line::from_iter([key, printable(text).into_owned().into()]).style(look)
    });
    lines.collect()
}

fn draw_box(title: &str, lines: Vec<Line>, wraps: bool, frame: &mut Frame) {
    const EDGES: usize = 4;
    let room = usize::from(frame.area().width).saturating_sub(EDGES).clamp(1, 100);
    let title = format!(" {} ", console::truncate_str(&printable(title), room.min(60), "…"));
    let widths = lines.iter().map(Line::width).chain([measure_text_width(&title)]);
    let width = widths.max().unwrap_or(0).min(room);
    // Breaking between words takes a little more.
    let rows =
        |line: &Line| if wraps && line.width() > width { line.width() / width + 2 } else { 1 };
    let height = lines.iter().map(rows).sum::<usize>().min(u8::MAX.into()) + 2;
    let area = (frame.area())
        .centered(Constraint::Length((width + EDGES) as u16), Constraint::Length(height as u16));
    let text =
        Paragraph::new(lines).block(Block::bordered().title(title).padding(Padding::horizontal(1)));
    frame.render_widget(Clear, area);
    frame.render_widget(if wraps { text.wrap(Wrap { trim: true }) } else { text }, area);
}
