//! Partial captures, for `hist` without stacks and for `doctor`.

use super::Sampling;
use super::bpf::program::Program;
use super::bpf::tracer::Tracer;
use super::bpf::{Bpf, kernel, members};
use super::plain::Plain;
use crate::base::error::{Context, Result};
use crate::base::units::Pid;
use crate::collect::trace::Trace;
use crate::measure::target::Target;
use crate::os::descriptors;

/// Attaches a trace that takes no stacks, and so needs no capture.
pub fn trace_only(
    target: &mut Target,
    launched: Option<Pid>,
    sampling: &Sampling,
    trace: &Trace,
) -> Result<(Program, Tracer)> {
    descriptors::raise_limit().cannot("raise the limit on open files")?;
    let mut program = Program::load(target, launched, sampling, false)?;
    members::enrol(&mut target.scope, launched, &mut program)?;
    let tracer = Tracer::attach(trace, target, &mut program)?;
    Ok((program, tracer))
}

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
