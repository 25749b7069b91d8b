//! Speed calibration: times a fixed piece of work to learn how fast the CPU is running.
//!
//! A shared core or a lower clock makes the same work take more CPU time. This work keeps all of a
//! core's adders busy, so it is slowed at least as much as most programs are.

use rperf_common::counts::{CpuState, SPEED_SCALE};

use crate::helper::clock::now;
use crate::helper::repeat::{CONTINUE, repeat};

/// A calibration takes half a microsecond, so only one sample in this many runs it.
const EVERY: u64 = 8;
const ITERATIONS: u32 = 24;

#[inline(never)]
pub fn measure(state: &mut CpuState) {
    if !state.samples.is_multiple_of(EVERY) {
        return;
    }
    // Warms the instruction cache.
    repeat(1, &mut *state, work);
    let start = now();
    repeat(ITERATIONS, &mut *state, work);
    // Speeds and not times are added up, so that a pause of the whole CPU counts for little.
    state.speed_sum += SPEED_SCALE / now().wrapping_sub(start).max(1);
    state.calibrations += 1;
}

extern "C" fn work(_: u32, state: &mut &mut CpuState) -> u64 {
    let mut lanes = [
        (state.calibration_result, 1u64),
        (state.samples, 2),
        (state.speed_sum, 3),
        (state.calibrations, 4),
    ];
    for _ in 0..16 {
        for (one, other) in &mut lanes {
            *one = one.wrapping_add(*other);
            *other ^= *one;
        }
    }
    state.calibration_result = lanes.into_iter().fold(0, |all, (_, lane)| all ^ lane);
    CONTINUE
}
