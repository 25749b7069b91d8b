//! The kernel's tables of the samples that live, and its counters.

use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;

use rperf_common::trace::memory::{BLOCK_SET_BITS, KeySet, MemoryCpu, MemoryPlan, set_of_block};

use crate::base::error::Result;
use crate::collect::sampling::bpf::program::Program;
use crate::model::profile::Losses;
use crate::os::shared_array::SharedArray;

pub struct KeyTables {
    pub plan: MemoryPlan,
    pages: SharedArray<KeySet>,
    blocks: Option<SharedArray<KeySet>>,
    cpus: SharedArray<MemoryCpu>,
    count: usize,
}

impl KeyTables {
    pub fn map(program: &Program, plan: MemoryPlan, has_heap: bool) -> Result<Self> {
        let (cpus, count) = (
            program.shared::<MemoryCpu>("MEMORY_CPUS", program.all_cpus)?,
            program.all_cpus as usize,
        );
        for cpu in 0..count {
            let before = fastrand::u64(..u64::from(plan.pages_apart));
            cpus.field(cpu, offset_of!(MemoryCpu, before)).store(before, SeqCst);
            cpus.field(cpu, offset_of!(MemoryCpu, after))
                .store(u64::from(plan.pages_apart) - 1 - before, SeqCst);
        }
        let blocks = has_heap.then(|| program.shared("BLOCKS", 1 << BLOCK_SET_BITS)).transpose()?;
        Ok(Self {
            plan,
            pages: program.shared("PAGES", 1 << plan.page_set_bits)?,
            blocks,
            cpus,
            count,
        })
    }

    pub fn has_page(&self, key: u64) -> bool {
        self.pages.get(self.plan.set_of_page(key) as usize).contains(&key)
    }

    pub fn has_block(&self, key: u64) -> bool {
        self.blocks.iter().any(|it| it.get(set_of_block(key) as usize).contains(&key))
    }

    /// Makes room in place of a block whose program has gone, and says whether it was there.
    pub fn remove_block(&self, key: u64) -> bool {
        let Some(blocks) = &self.blocks else { return false };
        let mut places = (0..size_of::<KeySet>())
            .step_by(8)
            .map(|at| blocks.field(set_of_block(key) as usize, at));
        places.any(|place| place.compare_exchange(key, 0, SeqCst, SeqCst).is_ok())
    }

    pub fn hits(&self) -> [u64; 2] {
        [0, 1].map(|index| self.sum(|cpu| cpu.hits[index]))
    }

    pub fn lost_ends(&self) -> u64 {
        self.sum(|cpu| cpu.lost_ends)
    }

    pub fn lost(&self, stream: usize) -> Losses {
        let (ring_full, full) =
            (self.sum(|cpu| cpu.unsent[stream]), self.sum(|cpu| cpu.full[stream]));
        Losses { ring_full, full, ..Losses::default() }
    }

    fn sum(&self, field: impl Fn(MemoryCpu) -> u64) -> u64 {
        (0..self.count).map(|cpu| field(self.cpus.get(cpu))).sum()
    }
}
