//! Applies the changes of a target's memory, in their order.

use std::mem::take;
use std::rc::Rc;

use foldhash::HashSet;
use rperf_common::trace::memory::{Acquisition, change};

use super::ledger::{Held, Ledger, Origin};
use super::processes::{Process, Processes, counts_of};
use super::tables::KeyTables;
use crate::base::units::{Pid, Timestamp};
use crate::collect::sampling::collector::Collector;
use crate::collect::sampling::levels::{AT_EXIT, Levels, sample_of};
use crate::model::profile::memory::MemoryEvent;
use crate::model::profile::{StackId, ThreadId};

#[derive(Default)]
pub struct Books {
    pub heap: Ledger,
    pub pages: Ledger,
    pub processes: Processes,
    /// The sampled pages that the kernel has moved out of sight.
    pub moved: u64,
    /// The processes whose exit ends the run. It is `None` if there are none, and pages then count only while they are resident.
    pub roots: Option<HashSet<Pid>>,
}

impl Books {
    /// A new sample has an `origin`, unless its stack was lost.
    pub fn apply(
        &mut self,
        record: &Acquisition,
        origin: Option<Rc<Origin>>,
        tables: &KeyTables,
        collector: &mut Collector,
    ) {
        let Acquisition { change, weight, .. } = *record;
        let (pid, time, key) = (Pid(change.pid), Timestamp(change.time), change.key);
        if change.what == change::EXEC {
            self.end_program(pid, tables).for_each(drop);
            if self.processes.all.get(&pid).is_none_or(|it| !it.is_old || it.has_exited) {
                self.enrol(pid, [0, 0]);
            }
        } else if origin.is_some() && self.processes.all.get(&pid).is_none_or(|it| it.has_exited) {
            self.enrol(pid, counts_of(&change).unwrap_or_default());
        }
        let process = self.processes.all.get_mut(&pid).filter(|it| !it.has_exited);
        if let Some((process, counts)) = process.zip(counts_of(&change)) {
            process.see(counts, time);
        }
        match change.what {
            change::NEW_BLOCK | change::FREED_BLOCK => self.end_block(key),
            change::NEW_PAGE | change::FREED_PAGE => self.end_page(key, collector),
            // Some kernels free the pages before they tell of the exit.
            change::PAGE_OF_EXIT => {
                self.exit(pid, tables, collector);
                self.end_page(key, collector);
            }
            change::MOVED_PAGE if change.new_key != 0 => {
                self.end_page(change.new_key, collector);
                self.pages.change_key(key, change.new_key);
            }
            change::MOVED_PAGE => {
                self.moved += 1;
                self.end_page(key, collector);
            }
            change::EXIT => self.exit(pid, tables, collector),
            _ => {}
        }
        let Some((origin, process)) = origin.zip(self.processes.all.get_mut(&pid)) else { return };
        process.name.get_or_insert_with(|| {
            origin.thread.process.clone().unwrap_or(origin.thread.comm.clone())
        });
        let held = Held { origin, since: time, weight };
        if change.what == change::NEW_BLOCK {
            add(collector, MemoryEvent::Allocated as u16, &held, 1);
            process.blocks.insert(key);
            self.heap.begin(key, held);
        } else {
            process.pages += 1;
            self.pages.begin(key, held);
        }
    }

    /// Ends the samples whose end the kernel could not tell.
    pub fn compare(&mut self, tables: &KeyTables, collector: &mut Collector) {
        let blocks: Vec<u64> = self.heap.keys().filter(|&key| !tables.has_block(key)).collect();
        let pages: Vec<u64> = self.pages.keys().filter(|&key| !tables.has_page(key)).collect();
        for key in blocks {
            self.end_block(key);
        }
        for key in pages {
            self.end_page(key, collector);
        }
    }

    pub fn has_exited(&self) -> bool {
        self.roots.as_ref().is_some_and(HashSet::is_empty)
    }

    /// Adds what lives now, and what lived at the peak.
    pub fn add_levels(&self, levels: &mut Levels, collector: &mut Collector) {
        let files: Vec<Held> =
            self.processes.running().flat_map(|(pid, it)| it.mapped_files(pid)).collect();
        let all = (self.heap.live().map(|it| (MemoryEvent::InUse, it, 1)))
            .chain(self.heap.at_peak().map(|it| (MemoryEvent::Peak, it, 1)))
            .chain(self.pages.live().map(|it| (MemoryEvent::Resident, it, 1)))
            .chain(files.iter().map(|it| (MemoryEvent::Resident, it, 0)));
        let mut ids = foldhash::HashMap::default();
        for (event, held, count) in all {
            let ids = *ids
                .entry(Rc::as_ptr(&held.origin))
                .or_insert_with(|| ids_of(&held.origin, collector));
            let time = held.since.since(collector.period_start);
            levels.samples.push((time, sample_of(event as u16, ids, count, held.weight)));
        }
    }

    /// Starts a process afresh. Pages that an earlier one of its pid has brought in may still be resident.
    fn enrol(&mut self, pid: Pid, counts: [u64; 2]) {
        let mut process = Process::from_counts(counts);
        process.pages = self.processes.all.get(&pid).map_or(0, |it| it.pages);
        self.processes.all.insert(pid, process);
    }

    fn end_block(&mut self, key: u64) {
        let owner =
            self.heap.end(key).and_then(|it| self.processes.all.get_mut(&it.origin.thread.pid));
        owner.map(|it| it.blocks.remove(&key));
    }

    fn end_page(&mut self, key: u64, collector: &mut Collector) {
        let Some(held) = self.pages.end(key) else { return };
        let Some(owner) = self.processes.all.get_mut(&held.origin.thread.pid) else { return };
        owner.pages = owner.pages.saturating_sub(1);
        if owner.has_exited && self.roots.is_some() {
            add(collector, AT_EXIT, &held, 1);
        }
    }

    /// Ends the blocks of the process's program, and gives them.
    fn end_program(&mut self, pid: Pid, tables: &KeyTables) -> impl Iterator<Item = Held> {
        let blocks =
            self.processes.all.get_mut(&pid).map(|it| take(&mut it.blocks)).unwrap_or_default();
        // One that the kernel no longer has was freed, though that was never told.
        blocks.into_iter().filter_map(|key| self.heap.end(key).filter(|_| tables.remove_block(key)))
    }

    fn exit(&mut self, pid: Pid, tables: &KeyTables, collector: &mut Collector) {
        self.roots.iter_mut().for_each(|roots| _ = roots.remove(&pid));
        let Some(files) = self.processes.exit(pid).map(|it| it.mapped_files(pid)) else { return };
        for held in files.iter().filter(|_| self.roots.is_some()) {
            add(collector, AT_EXIT, held, 0);
        }
        for held in self.end_program(pid, tables) {
            add(collector, MemoryEvent::InUse as u16, &held, 1);
        }
    }
}

fn ids_of(origin: &Origin, collector: &mut Collector) -> (ThreadId, StackId) {
    (collector.stacks.thread_id(&origin.thread), collector.stacks.stack_id(&origin.frames))
}

/// Adds a sample that nothing can change any more.
fn add(collector: &mut Collector, event: u16, held: &Held, count: u64) {
    let sample = sample_of(event, ids_of(&held.origin, collector), count, held.weight);
    collector.stacks.add(held.since.since(collector.period_start), sample);
}
