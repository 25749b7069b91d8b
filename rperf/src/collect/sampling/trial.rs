//! Partial captures, for `doctor`.

use super::Sampling;
use super::bpf::{Bpf, kernel};
use super::plain::Plain;
use crate::base::error::Result;
use crate::measure::target::Target;

/// Sets up all that a capture needs, with no fallback, and takes no sample.
pub fn try_out(mut target: Target, mut sampling: Sampling) -> Result<()> {
    if sampling.may_use_bpf {
        Bpf::open(&mut target, None, &mut sampling).map(drop)
    } else {
        Plain::open(&mut target, None, &mut sampling).map(drop)
    }
}

pub fn check_btf() -> Result<()> {
    kernel::examine(None).map(drop)
}

/// Whether the programs read stacks themselves, which is not safe on every kernel.
pub fn reads_stacks() -> Result<bool> {
    kernel::examine(None).map(|kernel| kernel.has_safe_reads)
}
