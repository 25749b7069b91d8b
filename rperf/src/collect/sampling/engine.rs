//! What takes a capture's samples: the eBPF programs, or plain events.

use std::sync::Once;

use super::Sampling;
use super::account::Meter;
use super::bpf::Bpf;
use super::bpf::members::Followed;
use super::bpf::table_arena::Shelf;
use super::collector::Collector;
use super::mappings::processes::Processes;
use super::mappings::sideband::{Change, Sideband};
use super::plain::Plain;
use super::rings::Rings;
use super::unwinder::Unfinished;
use crate::base::diagnostics;
use crate::base::error::Result;
use crate::base::units::{Pid, Timestamp};
use crate::measure::target::Target;

pub trait Engine {
    fn start(&mut self, sampling: &Sampling, now: Timestamp) -> Result<()>;

    fn stop(&mut self) -> Result<()>;

    fn rings(&self) -> &Rings;

    /// Consumes its records, and gives the processes that they are of.
    fn read(&mut self, collector: &mut Collector) -> Vec<Pid>;

    /// The samples that it has read and that are still to be unwound, once the changes before them are known.
    fn unfinished(&mut self, collector: &mut Collector, processes: &Processes) -> Vec<Unfinished>;

    fn meter(&mut self, sampling: &Sampling) -> Meter;

    /// Gives the unsampled that no meter has. It must have been stopped.
    fn close(&self, sampling: &Sampling) -> Result<u64>;

    fn see(&mut self, _time: Timestamp, _change: &Change) {}

    /// All that was sampled before `now` has been placed.
    fn forget_before(&mut self, now: Timestamp, collector: &mut Collector, sampling: &Sampling);

    fn bpf(&mut self) -> Option<&mut Bpf> {
        None
    }
}

/// An engine, with what the rest of its capture must have from it.
pub struct Parts {
    pub engine: Box<dyn Engine>,
    pub sideband: Sideband,
    pub shelf: Option<Shelf>,
    pub followed: Followed,
    /// The target's processes that are running already.
    pub running: Vec<Pid>,
    /// How many it holds.
    pub descriptors: usize,
    pub precision: u64,
}

/// Falls back on plain events if it can, and narrows `sampling` to what those may see.
pub fn open(target: &mut Target, launched: Option<Pid>, sampling: &mut Sampling) -> Result<Parts> {
    static TOLD: Once = Once::new();
    let refusal = match sampling.may_use_bpf.then(|| Bpf::open(target, launched, sampling)) {
        Some(Err(refusal)) if sampling.trace.is_none() => Some(refusal),
        Some(opened) => return opened,
        None => None,
    };
    let (parts, manner) = Plain::open(target, launched, sampling)?;
    let cause = refusal.map_or(String::new(), |refusal| format!(" ({})", refusal.message));
    TOLD.call_once(|| diagnostics::note(format_args!("sampling without eBPF{cause}: {manner}")));
    Ok(parts)
}
