//! One function between its callers and its callees.

use ratatui::text::{Line, Span};

use super::list::List;
use crate::base::text::printable;
use crate::model::query::summary::{Amount, ShownFrame, Summary};
use crate::view::terminal::screen::{Opened, ScreenKind};
use crate::view::terminal::style;
use crate::view::terminal::subject::{Id, Subject, matches};

enum RelativeLine<'a> {
    Title(&'static str),
    /// With whether it is a caller.
    Relative(ShownFrame<'a>, Amount, bool),
    Itself {
        own: Amount,
        total: Amount,
    },
}

pub struct Family<'a> {
    summary: &'a Summary<'a>,
    subject: &'a Subject,
    entries: Vec<RelativeLine<'a>>,
    itself: usize,
}

impl<'a> Family<'a> {
    pub fn new(summary: &'a Summary<'a>, subject: &'a Subject, search: &str) -> Self {
        let found = summary.relatives(|frame| subject.is(frame));
        let listed = |relatives: Vec<(ShownFrame<'a>, Amount)>, are_callers: bool| {
            let found = relatives.into_iter().filter(|(frame, _)| matches(frame.name, search));
            found.map(move |(frame, amount)| RelativeLine::Relative(frame, amount, are_callers))
        };
        // The heaviest callers and callees are next to the function, and so visible with it.
        let mut entries: Vec<RelativeLine> = listed(found.callers, true).rev().collect();
        entries.push(RelativeLine::Title(if entries.is_empty() {
            "no callers"
        } else {
            "▲ callers"
        }));
        let itself = entries.len();
        entries.push(RelativeLine::Itself { own: found.own, total: found.total });
        entries.push(RelativeLine::Title(if found.callees.is_empty() {
            "no callees"
        } else {
            "▼ callees"
        }));
        entries.extend(listed(found.callees, false));
        Self { summary, subject, entries, itself }
    }
}

impl List for Family<'_> {
    fn len(&self) -> usize {
        self.entries.len()
    }

    fn id(&self, index: usize) -> Id {
        match self.entries[index] {
            RelativeLine::Relative(frame, _, is_caller) => Id::of((frame, is_caller)),
            _ => Id::of(index.wrapping_sub(self.itself)),
        }
    }

    fn heading(&mut self, _: usize) -> Vec<Line<'static>> {
        vec![Line::styled("  Share  Symbol", style::BOLD)]
    }

    fn line(&self, index: usize) -> Line<'static> {
        let percent = |amount: Amount| amount.percent_of(self.summary.total);
        match self.entries[index] {
            RelativeLine::Title(title) => Line::styled(format!("{:9}{title}", ""), style::FAINT),
            RelativeLine::Relative(frame, amount, _) => Line::from_iter([
                style::percent(percent(amount)),
                Span::styled(
                    format!("  {}  ", printable(frame.name)),
                    style::code(frame.is_kernel),
                ),
                Span::styled(printable(frame.module).into_owned(), style::FAINT),
            ]),
            RelativeLine::Itself { own, total } => {
                let name = self.subject.function.as_ref().map_or("", |(_, name)| name);
                let text = format!("({:.2}% by itself) {}", percent(own), printable(name));
                Line::from_iter([style::percent(percent(total)), Span::styled(text, style::BOLD)])
            }
        }
    }

    fn subject(&self, index: usize) -> Option<Subject> {
        let RelativeLine::Relative(frame, ..) = self.entries[index] else {
            return Some(self.subject.clone());
        };
        Subject::find(self.summary, self.subject.context, Some(frame), |location| {
            self.summary.frame(location.symbol(), false) == frame
        })
    }

    fn open(&self, index: usize) -> Option<Opened> {
        let subject = self.subject(index)?;
        Some(match self.entries[index] {
            RelativeLine::Relative(frame, ..) => {
                Opened::Screen(ScreenKind::Relatives(subject), frame.name.into())
            }
            _ => Opened::Menu(subject),
        })
    }

    fn first(&self) -> usize {
        self.itself
    }
}
