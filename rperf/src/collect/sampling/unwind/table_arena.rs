//! The table arena: the kernel's memory for unwinding tables, and its directory.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rperf_common::unwind::directory::{
    self, DirectoryEntry, EMPTY_TABLE, ENTRIES, START_BITS, WAYS,
};
use rperf_common::unwind::table::Block;

use super::chunks::Chunks;
use crate::collect::sampling::cpu_states::CpuStates;
use crate::os::shared_array::SharedArray;

pub struct TableArena {
    chunks: Chunks,
    capacity: u32,
    cpus: CpuStates,
    directory: SharedArray<DirectoryEntry>,
    /// The length of each table, by its first block.
    taken: BTreeMap<u32, u32>,
}

impl TableArena {
    /// It grows up to `capacity` blocks.
    pub fn new(
        chunks: Chunks,
        capacity: u32,
        directory: SharedArray<DirectoryEntry>,
        cpus: CpuStates,
    ) -> Self {
        Self { chunks, capacity, cpus, directory, taken: BTreeMap::from([(EMPTY_TABLE, 1)]) }
    }

    pub fn could_hold(&self, blocks: usize) -> bool {
        blocks < self.capacity as usize
    }

    /// The first free range with room for `blocks` blocks.
    pub fn room_for(&self, blocks: usize) -> Option<u32> {
        let ends = self.taken.iter().map(|(start, length)| start + length);
        let nexts = self.taken.keys().skip(1).chain([&self.capacity]);
        ends.zip(nexts).find(|&(end, next)| (next - end) as usize >= blocks).map(|(end, _)| end)
    }

    /// Says whether it has stored them. It has not while the arena is growing.
    pub fn store(&mut self, start: u32, blocks: &[Block]) -> io::Result<bool> {
        if !self.chunks.reach(start as usize + blocks.len())? {
            return Ok(false);
        }
        // A sample may still be reading a table that was removed from there.
        self.cpus.wait_for_samples();
        self.chunks.write(start as usize, blocks)?;
        self.taken.insert(start, blocks.len() as u32);
        Ok(true)
    }

    /// Makes the kernel unwind the file of `key` by the table at `start`.
    pub fn link(&self, key: u64, start: u32, base: u64, tick: u64) {
        let first = directory::first_entry(key);
        let rank = |&entry: &u32| {
            let is_own = directory::start(self.word(entry).load(Relaxed), key).is_some();
            (!is_own, self.used(entry).load(Relaxed))
        };
        let entry = (first..first + WAYS).min_by_key(rank).unwrap_or(first);
        self.used(entry).store(tick, Relaxed);
        let own_base = self.directory.field(entry as usize, offset_of!(DirectoryEntry, base));
        if own_base.load(Relaxed) != base {
            // A sample may have read the old word, and have yet to read the base that goes with it.
            self.word(entry).store(0, SeqCst);
            self.cpus.wait_for_samples();
            own_base.store(base, SeqCst);
        }
        self.word(entry).store(directory::word(key, start), SeqCst);
    }

    pub fn remove(&mut self, start: u32) {
        for (entry, _) in self.links().filter(|&(_, linked)| linked == start) {
            self.word(entry).store(0, SeqCst);
            self.used(entry).store(0, Relaxed);
        }
        self.taken.remove(&start);
    }

    /// The tick in which the kernel side last used each table, by its first block.
    pub fn last_uses(&self) -> HashMap<u32, u64> {
        let mut uses: HashMap<u32, u64> = HashMap::new();
        for (entry, start) in self.links() {
            let last = uses.entry(start).or_default();
            *last = self.used(entry).load(Relaxed).max(*last);
        }
        uses
    }

    /// Each entry that is in use, and the block that it leads to.
    fn links(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..ENTRIES).filter_map(|entry| {
            let word = self.word(entry).load(Relaxed);
            (word != 0).then_some((entry, word as u32 % (1 << START_BITS)))
        })
    }

    fn word(&self, entry: u32) -> &AtomicU64 {
        self.directory.field(entry as usize, offset_of!(DirectoryEntry, word))
    }

    fn used(&self, entry: u32) -> &AtomicU64 {
        self.directory.field(entry as usize, offset_of!(DirectoryEntry, used))
    }
}
