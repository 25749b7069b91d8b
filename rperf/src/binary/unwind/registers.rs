//! The registers of a sample, as `perf_event_open` numbers them.

use rperf_common::unwind::Frame;
use rperf_common::unwind::architecture::{Architecture, X86_64};

/// The number of each register of x86-64. Those of arm64 are the same as here.
const X86: [u64; 17] = [16, 17, 18, 19, 20, 21, 22, 23, 5, 4, 6, 1, 3, 0, 2, 7, 8];

fn numbers(architecture: &Architecture) -> impl Iterator<Item = u64> {
    (0..=architecture.ip).map(|own| if *architecture == X86_64 { X86[own] } else { own as u64 })
}

/// The registers that a walk needs, as a `sample_regs_user` mask.
pub fn mask(architecture: &Architecture) -> u64 {
    numbers(architecture).map(|number| 1 << number).sum()
}

/// The leaf frame of a sample. `word` is the size of the program's pointers.
pub fn leaf(
    architecture: &Architecture,
    word: u16,
    get: impl Fn(u64) -> Option<u64>,
) -> Option<Frame> {
    let mut frame: Frame = bytemuck::zeroed();
    for (value, number) in frame.values.iter_mut().zip(numbers(architecture)) {
        *value = get(number)?;
    }
    frame.begin(word);
    Some(frame)
}
