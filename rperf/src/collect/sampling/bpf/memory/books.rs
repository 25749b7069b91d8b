//! Applies the changes of a target's memory, in their order.

use std::mem::take;
use std::rc::Rc;

use foldhash::HashSet;
use rperf_common::trace::memory::{Acquisition, change};

use super::ledger::{Ledger, LiveSample, Requester};
use super::processes::{ResidentCounts, ResidentProcess, ResidentProcesses, counts_of};
use super::tables::KeyTables;
use crate::base::units::{Pid, Timestamp};
use crate::collect::sampling::collector::Collector;
use crate::collect::sampling::levels::{Levels, sample_of};
use crate::model::profile::memory::MemoryEvent;
use crate::model::profile::{StackId, ThreadId};

#[derive(Default)]
pub struct Books {
    pub heap: Ledger,
    pub pages: Ledger,
    pub processes: ResidentProcesses,
    /// The sampled pages of the largest process that has exited, and the counts at that exit. [`Self::pages`] has it marked.
    largest_exit: Option<(u64, ResidentCounts)>,
    /// The sampled pages that the kernel has moved out of sight.
    pub moved: u64,
    /// The keys of blocks, and of pages.
    suspects: [Vec<u64>; 2],
    /// The processes whose exit ends the run, unless the target is wider.
    roots: Option<HashSet<Pid>>,
}

impl Books {
    pub fn new(roots: Option<HashSet<Pid>>) -> Self {
        Self { roots, ..Self::default() }
    }

    /// A new sample has an `origin`, unless its stack was lost.
    pub fn apply(
        &mut self,
        record: &Acquisition,
        origin: Option<Rc<Requester>>,
        tables: &KeyTables,
        collector: &mut Collector,
    ) {
        let Acquisition { change, weight, .. } = *record;
        let (pid, time, key) = (Pid(change.pid), Timestamp(change.time), change.key);
        if change.what == change::EXEC {
            self.end_program(pid, tables).for_each(drop);
            if self.processes.all.get(&pid).is_none_or(|it| !it.is_old) {
                self.processes.all.insert(pid, ResidentProcess::default());
            }
        } else if origin.is_some() {
            let forked = || ResidentProcess::from_counts(counts_of(&change).unwrap_or_default());
            self.processes.all.entry(pid).or_insert_with(forked);
        }
        if let Some((process, counts)) = self.processes.all.get_mut(&pid).zip(counts_of(&change)) {
            process.see(counts, time);
        }
        match change.what {
            // A key that is still in use has lost its end.
            change::NEW_BLOCK => self.end_block(key, false),
            change::NEW_PAGE => self.end_page(key, false),
            change::FREED_BLOCK => self.end_block(key, true),
            change::FREED_PAGE => self.end_page(key, true),
            // Some kernels free the pages before they tell of the exit.
            change::PAGE_OF_EXIT => {
                self.exit(pid, tables, collector);
                self.end_page(key, true);
            }
            change::MOVED_PAGE if change.new_key != 0 => {
                self.end_page(change.new_key, false);
                self.pages.change_key(key, change.new_key);
            }
            change::MOVED_PAGE => {
                self.moved += 1;
                self.end_page(key, true);
            }
            change::EXIT => self.exit(pid, tables, collector),
            _ => {}
        }
        let Some((origin, process)) = origin.zip(self.processes.all.get_mut(&pid)) else { return };
        process.name.get_or_insert_with(|| {
            origin.thread.process.clone().unwrap_or(origin.thread.comm.clone())
        });
        let held = LiveSample { origin, since: time, weight };
        if change.what == change::NEW_BLOCK {
            add(collector, MemoryEvent::Allocated, &held);
            process.blocks.insert(key);
            self.heap.begin(key, held);
        } else {
            process.pages += 1;
            self.pages.begin(key, held);
        }
    }

    /// Notes the samples that the kernel no longer has. Their ends are lost, or still on their way.
    pub fn suspect(&mut self, tables: &KeyTables) {
        self.suspects = [
            self.heap.keys().filter(|&key| !tables.has_block(key)).collect(),
            self.pages.keys().filter(|&key| !tables.has_page(key)).collect(),
        ];
    }

    /// Call it once all changes from before [`Self::suspect`] have been applied.
    pub fn drop_suspects(&mut self, tables: &KeyTables) {
        let [blocks, pages] = take(&mut self.suspects);
        for key in blocks.into_iter().filter(|&key| !tables.has_block(key)) {
            self.end_block(key, false);
        }
        for key in pages.into_iter().filter(|&key| !tables.has_page(key)) {
            self.end_page(key, false);
        }
    }

    pub fn has_exited(&self) -> bool {
        self.roots.as_ref().is_some_and(HashSet::is_empty)
    }

    /// The resident pages, and the kernel's counts. Once the target has gone, those of its largest process's exit stand for them.
    pub fn resident(&self) -> (Vec<&LiveSample>, ResidentCounts) {
        match self.largest_exit.as_ref().filter(|_| self.has_exited()) {
            Some((_, counts)) => (self.pages.at_mark().collect(), counts.clone()),
            None => (self.pages.live().collect(), self.processes.counts()),
        }
    }

    /// Adds what lives now, and what lived at the peaks.
    pub fn add_levels(
        &self,
        (pages, counts): &(Vec<&LiveSample>, ResidentCounts),
        levels: &mut Levels,
        collector: &mut Collector,
    ) {
        let all = (self.heap.live().map(|it| (MemoryEvent::InUse, it, 1)))
            .chain(self.heap.at_peak().map(|it| (MemoryEvent::Peak, it, 1)))
            .chain(self.pages.at_peak().map(|it| (MemoryEvent::PeakResident, it, 1)))
            .chain(pages.iter().map(|&it| (MemoryEvent::Resident, it, 1)))
            .chain(counts.mapped_files.iter().map(|it| (MemoryEvent::Resident, it, 0)))
            .filter(|(event, ..)| levels.events.iter().any(|(own, _)| own == event));
        let mut ids = foldhash::HashMap::default();
        for (event, held, count) in all {
            let ids = *ids
                .entry(Rc::as_ptr(&held.origin))
                .or_insert_with(|| ids_of(&held.origin, collector));
            let time = held.since.since(collector.period_start);
            levels.samples.push((time, sample_of(event, ids, count, held.weight)));
        }
    }

    fn end_block(&mut self, key: u64, is_now: bool) {
        let owner = self
            .heap
            .end(key, is_now)
            .and_then(|it| self.processes.all.get_mut(&it.origin.thread.pid));
        owner.map(|it| it.blocks.remove(&key));
    }

    fn end_page(&mut self, key: u64, is_now: bool) {
        let owner = self
            .pages
            .end(key, is_now)
            .and_then(|it| self.processes.all.get_mut(&it.origin.thread.pid));
        if let Some(owner) = owner {
            owner.pages = owner.pages.saturating_sub(1);
        }
    }

    /// Ends the blocks of the process's program, and gives them.
    fn end_program(&mut self, pid: Pid, tables: &KeyTables) -> impl Iterator<Item = LiveSample> {
        let blocks =
            self.processes.all.get_mut(&pid).map(|it| take(&mut it.blocks)).unwrap_or_default();
        // One that the kernel no longer has was freed, though that was never told.
        blocks.into_iter().filter_map(|key| {
            let is_in_use = tables.remove_block(key);
            self.heap.end(key, is_in_use).filter(|_| is_in_use)
        })
    }

    fn exit(&mut self, pid: Pid, tables: &KeyTables, collector: &mut Collector) {
        self.roots.iter_mut().for_each(|roots| _ = roots.remove(&pid));
        let Some(pages) = self.processes.all.get(&pid).map(|it| it.pages) else { return };
        if self.roots.is_some() && self.largest_exit.as_ref().is_none_or(|(most, _)| pages > *most)
        {
            self.largest_exit = Some((pages, self.processes.counts()));
            self.pages.mark();
        }
        for held in self.end_program(pid, tables) {
            add(collector, MemoryEvent::InUse, &held);
        }
        self.processes.remove(pid);
    }
}

fn ids_of(origin: &Requester, collector: &mut Collector) -> (ThreadId, StackId) {
    (collector.stacks.thread_id(&origin.thread), collector.stacks.stack_id(&origin.frames))
}

/// Adds a sample that nothing can change any more.
fn add(collector: &mut Collector, event: MemoryEvent, held: &LiveSample) {
    let sample = sample_of(event, ids_of(&held.origin, collector), 1, held.weight);
    collector.stacks.add(held.since.since(collector.period_start), sample);
}
