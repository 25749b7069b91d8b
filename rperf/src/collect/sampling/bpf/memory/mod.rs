//! Follows a target's memory: puts the kernel's records in order, and finds their stacks.

mod books;
mod ledger;
mod probes;
mod processes;
mod tables;

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use rperf_common::trace::memory::{Acquisition, change, stream};

use self::books::Books;
use self::ledger::{Origins, Requester};
use self::probes::HeapProbes;
use self::tables::KeyTables;
use super::program::Program;
use super::resolver::Resolver;
use crate::base::error::Result;
use crate::base::units::{Pid, Timestamp};
use crate::collect::sampling::Sampling;
use crate::collect::sampling::collector::Collector;
use crate::collect::sampling::levels::Levels;
use crate::collect::sampling::mappings::processes::Processes;
use crate::measure::target::{Scope, Target};
use crate::model::profile::memory::{BYTES, HeapSource, MemoryAccount, MemoryEvent};
use crate::model::profile::rate::Rate;
use crate::model::profile::{Event, Losses};

/// How long the records may wait for a stack that is being unwound.
const PATIENCE: Duration = Duration::from_secs(5);

/// One amount is far above another if it is over twice that, and larger by this much.
const LEAST_GAP: u64 = 16 << 20;

pub struct MemoryTracker {
    tables: KeyTables,
    probes: HeapProbes,
    books: Books,
    origins: Origins,
    running: Vec<Pid>,
    /// The time at which the rings were last read. A record from before it cannot have one missing that led to it.
    read_at: Timestamp,
    /// In the order of their times, each with its origin once that is known.
    queue: VecDeque<(Acquisition, Option<Rc<Requester>>)>,
    /// By stream, the samples whose stacks never came.
    undefined: [u64; 2],
    /// The heap's losses in earlier periods.
    lost_earlier: Losses,
    /// The kernel's count at that read, and when the books were last compared with its tables.
    lost_ends: u64,
    compared: u64,
}

impl MemoryTracker {
    /// `None` unless it is a profile of memory. `running` are the target's processes so far.
    pub fn attach(
        sampling: &Sampling,
        target: &Target,
        launched: Option<Pid>,
        running: &[Pid],
        program: &mut Program,
    ) -> Result<Option<Self>> {
        let Some((trace, heap)) = sampling.trace.as_ref().zip(sampling.heap()) else {
            return Ok(None);
        };
        let mut roots = if matches!(target.scope, Scope::Command) {
            Vec::from_iter(launched)
        } else {
            running.into()
        };
        roots.sort_unstable();
        roots.dedup();
        let ends_with = (!target.scope.is_of_cpus()).then(|| roots.iter().copied().collect());
        Ok(Some(Self {
            tables: KeyTables::map(program, trace.plan.memory, !heap.probes.is_empty())?,
            probes: HeapProbes::attach(heap, roots, target.cpus[0], program)?,
            books: Books::new(ends_with),
            origins: Origins::default(),
            running: running.iter().copied().filter(|&pid| Some(pid) != launched).collect(),
            read_at: Timestamp::default(),
            queue: VecDeque::new(),
            undefined: [0; 2],
            lost_earlier: Losses::default(),
            lost_ends: 0,
            compared: 0,
        }))
    }

    pub fn start(&mut self) {
        self.books.processes.start(self.running.drain(..));
        self.tick();
    }

    pub fn tick(&mut self) {
        self.probes.judge(self.tables.hits());
    }

    /// Call it before the rings are read.
    pub fn begin_read(&mut self) {
        (self.lost_ends, self.read_at) = (self.tables.lost_ends(), Timestamp::now());
    }

    pub fn stop(&mut self) {
        self.probes.remove();
    }

    /// Applies the records that are ready. After the `last` read, a stack that is missing will never come.
    pub fn advance(
        &mut self,
        resolver: &mut Resolver,
        processes: &Processes,
        collector: &mut Collector,
        last: bool,
    ) {
        let changes = &mut resolver.records.changes;
        changes.sort_by_key(|it| it.change.time);
        let ready = changes.partition_point(|it| last || it.change.time < self.read_at.0);
        let first = self.queue.len();
        self.queue.extend(changes.drain(..ready).map(|it| (it, None)));
        // The kernel's ids age, so they are resolved even while an earlier record waits.
        let mut previous: Option<(_, Rc<Requester>)> = None;
        for (record, origin) in self.queue.range_mut(first..).filter(|(it, _)| is_new(it)) {
            let same = previous.take().filter(|(key, _)| *key == record.stack).map(|(_, it)| it);
            *origin = same.or_else(|| find(record, resolver, processes, &mut self.origins));
            previous = origin.clone().map(|it| (record.stack, it));
        }
        while let Some((record, mut origin)) = self.queue.pop_front() {
            if origin.is_none() && is_new(&record) {
                origin = find(&record, resolver, processes, &mut self.origins);
                let may_come =
                    !last && self.read_at.since(Timestamp(record.change.time)) < PATIENCE;
                if origin.is_none() && record.stack.deferred_id().is_some() && may_come {
                    return self.queue.push_front((record, None));
                }
                self.undefined[usize::from(record.change.what == change::NEW_PAGE)] +=
                    u64::from(origin.is_none());
            }
            self.books.apply(&record, origin, &self.tables, collector);
        }
        self.books.drop_suspects(&self.tables);
        // One that was on its way at the last look may have lost its end too.
        if self.lost_ends > self.compared || last && self.tables.lost_ends() > 0 {
            self.books.suspect(&self.tables);
            self.compared = self.lost_ends;
        }
        if last {
            self.books.drop_suspects(&self.tables);
        }
    }

    pub fn forget_unused(&mut self) {
        self.origins.forget_unused();
    }

    /// `is_closing` says that the period ends.
    pub fn levels(&mut self, collector: &mut Collector, is_closing: bool) -> Levels {
        self.books.processes.update(Timestamp::now());
        let resident = self.books.resident();
        let account = self.account(resident.1.growth);
        let heap = if account.has_exited {
            [MemoryEvent::Peak, MemoryEvent::InUse, MemoryEvent::Allocated]
        } else {
            [MemoryEvent::InUse, MemoryEvent::Peak, MemoryEvent::Allocated]
        };
        let is_seen = matches!(account.heap, HeapSource::Preloaded | HeapSource::Probed);
        let mut kinds: Vec<MemoryEvent> = heap.into_iter().filter(|_| is_seen).collect();
        let pages_lead =
            account.is_heap_hidden || self.books.heap.peak == 0 && self.books.pages.peak > 0;
        kinds.insert(if pages_lead { 0 } else { kinds.len() }, MemoryEvent::Resident);
        // Else no event would have what was given back.
        let left: u64 = resident.0.iter().map(|it| it.weight).sum();
        if (account.is_heap_hidden || !is_seen) && is_far_above(self.books.pages.peak, left) {
            kinds.insert(usize::from(!account.has_exited), MemoryEvent::PeakResident);
        }
        let events = kinds.into_iter().map(|kind| (kind, self.event(kind))).collect();
        let mut levels = Levels { events, samples: Vec::new(), account };
        self.books.add_levels(&resident, &mut levels, collector);
        if is_closing {
            self.lost_earlier = self.unseen(stream::HEAP);
        }
        levels
    }

    fn account(&self, resident_growth: i64) -> MemoryAccount {
        let Books { heap, pages, processes, .. } = &self.books;
        MemoryAccount {
            heap: self.probes.source,
            is_heap_hidden: is_far_above(pages.peak, heap.peak),
            has_exited: self.books.has_exited(),
            slowdown: self.probes.slowdown,
            resident_before: processes.before,
            resident_growth,
        }
    }

    /// The samples that never began.
    fn unseen(&self, stream: usize) -> Losses {
        Losses { undefined: self.undefined[stream], ..self.tables.lost(stream) }
    }

    /// Those, and the ones that could not be followed to their end.
    fn lost(&self, stream: usize) -> Losses {
        let Books { heap, pages, moved, .. } = &self.books;
        let (ring_full, moved) =
            if stream == stream::PAGES { (pages.lost, *moved) } else { (heap.lost, 0) };
        self.unseen(stream).plus(Losses { ring_full, moved, ..Losses::default() })
    }

    fn event(&self, kind: MemoryEvent) -> Event {
        let plan = &self.tables.plan;
        let (distance, lost) = match kind {
            MemoryEvent::Resident | MemoryEvent::PeakResident => {
                (u64::from(plan.pages_apart) * procfs::page_size(), self.lost(stream::PAGES))
            }
            MemoryEvent::Allocated => {
                (plan.distance, self.unseen(stream::HEAP).minus(self.lost_earlier))
            }
            MemoryEvent::InUse | MemoryEvent::Peak => (plan.distance, self.lost(stream::HEAP)),
        };
        let (name, unit) = (kind.name().into(), BYTES.into());
        Event { name, unit, rate: Some(Rate::Period(distance)), lost: Some(lost), is_exact: true }
    }
}

fn is_far_above(bytes: u64, other: u64) -> bool {
    bytes > other.saturating_add(other.max(LEAST_GAP))
}

fn is_new(record: &Acquisition) -> bool {
    [change::NEW_BLOCK, change::NEW_PAGE].contains(&record.change.what)
}

fn find(
    record: &Acquisition,
    resolver: &Resolver,
    processes: &Processes,
    origins: &mut Origins,
) -> Option<Rc<Requester>> {
    let found = resolver.stack_of(record.stack, Timestamp(record.change.time), processes)?;
    Some(origins.share(Requester { thread: found.thread, frames: found.frames }))
}
