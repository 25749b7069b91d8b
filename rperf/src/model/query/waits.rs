//! A summary's waits: their sites and kinds, the threads that only slept, and who woke the others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;

use super::key::SortKey;
use super::summary::{Amount, SampleKey, Summary};
use crate::model::profile::{ThreadId, ThreadState, Waker};
use crate::model::wait::{WaitKind, WaitSite};

/// The threads that the rows leave out.
pub struct Sleepers {
    pub amount: Amount,
    /// How many are in each kind of wait, the most first.
    pub threads: Vec<(WaitKind, usize)>,
}

/// The waits at one site that one function has ended, on one path to it.
pub struct Wakeups<'a> {
    pub comm: &'a str,
    pub site: &'a str,
    pub kind: WaitKind,
    /// The one with the largest part in them.
    pub waker: &'a Waker,
    pub amount: Amount,
}

impl<'a> Summary<'a> {
    /// `None` for a running thread.
    pub fn site(&self, source: &SampleKey) -> Option<WaitSite> {
        self.profile[source.thread].state.filter(|&state| state != ThreadState::Running)?;
        self.waits.by_stack.get(&source.stack).map(|&(site, _)| site)
    }

    /// The site, if the view's rows start there. A filter on code may be about what lies below it.
    pub fn row_site(&self, source: &SampleKey) -> Option<WaitSite> {
        let filter = &self.view.filter;
        let is_open =
            filter.symbols.is_empty() && filter.dsos.is_empty() && filter.is_kernel.is_none();
        (is_open && self.view.keys.contains(&SortKey::Wait)).then(|| self.site(source))?
    }

    /// How many frames a wait's site has called, inlined ones included.
    pub fn frames_below_site(&self, source: &SampleKey) -> Option<usize> {
        let (site, profile) = (self.site(source)?, self.profile);
        let called = profile[source.stack][..site.depth].iter().map(|&at| profile[at].lines.len());
        let inlined =
            profile[site.location].lines.iter().position(|it| it.function == site.function);
        Some(called.sum::<usize>() + inlined.unwrap_or(0))
    }

    /// `None` unless the thread is blocked.
    pub fn wait_kind(&self, source: &SampleKey) -> Option<WaitKind> {
        self.profile[source.thread].state.filter(|&state| state == ThreadState::Blocked)?;
        self.waits.by_stack.get(&source.stack).map(|&(_, kind)| kind)
    }

    /// False for the stacks of the [`Self::sleepers`].
    pub(super) fn is_listed(&self, source: &SampleKey) -> bool {
        !self.waits.sleepers.contains(&source.thread)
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
                // A holder that commits and a waiter that gives way may release a lock by one function.
                let callers = waker.frames.iter().position(|it| *it == waker.site).unwrap_or(0);
                let key = (thread.comm.as_str(), site, kind, &waker.comm, &waker.frames[callers..]);
                *groups.entry(key).or_default().entry(waker).or_default() += *amount;
            }
        }
        let wakeups = groups.into_iter().filter_map(|((comm, site, kind, ..), wakers)| {
            let mut amount = Amount::default();
            for own in wakers.values() {
                amount += *own;
            }
            let (waker, _) = wakers.into_iter().max_by_key(|(_, own)| own.weight)?;
            Some(Wakeups { comm, site, kind, waker, amount })
        });
        let mut wakeups: Vec<Wakeups> = wakeups.collect();
        wakeups.sort_by_key(|it| Reverse(it.amount.weight));
        wakeups
    }
}
