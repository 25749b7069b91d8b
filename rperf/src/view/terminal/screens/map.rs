//! A program or a library: where it is mapped, which build it is, and its symbols.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ratatui::text::{Line, Span};

use super::list::List;
use crate::base::text::{count, printable};
use crate::model::demangle;
use crate::model::profile::map::ModuleMap;
use crate::model::profile::{FunctionId, Module};
use crate::model::query::summary::{Amount, ShownFrame, Summary};
use crate::view::terminal::style;
use crate::view::terminal::subject::{Id, Subject, matches};

/// The most mappings or segments of a module that are shown.
const MOST_RANGES: usize = 2;

struct ListedSymbol<'a> {
    offset: u64,
    size: Option<u64>,
    mangled: &'a str,
    /// If it has samples of its own.
    sampled: Option<(ShownFrame<'a>, Amount)>,
}

pub struct SymbolList<'a> {
    summary: &'a Summary<'a>,
    subject: &'a Subject,
    map: &'a ModuleMap,
    /// The heaviest first, and then in order.
    listed: Vec<ListedSymbol<'a>>,
}

impl<'a> SymbolList<'a> {
    pub fn new(
        summary: &'a Summary<'a>,
        subject: &'a Subject,
        map: &'a ModuleMap,
        search: &str,
    ) -> Self {
        let profile = summary.profile;
        let mut sampled: BTreeMap<(u64, &str), (ShownFrame, Amount)> = BTreeMap::new();
        for (at, amount) in summary.leaves() {
            let (location, id): (_, FunctionId) = (&profile[at], profile[at].symbol());
            if Some(&profile[location.module]) == subject.module.as_ref() {
                let (function, frame) = (&profile[id], summary.frame(id, false));
                let offset =
                    if function.mangled.is_empty() { location.offset } else { function.start };
                let key = (offset, function.mangled.as_str());
                sampled.entry(key).or_insert((frame, Amount::default())).1 += amount;
            }
        }
        let all = map.symbols.iter().map(|(offsets, mangled)| ListedSymbol {
            offset: offsets.start,
            size: Some(offsets.end - offsets.start),
            mangled,
            sampled: sampled.remove(&(offsets.start, mangled.as_str())),
        });
        let mut symbols: Vec<ListedSymbol> = all.collect();
        symbols.extend(sampled.into_iter().map(|((offset, mangled), sampled)| ListedSymbol {
            offset,
            size: None,
            mangled,
            sampled: Some(sampled),
        }));
        // There may be too many to demangle, and a mangled name has each part of the plain one.
        symbols.retain(|it| {
            let name =
                it.sampled.filter(|_| it.mangled.is_empty()).map_or(it.mangled, |it| it.0.name);
            search.split("::").all(|part| matches(name, part))
        });
        symbols.sort_by_key(|it| (Reverse(it.sampled.map(|(_, it)| it.weight)), it.offset));
        Self { summary, subject, map, listed: symbols }
    }

    fn facts(&self, module: &Module) -> Vec<(&'static str, String)> {
        let ModuleMap { mappings, segments, symbols } = self.map;
        let build = if module.build_id.is_empty() { "none" } else { &module.build_id };
        let mut facts = vec![("Path", module.path.clone()), ("Build ID", build.to_owned())];
        let pid = self.subject.thread.pid;
        facts.extend(mappings.iter().take(MOST_RANGES).map(|(at, offset)| {
            (
                "Mapping",
                format!("{:x}-{:x} from offset {offset:#x}, in process {pid}", at.start, at.end),
            )
        }));
        facts.extend(segments.iter().take(MOST_RANGES).map(|(at, address)| {
            ("Code", format!("offsets {:#x}-{:#x}, linked at {address:#x}", at.start, at.end))
        }));
        facts.push(match symbols.len() {
            0 => (
                "Symbols",
                "only those with samples; this build's symbol table is not available".into(),
            ),
            number => ("Symbols", count(number as u64)),
        });
        facts
    }
}

impl List for SymbolList<'_> {
    fn len(&self) -> usize {
        self.listed.len()
    }

    fn id(&self, index: usize) -> Id {
        Id::of((self.listed[index].offset, self.listed[index].mangled))
    }

    fn heading(&mut self, _: usize) -> Vec<Line<'static>> {
        let facts = self.subject.module.iter().flat_map(|module| self.facts(module));
        let lines = facts.map(|(label, text)| {
            let label = Span::styled(format!("{label:9}"), style::FAINT);
            Line::from_iter([label, printable(&text).into_owned().into()])
        });
        lines.chain([Line::styled("   Self      Offset     Size  Symbol", style::BOLD)]).collect()
    }

    fn line(&self, index: usize) -> Line<'static> {
        let ListedSymbol { offset, size, mangled, sampled } = self.listed[index];
        let (figure, name) = match sampled {
            Some((frame, it)) => {
                (style::percent(it.percent_of(self.summary.total)), frame.name.into())
            }
            None => (" ".repeat(9).into(), demangle::short(mangled)),
        };
        let size = size.map(|size| size.to_string()).unwrap_or_default();
        Line::from_iter([figure, format!("{offset:>#10x} {size:>8}  {}", printable(&name)).into()])
    }

    fn subject(&self, index: usize) -> Option<Subject> {
        let function = self.listed[index].sampled.map(|(it, _)| (Id::of(it), it.name.to_owned()));
        Some(Subject { function, ..self.subject.clone() })
    }
}
