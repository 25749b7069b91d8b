//! A summary's waits: their sites and kinds, the threads that only slept, and who woke the others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::key::SortKey;
use super::summary::{Amount, SampleKey, Summary};
use crate::base::units::Pid;
use crate::model::profile::{StackId, ThreadId, ThreadState, Waker};
use crate::model::wait::{Site, Sites, WaitKind};

#[derive(Default)]
pub struct Waits {
    by_stack: HashMap<StackId, (Site, WaitKind)>,
    /// The threads that slept through the whole run, unless all did or the view lists them.
    sleepers: HashSet<ThreadId>,
}

/// The threads that the rows leave out.
pub struct Sleepers {
    pub amount: Amount,
    /// How many are in each kind of wait, the most first.
    pub threads: Vec<(WaitKind, usize)>,
}

/// The waits at one site that one function has ended.
pub struct Wakeups<'a> {
    pub comm: &'a str,
    pub site: &'a str,
    pub kind: WaitKind,
    /// The one with the largest part in them.
    pub waker: &'a Waker,
    pub amount: Amount,
}

impl Waits {
    pub(super) fn of(summary: &Summary) -> Self {
        if !summary.has_waits() {
            return Self::default();
        }
        let (profile, mut by_stack) = (summary.profile, HashMap::default());
        let sites = Sites::of(profile);
        for (source, _) in &summary.stacks {
            if profile[source.thread].state.is_some_and(|state| state != ThreadState::Running) {
                let found = || (sites.site(&profile[source.stack]), sites.kind(source.stack));
                by_stack.entry(source.stack).or_insert_with(found);
            }
        }
        let sleepers =
            if summary.view.sums_sleepers { sleepers(summary) } else { HashSet::default() };
        Self { by_stack, sleepers }
    }
}

fn sleepers(summary: &Summary) -> HashSet<ThreadId> {
    let mut threads: HashMap<(Pid, Pid), (Amount, Vec<ThreadId>)> = HashMap::default();
    for (source, amount) in &summary.stacks {
        let thread = &summary.profile[source.thread];
        let (sum, entries) = threads.entry((thread.pid, thread.tid)).or_default();
        *sum += *amount;
        entries.push(source.thread);
    }
    let time = summary.view.time.as_ref().map(|time| time.end.saturating_sub(time.start));
    let whole = time.unwrap_or(summary.profile.header.duration).as_nanos() as u64;
    let all = threads.len();
    threads.retain(|_, (sum, entries)| {
        let is_blocked = |&it: &ThreadId| summary.profile[it].state == Some(ThreadState::Blocked);
        whole > 0
            && sum.samples <= 1
            && sum.weight >= whole - whole / 1000
            && entries.iter().all(is_blocked)
    });
    // If all slept, that is the answer.
    let entries = (threads.len() < all).then_some(threads).into_iter().flatten();
    entries.flat_map(|(_, (_, entries))| entries).collect()
}

impl<'a> Summary<'a> {
    /// `None` for a running thread.
    pub fn site(&self, source: &SampleKey) -> Option<Site> {
        self.profile[source.thread].state.filter(|&state| state != ThreadState::Running)?;
        self.waits.by_stack.get(&source.stack).map(|&(site, _)| site)
    }

    /// The site, if the view's rows start there. A filter on code may be about what lies below it.
    pub fn row_site(&self, source: &SampleKey) -> Option<Site> {
        let filter = &self.view.filter;
        let is_open =
            filter.symbols.is_empty() && filter.dsos.is_empty() && filter.is_kernel.is_none();
        (is_open && self.view.keys.contains(&SortKey::Wait)).then(|| self.site(source))?
    }

    /// `None` unless the thread is blocked.
    pub fn wait_kind(&self, source: &SampleKey) -> Option<WaitKind> {
        self.profile[source.thread].state.filter(|&state| state == ThreadState::Blocked)?;
        self.waits.by_stack.get(&source.stack).map(|&(_, kind)| kind)
    }

    /// The stacks, without those of the [`Self::sleepers`].
    pub fn listed_stacks(&self) -> impl Iterator<Item = &(SampleKey, Amount)> {
        self.stacks.iter().filter(|(source, _)| !self.waits.sleepers.contains(&source.thread))
    }

    pub fn sleepers(&self) -> Option<Sleepers> {
        let (mut amount, mut kinds) = (Amount::default(), BTreeMap::<_, HashSet<ThreadId>>::new());
        for (source, own) in &self.stacks {
            if self.waits.sleepers.contains(&source.thread) {
                amount += *own;
                kinds.entry(self.wait_kind(source)?).or_default().insert(source.thread);
            }
        }
        let mut threads: Vec<_> = kinds.into_iter().map(|(kind, it)| (kind, it.len())).collect();
        threads.sort_by_key(|&(_, count)| Reverse(count));
        (!threads.is_empty()).then_some(Sleepers { amount, threads })
    }

    /// The heaviest first.
    pub fn wakeups(&self) -> Vec<Wakeups<'a>> {
        let mut groups = BTreeMap::<_, BTreeMap<&Waker, Amount>>::new();
        for (source, amount) in &self.stacks {
            let thread = &self.profile[source.thread];
            if let (Some(waker), Some(site), Some(kind)) =
                (thread.waker.as_deref(), self.site(source), self.wait_kind(source))
            {
                let site = self.profile[site.function].name.as_str();
                let key = (thread.comm.as_str(), site, kind, &waker.comm, &waker.site);
                *groups.entry(key).or_default().entry(waker).or_default() += *amount;
            }
        }
        let wakeups = groups.into_iter().filter_map(|((comm, site, kind, ..), wakers)| {
            let mut amount = Amount::default();
            wakers.values().for_each(|own| amount += *own);
            let (waker, _) = wakers.into_iter().max_by_key(|(_, own)| own.weight)?;
            Some(Wakeups { comm, site, kind, waker, amount })
        });
        let mut wakeups: Vec<Wakeups> = wakeups.collect();
        wakeups.sort_by_key(|it| Reverse(it.amount.weight));
        wakeups
    }
}
