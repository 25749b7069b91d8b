//! The rows of a report: samples added up by the keys that it is sorted by.

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::key::SortKey;
use super::summary::{Amount, SampleKey, ShownFrame, Summary};
use crate::base::units::{Cpu, Pid};
use crate::model::profile::{Line, Location, LocationId, StackId, ThreadState};
use crate::model::wait::{WaitKind, WaitSite};

/// Who ran: the task's side of a row's key. Fields that no sort key uses keep their defaults.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskKey<'a> {
    pub comm: &'a str,
    /// The pid, and the `comm` of its main thread.
    pub pid: Option<(Pid, &'a str)>,
    pub tid: Option<(Pid, &'a str)>,
    pub cpu: Option<Cpu>,
    pub cgroup: &'a str,
    /// By [`ServiceKey`](crate::model::profile::service::ServiceKey).
    pub service: [&'a str; 4],
    pub cmdline: &'a str,
    pub state: Option<ThreadState>,
    pub wait: Option<WaitKind>,
    /// The waker's `comm` and function.
    pub waker: Option<(&'a str, &'a str)>,
    /// Set only by [`Summary::rows_from_leaves`].
    pub site: Option<&'a str>,
}

/// What ran: the code's side of a row's key. Fields that no sort key uses keep their defaults.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeKey<'a> {
    pub symbol: Option<ShownFrame<'a>>,
    pub dso: &'a str,
    pub source_file: &'a str,
    pub line: u32,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub context: TaskKey<'a>,
    pub code: CodeKey<'a>,
    /// Self: the samples in the code itself, or in what was inlined there.
    pub own: Amount,
    /// Total: the samples with the code anywhere in their stack, each counted once.
    pub total: Amount,
    /// The part of its own weight that was taken in the kernel.
    pub in_kernel: u64,
}

impl Row<'_> {
    pub fn in_user(&self) -> u64 {
        self.own.weight - self.in_kernel
    }
}

/// The frames of a stack that add to the rows of one context.
#[derive(Clone, Copy)]
enum Part {
    Whole,
    FromSite(WaitSite),
    Leaf,
    Callers,
}

impl<'a> Summary<'a> {
    /// The rows that the view asks for, the heaviest first.
    pub fn rows(&self) -> Vec<Row<'a>> {
        self.rows_above(self.view.percent_limit)
    }

    /// The same, with another least percent than the view's.
    pub fn rows_above(&self, percent: f64) -> Vec<Row<'a>> {
        let mut contexts: IndexSet<TaskKey, RandomState> = IndexSet::default();
        let mut known = HashMap::default();
        let stacks =
            self.stacks.iter().filter(|(it, _)| self.is_listed(it)).map(|(source, amount)| {
                let entry = known.entry((source.thread, source.cpu, self.wait_kind(source)));
                let context =
                    *entry.or_insert_with(|| contexts.insert_full(self.context(source)).0);
                (
                    context,
                    source.stack,
                    self.row_site(source).map_or(Part::Whole, Part::FromSite),
                    *amount,
                )
            });
        let stacks = stacks.collect();
        self.add_up(&contexts, stacks, percent)
    }

    /// The same, but of all threads, and a wait's own row is its leaf's. That row has its site and its
    /// kind, which do not split the rows of its callers.
    pub fn rows_from_leaves(&self) -> Vec<Row<'a>> {
        if !self.has_waits() {
            return self.rows();
        }
        let (mut contexts, mut stacks) = (IndexSet::default(), Vec::new());
        for (source, amount) in &self.stacks {
            let context = self.context(source);
            let mut add = |context, part| {
                stacks.push((contexts.insert_full(context).0, source.stack, part, *amount));
            };
            if let Some(site) =
                self.site(source).filter(|_| self.view.keys.contains(&SortKey::Wait))
            {
                add(
                    TaskKey { site: Some(&self.profile[site.function].name), ..context },
                    Part::Leaf,
                );
                add(TaskKey { wait: None, ..context }, Part::Callers);
            } else {
                add(context, Part::Whole);
            }
        }
        self.add_up(&contexts, stacks, self.view.percent_limit)
    }

    fn add_up(
        &self,
        contexts: &IndexSet<TaskKey<'a>, RandomState>,
        mut stacks: Vec<(usize, StackId, Part, Amount)>,
        least_percent: f64,
    ) -> Vec<Row<'a>> {
        let sites = stacks
            .iter()
            .filter_map(|it| if let Part::FromSite(site) = it.2 { Some(site) } else { None });
        let sites: IndexSet<WaitSite, RandomState> = sites.collect();
        let (holders, first_holders) = self.holders();
        let (code_keys, code_key_of) = self.code_keys(sites.iter().chain(&holders));
        let (of_locations, others) = code_key_of.split_at(self.profile.locations.len());
        let (of_sites, of_holders) = others.split_at(sites.len());
        stacks.sort_unstable_by_key(|&(context, stack, ..)| (context, stack));
        let mut groups: Vec<_> = stacks.chunk_by(|a, b| a.0 == b.0).collect();
        groups.sort_unstable_by_key(|group| contexts[group[0].0]);

        // Rows are made in key order, which then breaks ties between equal weights.
        let mut rows: Vec<Row> = Vec::with_capacity(code_keys.len());
        // For each code key: self, total, self in the kernel, and the last stack that added to the total.
        let mut sums = vec![(Amount::default(), Amount::default(), 0u64, 0usize); code_keys.len()];
        let mut touched: Vec<u32> = Vec::new();
        for group in groups {
            for (number, &(_, stack, part, amount)) in (1..).zip(group) {
                let (stack, code_of) =
                    (&self.profile[stack], |at: &LocationId| of_locations[at.0 as usize]);
                let (first, callers) = match part {
                    Part::Whole => (code_of(&stack[0]), &stack[1..]),
                    Part::Leaf => (code_of(&stack[0]), &stack[..0]),
                    Part::Callers => (None, &stack[1..]),
                    Part::FromSite(site) => (
                        sites.get_index_of(&site).and_then(|it| of_sites[it]),
                        &stack[site.depth..],
                    ),
                };
                let mut add = |depth: usize, code: Option<u32>| {
                    let Some(code) = code else { return };
                    let (own, total, in_kernel, last) = &mut sums[code as usize];
                    if *last == 0 {
                        touched.push(code);
                    }
                    if std::mem::replace(last, number) != number {
                        *total += amount;
                        if depth == 0 {
                            *own += amount;
                            let module = &self.profile[self.profile[stack[0]].module];
                            *in_kernel = in_kernel.saturating_add(if module.is_kernel {
                                amount.weight
                            } else {
                                0
                            });
                        }
                    }
                };
                add(0, first);
                for at in callers {
                    add(1, code_of(at));
                }
                if !holders.is_empty() {
                    let leaf = matches!(part, Part::Whole | Part::Leaf).then_some(&stack[0]);
                    for at in leaf.into_iter().chain(callers).map(|at| at.0 as usize) {
                        of_holders[first_holders[at]..first_holders[at + 1]]
                            .iter()
                            .for_each(|&code| add(1, code));
                    }
                }
            }
            touched.sort_unstable();
            rows.extend(touched.drain(..).map(|code| {
                let (own, total, in_kernel, _) = std::mem::take(&mut sums[code as usize]);
                Row {
                    context: contexts[group[0].0],
                    code: code_keys[code as usize],
                    own,
                    total,
                    in_kernel,
                }
            }));
        }
        let rank = |row: &Row| match self.view.children {
            Some(true) => [row.total, row.own],
            _ => [row.own, row.total],
        };
        rows.retain(|row| {
            (self.view.children != Some(false) || !row.own.is_empty())
                && rank(row)[0].percent_of(self.total) >= least_percent
        });
        rows.sort_by_cached_key(|row| Reverse(rank(row).map(|amount| amount.weight)));
        rows
    }

    /// If inlined functions have rows, the functions that hold each location's innermost one, and where
    /// each location's begin in that list.
    fn holders(&self) -> (Vec<WaitSite>, Vec<usize>) {
        let (mut holders, mut starts) = (Vec::new(), vec![0]);
        if !self.view.ranks_inlined || !self.view.filter.symbols.is_empty() {
            return (holders, starts);
        }
        for (location, at) in (0..).map(LocationId).zip(&self.profile.locations) {
            let lines =
                (1..).zip(&at.lines).skip(1).filter(|_| self.view.filter.shows(self.profile, at));
            holders.extend(lines.map(|(count, line)| WaitSite {
                depth: 0,
                location,
                function: line.function,
                is_inlined: count < at.lines.len(),
            }));
            starts.push(holders.len());
        }
        (holders, starts)
    }

    /// The code keys that the view shows, in order, and the index of each location's key and then of
    /// each site's.
    fn code_keys<'s>(
        &self,
        sites: impl Iterator<Item = &'s WaitSite>,
    ) -> (Vec<CodeKey<'a>>, Vec<Option<u32>>) {
        let has_lines = self.view.ranks_inlined
            || self.view.keys.iter().any(|key| matches!(key, SortKey::Srcline | SortKey::Srcfile));
        let has_names = !self.view.filter.symbols.is_empty();
        let mut found: Vec<CodeKey> = Vec::new();
        let mut known = HashMap::default();
        known.reserve(self.profile.functions.len());
        let indexes = self.profile.locations.iter().map(|at| {
            let code = || {
                let (index, is_shown) =
                    (found.len() as u32, self.view.filter.shows(self.profile, at));
                found.extend(is_shown.then(|| self.code(at)));
                is_shown.then_some(index)
            };
            // With a symbol filter, the key depends on every function inlined at the location.
            let inlined = if has_names { &at.lines[..] } else { &at.lines[..has_lines.into()] };
            *known.entry((at.module, at.symbol(), inlined)).or_insert_with(code)
        });
        let mut indexes: Vec<Option<u32>> = indexes.collect();
        for site in sites {
            indexes.push(Some(found.len() as u32));
            found.push(self.site_code(*site));
        }
        // Most names differ in their first bytes, so a sort on those avoids most string
        // comparisons.
        let start = |code: &CodeKey| {
            let (name, mut start) = (code.symbol.map_or("", |it| it.name).as_bytes(), [0; 16]);
            start.iter_mut().zip(name).for_each(|(to, from)| *to = *from);
            u128::from_be_bytes(start)
        };
        let mut order: Vec<(u128, &CodeKey, u32)> =
            found.iter().zip(0..).map(|(code, index)| (start(code), code, index)).collect();
        order.sort_unstable();
        let (mut code_keys, mut ranks) = (Vec::with_capacity(found.len()), vec![0; found.len()]);
        for (_, &code, index) in order {
            code_keys.extend((code_keys.last() != Some(&code)).then_some(code));
            ranks[index as usize] = code_keys.len() as u32 - 1;
        }
        indexes.iter_mut().flatten().for_each(|index| *index = ranks[*index as usize]);
        (code_keys, indexes)
    }

    pub fn retain_context(&mut self, keeps: impl Fn(TaskKey) -> bool) {
        let mut stacks = std::mem::take(&mut self.stacks);
        stacks.retain(|(source, _)| keeps(self.context(source)));
        self.stacks = stacks;
    }

    pub fn context(&self, source: &SampleKey) -> TaskKey<'a> {
        let thread = &self.profile[source.thread];
        let mut context = TaskKey::default();
        for key in &self.view.keys {
            match key {
                SortKey::Comm => context.comm = &thread.comm,
                SortKey::Pid => context.pid = Some((thread.pid, self.process_name(thread.pid))),
                SortKey::Tid => context.tid = Some((thread.tid, &thread.comm)),
                SortKey::State => context.state = thread.state,
                SortKey::Wait => context.wait = self.wait_kind(source),
                SortKey::Waker => {
                    context.waker =
                        thread.waker.as_ref().map(|it| (it.comm.as_str(), it.site.as_str()));
                }
                SortKey::Cpu => context.cpu = source.cpu,
                SortKey::Service(key) => context.service[*key as usize] = key.of(thread),
                SortKey::Cgroup => context.cgroup = thread.cgroup.as_deref().unwrap_or_default(),
                SortKey::Cmdline => context.cmdline = thread.cmdline.as_deref().unwrap_or_default(),
                _ => {}
            }
        }
        context
    }

    /// The location's symbol, or the inlined function that the filter names.
    fn shown_frame(&self, location: &Location) -> ShownFrame<'a> {
        let (filter, symbol) = (&self.view.filter, location.lines.len() - 1);
        let named = (!filter.symbols.is_empty()).then(|| filter.shown_line(self.profile, location));
        let line = named.flatten().unwrap_or(if self.view.ranks_inlined { 0 } else { symbol });
        self.frame(location.lines[line].function, line < symbol)
    }

    pub fn code(&self, location: &Location) -> CodeKey<'a> {
        self.code_with(location, location.lines[0], self.shown_frame(location))
    }

    pub fn site_code(&self, site: WaitSite) -> CodeKey<'a> {
        let location = &self.profile[site.location];
        let line = location.lines.iter().find(|line| line.function == site.function);
        self.code_with(
            location,
            *line.unwrap_or(&location.lines[0]),
            self.frame(site.function, site.is_inlined),
        )
    }

    fn code_with(
        &self,
        location: &Location,
        innermost: Line,
        frame: ShownFrame<'a>,
    ) -> CodeKey<'a> {
        let mut code = CodeKey::default();
        for key in &self.view.keys {
            match key {
                SortKey::Dso => code.dso = self.profile[location.module].name(),
                SortKey::Symbol => code.symbol = Some(frame),
                SortKey::Srcfile | SortKey::Srcline => {
                    code.source_file = &self.profile[innermost.function].source_file;
                    code.line = if *key == SortKey::Srcline { innermost.number } else { code.line };
                }
                _ => {}
            }
        }
        // Code without lines is told apart by its symbol, as perf tells it by its address.
        if self.view.keys.contains(&SortKey::Srcline) && code.line == 0 {
            code.symbol = Some(self.frame(location.symbol(), false));
        }
        code
    }
}
