//! Adds a sample to this CPU's table of counts.

use core::intrinsics::{AtomicOrdering, atomic_xadd};

use rperf_common::counts::{Count, CpuState, PROBES, table_start};

use crate::maps::COUNTS;

/// Whether there was room for the sample.
pub fn add(cpu: u32, state: &mut CpuState, sample: &Count) -> bool {
    // User space writes `epoch` and then reads `sequence`. This is the mirror of that, so either
    // it waits for this sample, or this sample sees the new epoch.
    let before = advance(state);
    // SAFETY: the field is in the map. The read is volatile because user space writes it.
    let epoch = unsafe { (&raw const state.epoch).read_volatile() };
    let added = probe(table_start(cpu, epoch, config!(slots)), sample);
    // Using the old values keeps the forms that fetch, which alone are full barriers on arm64.
    advance(state) != before && added
}

fn advance(state: &mut CpuState) -> u64 {
    // SAFETY: the field is in the map.
    unsafe { atomic_xadd::<u64, u64, { AtomicOrdering::SeqCst }>(&raw mut state.sequence, 1) }
}

fn probe(start: u32, sample: &Count) -> bool {
    let home = sample.key.hash() as u32;
    for distance in 0..PROBES {
        let index = home.wrapping_add(distance) & (config!(slots) - 1);
        // SAFETY: the slot is in the map, and nothing else touches this table now.
        let Some(slot) = COUNTS.get_ptr_mut(start + index).map(|slot| unsafe { &mut *slot }) else {
            break;
        };
        if slot.samples == 0 {
            *slot = *sample;
            return true;
        }
        if slot.key == sample.key {
            slot.add(sample);
            return true;
        }
    }
    false
}
