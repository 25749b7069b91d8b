//! The rows of a report: samples added up by the keys that it is sorted by.

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::key::Key;
use super::summary::{Amount, Frame, Source, Summary};
use crate::base::units::{Cpu, Pid};
use crate::model::profile::{Location, StackId, State, ThreadId};

/// Who ran. What no key asks for is left at its default.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context<'a> {
    pub comm: &'a str,
    /// With the name of the process, which is that of its first thread.
    pub pid: Option<(Pid, &'a str)>,
    pub tid: Option<(Pid, &'a str)>,
    pub cpu: Option<Cpu>,
    pub cgroup: &'a str,
    pub cmdline: &'a str,
    pub state: Option<State>,
}

/// What ran, likewise.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place<'a> {
    pub symbol: Option<Frame<'a>>,
    pub dso: &'a str,
    pub source_file: &'a str,
    pub line: u32,
}

pub struct Row<'a> {
    pub context: Context<'a>,
    pub place: Place<'a>,
    /// The samples at the place itself, or in what was inlined there.
    pub own: Amount,
    /// The samples with the place anywhere in their stack, each counted once.
    pub total: Amount,
}

impl<'a> Summary<'a> {
    /// The rows that the view asks for, the heaviest first.
    pub fn rows(&self) -> Vec<Row<'a>> {
        let (places, place_of) = self.places();
        let mut contexts: IndexSet<Context, RandomState> = IndexSet::default();
        let mut known: HashMap<(ThreadId, Option<Cpu>), usize> = HashMap::default();
        let mut stacks: Vec<(usize, StackId, Amount)> = Vec::with_capacity(self.stacks.len());
        for (source, amount) in &self.stacks {
            let entry = known.entry((source.thread, source.cpu));
            let context = *entry.or_insert_with(|| contexts.insert_full(self.context(source)).0);
            stacks.push((context, source.stack, *amount));
        }
        stacks.sort_unstable_by_key(|&(context, stack, _)| (context, stack));
        let mut groups: Vec<_> = stacks.chunk_by(|a, b| a.0 == b.0).collect();
        groups.sort_unstable_by_key(|group| contexts[group[0].0]);

        // In the order of their contexts and places, which then decides between equal weights.
        let mut rows: Vec<Row> = Vec::with_capacity(places.len());
        // By place: its own amount, its total, and the last stack that has added to that.
        let mut sums = vec![(Amount::default(), Amount::default(), 0usize); places.len()];
        let mut touched: Vec<u32> = Vec::new();
        for group in groups {
            for (number, &(_, stack, amount)) in (1..).zip(group) {
                for (depth, at) in self.profile[stack].iter().enumerate() {
                    let Some(place) = place_of[at.0 as usize] else { continue };
                    let (own, total, last) = &mut sums[place as usize];
                    if *last == 0 {
                        touched.push(place);
                    }
                    if std::mem::replace(last, number) != number {
                        *total += amount;
                        *own += if depth == 0 { amount } else { Amount::default() };
                    }
                }
            }
            touched.sort_unstable();
            rows.extend(touched.drain(..).map(|place| {
                let (own, total, _) = std::mem::take(&mut sums[place as usize]);
                Row { context: contexts[group[0].0], place: places[place as usize], own, total }
            }));
        }
        let rank = |row: &Row| match self.view.children {
            Some(true) => [row.total, row.own],
            _ => [row.own, row.total],
        };
        rows.retain(|row| {
            (self.view.children != Some(false) || !row.own.is_empty())
                && rank(row)[0].percent_of(self.total) >= self.view.percent_limit
        });
        rows.sort_by_cached_key(|row| Reverse(rank(row).map(|amount| amount.weight)));
        rows
    }

    /// All that the view shows, in order, and the index of each location's.
    fn places(&self) -> (Vec<Place<'a>>, Vec<Option<u32>>) {
        let has_lines = self.view.keys.iter().any(|key| matches!(key, Key::Srcline | Key::Srcfile));
        let has_names = !self.view.filter.symbols.is_empty();
        let mut found: Vec<Place> = Vec::new();
        let mut known = HashMap::default();
        known.reserve(self.profile.functions.len());
        let indexes = self.profile.locations.iter().map(|at| {
            let place = || {
                let (index, is_shown) =
                    (found.len() as u32, self.view.filter.shows(self.profile, at));
                found.extend(is_shown.then(|| self.place(at)));
                is_shown.then_some(index)
            };
            // With names to look for, it depends on all that is inlined there.
            let inlined = if has_names { &at.lines[..] } else { &at.lines[..has_lines.into()] };
            *known.entry((at.module, at.symbol(), inlined)).or_insert_with(place)
        });
        let mut indexes: Vec<Option<u32>> = indexes.collect();
        // Most names differ in their first bytes, which are quicker to compare than to look up.
        let start = |place: &Place| {
            let (name, mut start) = (place.symbol.map_or("", |it| it.name).as_bytes(), [0; 16]);
            start.iter_mut().zip(name).for_each(|(to, from)| *to = *from);
            u128::from_be_bytes(start)
        };
        let mut order: Vec<(u128, &Place, u32)> =
            found.iter().zip(0..).map(|(place, index)| (start(place), place, index)).collect();
        order.sort_unstable();
        let (mut places, mut ranks) = (Vec::with_capacity(found.len()), vec![0; found.len()]);
        for (_, &place, index) in order {
            places.extend((places.last() != Some(&place)).then_some(place));
            ranks[index as usize] = places.len() as u32 - 1;
        }
        indexes.iter_mut().flatten().for_each(|index| *index = ranks[*index as usize]);
        (places, indexes)
    }

    pub fn retain_context(&mut self, keeps: impl Fn(Context) -> bool) {
        let mut stacks = std::mem::take(&mut self.stacks);
        stacks.retain(|(source, _)| keeps(self.context(source)));
        self.stacks = stacks;
    }

    pub fn context(&self, source: &Source) -> Context<'a> {
        let thread = &self.profile[source.thread];
        let mut context = Context::default();
        for key in &self.view.keys {
            match key {
                Key::Comm => context.comm = &thread.comm,
                Key::Pid => context.pid = Some((thread.pid, self.process_name(thread.pid))),
                Key::Tid => context.tid = Some((thread.tid, &thread.comm)),
                Key::State => context.state = thread.state,
                Key::Cpu => context.cpu = source.cpu,
                Key::Cgroup => context.cgroup = thread.cgroup.as_deref().unwrap_or_default(),
                Key::Cmdline => context.cmdline = thread.cmdline.as_deref().unwrap_or_default(),
                _ => {}
            }
        }
        context
    }

    /// Its symbol, or the inlined function that the filter names.
    fn shown_frame(&self, location: &Location) -> Frame<'a> {
        let (filter, symbol) = (&self.view.filter, location.lines.len() - 1);
        let named = (!filter.symbols.is_empty()).then(|| filter.shown_line(self.profile, location));
        let line = named.flatten().unwrap_or(symbol);
        self.frame(location.lines[line].function, line < symbol)
    }

    pub fn place(&self, location: &Location) -> Place<'a> {
        let innermost = location.lines[0];
        let mut place = Place::default();
        for key in &self.view.keys {
            match key {
                Key::Dso => place.dso = self.profile[location.module].name(),
                Key::Symbol => place.symbol = Some(self.shown_frame(location)),
                Key::Srcfile | Key::Srcline => {
                    place.source_file = &self.profile[innermost.function].source_file;
                    place.line = if *key == Key::Srcline { innermost.number } else { place.line };
                }
                _ => {}
            }
        }
        // Code without lines is told apart by its symbol, as perf tells it by its address.
        if self.view.keys.contains(&Key::Srcline) && place.line == 0 {
            place.symbol = Some(self.frame(location.symbol(), false));
        }
        place
    }
}
