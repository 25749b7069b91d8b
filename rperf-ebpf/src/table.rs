//! Adds a sample to this CPU's table of counts.

use rperf_common::counts::{Count, CpuState, PROBES, table_start};

use crate::helper::atomic::Atomic;
use crate::helper::fault::is_injected;
use crate::maps::COUNTS;
use rperf_common::config::fault;

/// Runs `work` with the sequence number odd, so that user space can wait for it to end.
///
/// User space writes an epoch or evicts a table, and then reads the number. This side writes the
/// number and then reads. So either user space waits for this sample, or this sample sees the
/// change.
#[inline(always)]
pub fn in_sequence<T>(state: &mut CpuState, work: impl FnOnce(&mut CpuState) -> T) -> Option<T> {
    let before = state.sequence.fetch_add(1);
    let result = work(state);
    // Using the old values keeps the forms that fetch, which alone are full barriers on arm64.
    (state.sequence.fetch_add(1) != before).then_some(result)
}

/// Adds the sample, and says whether there was room. Call it only within [`in_sequence`].
#[inline(never)]
pub fn add(cpu: u32, state: &CpuState, sample: &Count) -> bool {
    !is_injected(fault::TABLE)
        && probe(table_start(cpu, state.epoch.load(), config!(slots)), sample)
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
