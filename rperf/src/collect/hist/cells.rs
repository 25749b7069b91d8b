//! User space's half of the tables of cells. It makes no system call.

use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;

use foldhash::HashMap;
use rperf_common::trace::plan::KEY_WORDS;
use rperf_common::trace::state::{Cell, ControlBlock, KeySlot, tag};

use super::key::KeyDecoder;
use crate::base::error::Result;
use crate::collect::sampling::bpf::program::Program;
use crate::collect::sampling::bpf::tracer::TraceControl;
use crate::collect::trace::Trace;
use crate::model::hist::histogram::Histogram;
use crate::model::hist::tally::{Misses, Tally};
use crate::os::shared_array::SharedArray;

pub struct Cells {
    control: TraceControl,
    tables: SharedArray<Cell>,
    used: SharedArray<u64>,
    slots: SharedArray<KeySlot>,
    /// The cells of each table.
    size: usize,
    epoch: u64,
    /// The losses that have been reported so far.
    lost: Misses,
    pub keys: KeyDecoder,
}

impl Cells {
    pub fn map(program: &Program, trace: &Trace) -> Result<Self> {
        let plan = &trace.plan;
        Ok(Self {
            control: TraceControl::map(program)?,
            tables: program.shared("CELLS", 2 * plan.cells)?,
            used: program.shared("USED", 2 * plan.cells)?,
            slots: program.shared("KEYS", 2 * plan.keys)?,
            size: plan.cells as usize,
            epoch: 0,
            lost: Misses::default(),
            keys: KeyDecoder::new(trace),
        })
    }

    pub fn drain(&mut self) -> Tally {
        let cells = self.drain_raw();
        let mut tally = Tally { lost: self.newly_lost(self.control.misses()), ..Tally::default() };
        for (series, words, histogram) in cells {
            tally
                .histograms
                .entry((series, self.keys.read(series, &words)))
                .or_default()
                .add(&histogram);
        }
        tally
    }

    /// Switches the programs to the other table, and gives each series and key of the old one.
    pub fn drain_raw(&mut self) -> Vec<(u32, [u64; KEY_WORDS], Histogram)> {
        let table = self.epoch as usize & 1;
        self.epoch += 1;
        self.control.set(offset_of!(ControlBlock, epoch), self.epoch);
        self.control.wait_for_events();

        let used =
            self.control.block.field(0, offset_of!(ControlBlock, used) + 8 * table).swap(0, SeqCst);
        let mut by_slot: HashMap<(u32, usize), Histogram> = HashMap::default();
        for place in (table * self.size..).take(used as usize) {
            let cell = self.tables.take(self.used.get(place) as usize);
            by_slot.entry((series_of(cell.tag), cell.key as usize)).or_default().add_cell(&cell);
        }
        let mut slots: HashMap<usize, KeySlot> = HashMap::default();
        let cells = by_slot.into_iter().map(|((series, slot), histogram)| {
            (series, slots.entry(slot).or_insert_with(|| self.slots.take(slot)).words, histogram)
        });
        cells.collect()
    }

    /// The losses since the last call, from the running total `so_far`.
    pub fn newly_lost(&mut self, so_far: Misses) -> Misses {
        let before = std::mem::replace(&mut self.lost, so_far);
        Misses {
            full: so_far.full - before.full,
            skipped: so_far.skipped - before.skipped,
            unpaired: so_far.unpaired - before.unpaired,
        }
    }
}

pub fn series_of(tag: u64) -> u32 {
    (tag >> tag::SERIES_SHIFT) as u32 & 3
}
