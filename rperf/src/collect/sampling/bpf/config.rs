//! The constants that the kernel programs are loaded with.

use std::os::unix::fs::MetadataExt;

use log::warn;
use rperf_common::config::{Config, MAX_CGROUPS, Offsets, fault, follow};
use rperf_common::record::MOST_PAGES;
use rperf_common::unwind::table::PAGE_BITS;

use super::kernel;
use crate::base::units::Pid;
use crate::collect::sampling::{Sampling, streams};
use crate::measure::target::{Scope, Target};
use crate::model::profile::CallGraph;
use crate::os::perf_event;

/// Entries of the cache of known ids for each CPU, and at most.
const KNOWN_PER_CPU: u32 = 1 << 15;
const MOST_KNOWN: u32 = 1 << 20;
/// A page of stack takes about a microsecond to copy, so copies hold a CPU for a quarter of its time
/// at most. The rate of an event that has no fixed one is guessed.
const PAGES_PER_SECOND: u64 = 256_000;
const FEWEST_PAGES: u64 = 4;
const USUAL_EVENT_RATE: u64 = 4000;
const FEWEST_SLOTS: u32 = 256;
const MOST_SLOTS: u32 = 4096;

pub fn configure(
    target: &Target,
    launched: Option<Pid>,
    sampling: &Sampling,
    offsets: Offsets,
) -> Config {
    let (follow, cgroups, launched) = match &target.scope {
        Scope::Everything => (follow::EVERYTHING, 0, 0),
        Scope::Processes { .. } => (follow::PROCESSES, 0, 0),
        Scope::Threads(threads) => {
            let launched = launched.filter(|&pid| threads.iter().any(|thread| thread.id == pid));
            (follow::THREADS, 0, launched.map_or(0, |pid| pid.0))
        }
        Scope::Cgroups(cgroups) => (follow::CGROUPS, cgroups.len() as u32, 0),
        Scope::Command => (follow::PROCESSES, 0, launched.map_or(0, |pid| pid.0)),
    };
    let mut cgroup_ids = [0; MAX_CGROUPS];
    if let Scope::Cgroups(cgroups) = &target.scope {
        for (id, cgroup) in cgroup_ids.iter_mut().zip(cgroups) {
            *id = cgroup.folder.metadata().map_or(0, |folder| folder.ino());
        }
    }
    Config {
        seed: fastrand::u64(..),
        clock_period: sampling.clock_period().unwrap_or(0),
        standby_period: sampling.clock_period().map_or(u64::MAX, streams::standby_period),
        search_steps: PAGE_BITS,
        is_precise: 0,
        reads_stacks: 0,
        allows_runtimes: 0,
        keeps_times: sampling.keeps_times.into(),
        kernel_frames: perf_event::most_frames(),
        faults: faults(),
        cgroup_ids,
        unwinding: sampling.unwinding(),
        follow,
        cgroups,
        launched,
        pid_namespace: kernel::pid_namespace(),
        modes: sampling.modes,
        slots: slots_for(sampling),
        known: (target.cpus.len() as u32 * KNOWN_PER_CPU).next_power_of_two().min(MOST_KNOWN),
        copied_pages: copied_pages(sampling),
        keeps_arguments: sampling.keeps_arguments.into(),
        page_shift: procfs::page_size().ilog2(),
        offsets,
    }
}

/// Enough slots for a slice in which every sample differs, within the bounds.
fn slots_for(sampling: &Sampling) -> u32 {
    sampling.hertz().map_or(MOST_SLOTS, |hertz| {
        let samples = u128::from(hertz) * sampling.slice.as_millis() / 1000;
        ((samples * 3 / 2).min(MOST_SLOTS.into()) as u32).next_power_of_two().max(FEWEST_SLOTS)
    })
}

fn copied_pages(sampling: &Sampling) -> u32 {
    // A task that causes its own events waits for each copy, so copies cannot take over its CPU.
    let is_self_limiting =
        sampling.trace.is_none() && !sampling.uses_pmu() || !sampling.may_interrupt_kernel();
    let hertz = sampling.hertz().unwrap_or(if is_self_limiting { 1 } else { USUAL_EVENT_RATE });
    let pages = (PAGES_PER_SECOND / hertz.max(1)).clamp(FEWEST_PAGES, MOST_PAGES as u64);
    if sampling.call_graph == CallGraph::None { 0 } else { pages as u32 }
}

fn faults() -> u64 {
    let wanted = std::env::var("RPERF_FAULTS").unwrap_or_default();
    let kinds =
        fault::NAMES.into_iter().filter(|(name, _)| wanted.split(',').any(|it| it == *name));
    kinds
        .inspect(|(name, _)| warn!("RPERF_FAULTS makes one call in eight fail: {name}"))
        .map(|(_, bit)| bit)
        .sum()
}
