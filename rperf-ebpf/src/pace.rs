//! Measures how fast the CPU is running, by timing a fixed piece of work.
//!
//! A core that it shares, or a lower clock, makes the same work take more CPU time. This work keeps
//! all of a core's adders busy, so it is slowed at least as much as most programs are.

use rperf_common::counts::{CpuState, PACE_SCALE};

use crate::now;
use crate::repeat::{CONTINUE, repeat};

/// It takes half a microsecond, so it is done for one sample in so many.
const EVERY: u64 = 8;
const TURNS: u32 = 24;

#[inline(never)]
pub fn measure(state: &mut CpuState) {
    if !state.samples.is_multiple_of(EVERY) {
        return;
    }
    // The first turn brings the code into the cache.
    repeat(1, &mut *state, work);
    let start = now();
    repeat(TURNS, &mut *state, work);
    // Speeds and not times are added up, so that a pause of the whole CPU counts for little.
    state.pace_sum += PACE_SCALE / now().wrapping_sub(start).max(1);
    state.paces += 1;
}

extern "C" fn work(_: u32, state: &mut &mut CpuState) -> u64 {
    let mut lanes =
        [(state.pace_result, 1u64), (state.samples, 2), (state.pace_sum, 3), (state.paces, 4)];
    for _ in 0..16 {
        for (one, other) in &mut lanes {
            *one = one.wrapping_add(*other);
            *other ^= *one;
        }
    }
    state.pace_result = lanes.into_iter().fold(0, |all, (_, lane)| all ^ lane);
    CONTINUE
}
