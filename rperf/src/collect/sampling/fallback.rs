//! Chooses the engine: eBPF, or else plain perf events.

use std::sync::Once;

use super::bpf::Bpf;
use super::engine::{Engine, EngineParts};
use super::options::Sampling;
use super::plain::Plain;
use crate::base::diagnostics;
use crate::base::error::Result;
use crate::base::units::Pid;
use crate::measure::target::Target;

/// Opens the eBPF engine, or else plain events. With plain events, it narrows `sampling` to what
/// they may see.
pub fn open_engine(
    target: &mut Target,
    launched: Option<Pid>,
    sampling: &mut Sampling,
) -> Result<(Box<dyn Engine>, EngineParts)> {
    static TOLD: Once = Once::new();
    let refusal = match sampling.may_use_bpf.then(|| Bpf::open(target, launched, sampling)) {
        Some(Ok((bpf, parts))) => return Ok((bpf, parts)),
        Some(Err(refusal)) if sampling.trace.is_some() => return Err(refusal),
        Some(Err(refusal)) => Some(refusal),
        None => None,
    };
    let (plain, parts, limits) = Plain::open(target, launched, sampling)?;
    let cause = refusal.map_or(String::new(), |refusal| format!(" ({})", refusal.message));
    TOLD.call_once(|| diagnostics::note(format_args!("sampling without eBPF{cause}: {limits}")));
    Ok((plain, parts))
}
