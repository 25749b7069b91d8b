//! What takes a capture's samples: the eBPF programs, or plain perf events.

use rperf_common::counts::CountKey;

use super::account::EngineTotals;
use super::collector::Collector;
use super::levels::Levels;
use super::mappings::processes::{Followed, Processes};
use super::mappings::sideband::{Sideband, SidebandEvent};
use super::rings::Rings;
use super::sample::{Located, Unfinished};
use super::unwind::jits::Jits;
use super::unwind::runtimes::RuntimeDirectory;
use super::unwind::table_arena::TableArena;
use crate::base::error::Result;
use crate::base::units::{Pid, Timestamp};

/// How much [`Engine::read`] takes from the kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Drain {
    Rings,
    /// Also the samples that the kernel has added up.
    RingsAndCounts,
}

/// A capture calls `read`, brings the mappings up to date, and then calls `take_walks`, `add_walked`
/// and `add_counts`. The methods that have a default are for an engine that adds up in the kernel.
pub trait Engine {
    fn start(&mut self, now: Timestamp) -> Result<()>;

    fn stop(&mut self) -> Result<()>;

    fn rings(&self) -> &Rings;

    /// Reads the rings, and gives the processes whose mappings the new samples need.
    fn read(&mut self, drain: Drain) -> Vec<Pid>;

    /// Whether `read` has more to give from before the start.
    fn has_backlog(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Called several times a second while it samples.
    fn tick(&mut self) {}

    /// Called for each sideband record, in time order.
    fn see(&mut self, _time: Timestamp, _event: &SidebandEvent) {}

    /// Reads the code that `read` has newly met in JITs, while it is still there.
    fn read_units(&mut self, _jits: &mut Jits) {}

    /// Gives the samples whose user stacks are still to be walked.
    fn take_walks(
        &mut self,
        processes: &mut Processes,
        collector: &mut Collector,
    ) -> Vec<Unfinished>;

    /// Takes back a sample from `take_walks`, with all its frames.
    fn add_walked(&mut self, sample: Located, collector: &mut Collector) {
        collector.add(sample);
    }

    fn add_counts(&mut self, _processes: &Processes, _collector: &mut Collector) {}

    /// The parts of the open waits that fall in that time.
    fn open_waits(
        &mut self,
        _from: Timestamp,
        _to: Timestamp,
        _processes: &Processes,
    ) -> Vec<Located> {
        Vec::new()
    }

    /// The thread and the stack that a program has taken as `key`, if they have arrived.
    fn stack_of(
        &self,
        _key: CountKey,
        _time: Timestamp,
        _processes: &Processes,
    ) -> Option<Located> {
        None
    }

    /// Counts the open waits up to `to` in the period that ends, and not in the next.
    fn end_period(&mut self, _from: Timestamp, _to: Timestamp) {}

    /// Adds whatever the engine still holds, or counts it as lost. Every walk must have ended.
    fn finish(&mut self, _processes: &Processes, _collector: &mut Collector) -> Result<()> {
        Ok(())
    }

    /// Set for a profile of memory. `is_closing` says that the period ends.
    fn levels(&mut self, _collector: &mut Collector, _is_closing: bool) -> Option<Levels> {
        None
    }

    fn totals(&mut self) -> EngineTotals;

    /// Drops old state. Every sample from before `now` has been added.
    fn forget_before(&mut self, now: Timestamp);
}

/// What a capture gets from the opening of its engine.
pub struct EngineParts {
    pub sideband: Sideband,
    /// `None` if the kernel unwinds nothing.
    pub arena: Option<TableArena>,
    pub runtimes: RuntimeDirectory,
    pub followed: Followed,
    /// The target's processes that are running already.
    pub running: Vec<Pid>,
    /// How many file descriptors the engine holds.
    pub descriptors: usize,
    /// The events' `precise_ip`.
    pub precision: u64,
}
