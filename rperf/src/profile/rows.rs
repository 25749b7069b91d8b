//! The rows of a report: samples added up by the keys that it is sorted by.

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::query::{Amount, Frame, Source, Summary};
use super::{Location, Profile, State};
use crate::units::{Cpu, Pid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Key {
    #[value(alias = "command")]
    Comm,
    Pid,
    Tid,
    Cpu,
    Dso,
    #[value(alias = "sym")]
    Symbol,
    Srcline,
    Srcfile,
    Cgroup,
    Cmdline,
    State,
}

impl Key {
    pub const USUAL: [Self; 3] = [Self::Comm, Self::Dso, Self::Symbol];

    /// With the state, if the profile has several.
    pub fn usual(profile: &Profile) -> Vec<Self> {
        let mut states = profile.samples().filter_map(|sample| profile[sample.thread].state);
        let differ = states.next().is_some_and(|first| states.any(|state| state != first));
        differ.then_some(Self::State).into_iter().chain(Self::USUAL).collect()
    }
}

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
        let mut places: IndexSet<Place, RandomState> = IndexSet::default();
        let place_of: Vec<Option<u32>> = (self.profile.locations.iter())
            .map(|location| {
                let is_shown = self.view.filter.shows(self.profile, location);
                is_shown.then(|| places.insert_full(self.place(location)).0 as u32)
            })
            .collect();
        let mut contexts: IndexSet<Context, RandomState> = IndexSet::default();
        let mut rows: HashMap<(usize, u32), [Amount; 2]> = HashMap::default();
        let mut seen: Vec<u32> = Vec::new();
        for (source, amount) in &self.stacks {
            let context = contexts.insert_full(self.context(source)).0;
            let stack = &self.profile[source.stack];
            if let Some(leaf) = place_of[stack[0].0 as usize] {
                rows.entry((context, leaf)).or_default()[0] += *amount;
            }
            seen.clear();
            seen.extend(stack.iter().filter_map(|at| place_of[at.0 as usize]));
            seen.sort_unstable();
            seen.dedup();
            for &place in &seen {
                rows.entry((context, place)).or_default()[1] += *amount;
            }
        }
        let rows = rows.into_iter().map(|((context, place), [own, total])| Row {
            context: contexts[context],
            place: places[place as usize],
            own,
            total,
        });
        let rank = |row: &Row| match self.view.children {
            Some(true) => [row.total, row.own],
            _ => [row.own, row.total],
        };
        let mut rows: Vec<Row> = rows
            .filter(|row| self.view.children != Some(false) || row.own.samples > 0)
            .filter(|row| rank(row)[0].percent_of(self.total) >= self.view.percent_limit)
            .collect();
        rows.sort_unstable_by_key(|row| {
            (Reverse(rank(row).map(|amount| amount.weight)), row.context, row.place)
        });
        rows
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

    pub fn place(&self, location: &Location) -> Place<'a> {
        let innermost = location.lines[0];
        let mut place = Place::default();
        for key in &self.view.keys {
            match key {
                Key::Dso => place.dso = self.profile[location.module].name(),
                Key::Symbol => place.symbol = Some(self.frame(location.symbol(), false)),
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
