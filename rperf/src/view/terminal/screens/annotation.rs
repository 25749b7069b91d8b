//! A function's instructions or lines, each with its share.

use std::cmp::Reverse;

use ratatui::crossterm::event::KeyCode;
use ratatui::text::{Line, Span};

use super::list::List;
use crate::model::annotation::{Annotation, Listing, ScriptAnnotation, SourceFiles};
use crate::model::profile::Location;
use crate::model::query::summary::{Amount, Summary};
use crate::view::annotation::{self, ListingLine, ListingOptions, script};
use crate::view::header::Fact;
use crate::view::terminal::style;
use crate::view::terminal::subject::{Id, Subject, matches};

pub struct AnnotationList<'a> {
    subject: &'a Subject,
    heading: Vec<Line<'static>>,
    entries: Vec<ListingLine>,
    /// What 100% is.
    whole: Amount,
    /// The entries that have samples, the heaviest first.
    hottest: Vec<usize>,
    found: Vec<usize>,
}

impl<'a> AnnotationList<'a> {
    pub fn new(summary: &Summary, subject: &'a Subject, listing: &Listing, search: &str) -> Self {
        let (profile, name) = (summary.profile, subject.function.as_ref().map_or("", |it| &it.1));
        let leaves = summary.leaves().into_iter().map(|(at, amount)| (&profile[at], amount));
        let annotation = Annotation::new(profile, name, leaves, listing);
        let facts = annotation::facts(summary, &annotation);
        let parts = ListingOptions { source: true, ..ListingOptions::default() };
        let (titles, entries) = annotation::entries(&annotation, &parts);
        Self::of_lines(
            subject,
            &facts,
            &format!("   Self  {titles}"),
            entries,
            annotation.amount,
            search,
        )
    }

    pub fn of_script(
        summary: &Summary,
        subject: &'a Subject,
        sources: &SourceFiles,
        search: &str,
    ) -> Self {
        let profile = summary.profile;
        let mut symbols = profile.locations.iter().map(Location::symbol);
        let Some(function) = symbols.find(|&it| subject.is(&summary.frame(it, false))) else {
            return Self::of_lines(subject, &[], "", Vec::new(), Amount::default(), search);
        };
        let annotation = ScriptAnnotation {
            sources: sources.clone(),
            ..ScriptAnnotation::new(summary, &profile[function])
        };
        let (facts, entries) = (script::facts(summary, &annotation), script::entries(&annotation));
        Self::of_lines(
            subject,
            &facts,
            &format!("  Total   {}", script::TITLES),
            entries,
            annotation.amount,
            search,
        )
    }

    fn of_lines(
        subject: &'a Subject,
        facts: &[Fact],
        titles: &str,
        entries: Vec<ListingLine>,
        whole: Amount,
        search: &str,
    ) -> Self {
        let titles = Line::styled(titles.to_owned(), style::BOLD);
        let heading = facts.iter().map(style::line_of).chain([titles]).collect();
        let all = || 0..entries.len();
        let mut hottest: Vec<usize> = all().filter(|&it| !entries[it].amount.is_empty()).collect();
        hottest.sort_by_key(|&it| Reverse(entries[it].amount.weight));
        let found = all().filter(|&it| !search.is_empty() && matches(&entries[it].text, search));
        Self { subject, heading, whole, found: found.collect(), entries, hottest }
    }
}

impl List for AnnotationList<'_> {
    fn len(&self) -> usize {
        self.entries.len()
    }

    fn id(&self, index: usize) -> Id {
        Id::of(index)
    }

    fn heading(&mut self, _: usize) -> Vec<Line<'static>> {
        self.heading.clone()
    }

    fn line(&self, index: usize) -> Line<'static> {
        let ListingLine { amount, is_source, text } = &self.entries[index];
        let look = match (self.found.binary_search(&index), is_source) {
            (Ok(_), _) => style::BOLD.underlined(),
            (_, true) => style::FAINT,
            _ => style::PLAIN,
        };
        let percent = (!amount.is_empty()).then(|| amount.percent_of(self.whole));
        let figure = percent.map_or_else(|| " ".repeat(9).into(), style::percent);
        Line::from_iter([figure, Span::styled(text.clone(), look)])
    }

    fn subject(&self, _: usize) -> Option<Subject> {
        Some(self.subject.clone())
    }

    fn first(&self) -> usize {
        self.found.first().or(self.hottest.first()).copied().unwrap_or(0)
    }

    fn jump(&self, key: KeyCode, from: usize) -> Option<usize> {
        let rank = self.hottest.iter().position(|&it| it == from);
        match key {
            KeyCode::Tab => rank.and_then(|it| self.hottest.get(it + 1)).or(self.hottest.first()),
            KeyCode::BackTab => self.hottest.get(rank.unwrap_or(0).saturating_sub(1)),
            KeyCode::Char('n') => self.found.iter().find(|&&it| it > from).or(self.found.first()),
            _ => None,
        }
        .copied()
    }
}
