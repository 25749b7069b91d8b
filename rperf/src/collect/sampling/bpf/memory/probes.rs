//! Attaches the heap's probes, measures what those on an allocator cost, and takes them off if that is too much.

use std::time::{Duration, Instant};

use log::debug;
use rperf_common::trace::memory::role;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::units::{Cpu, Pid};
use crate::binary::elf::ElfFile;
use crate::binary::mapping::Mapping;
use crate::collect::sampling::bpf::hooks::Hooks;
use crate::collect::sampling::bpf::program::Program;
use crate::collect::trace::memory::{HeapPlan, HeapProbe};
use crate::model::profile::memory::HeapSource;
use crate::os::{proc, timed};

/// The slowdown is judged over this time, so that a short burst is borne.
const WINDOW: Duration = Duration::from_secs(1);

/// A probe's cost is the least of some rounds of calls.
const ROUNDS: u32 = 8;
const CALLS: u32 = 32;

/// Running totals.
#[derive(Clone, Copy)]
struct Reading {
    time: Instant,
    /// What the probes have taken.
    spent: Duration,
    /// The CPU time of the processes, that included.
    cpu: Duration,
}

impl Reading {
    /// The probes' time since `earlier` over the target's own, which is taken to be at least `least` with theirs.
    fn slowdown_since(&self, earlier: &Self, least: Duration) -> f64 {
        let spent = self.spent.saturating_sub(earlier.spent);
        let whole = (self.time - earlier.time).max(self.cpu.saturating_sub(earlier.cpu)).max(least);
        // A probe's cost is known only roughly, so little can be said of a target that does little else.
        spent.div_duration_f64(whole.saturating_sub(spent).max(whole / 20))
    }
}

pub struct HeapProbes {
    pub source: HeapSource,
    pub slowdown: f64,
    hooks: Option<Hooks>,
    most_slowdown: f64,
    processes: Vec<Pid>,
    /// Of a hit that the kernel emulates, and of one that it steps over.
    costs: [Duration; 2],
    /// At the start, and at the start of the window.
    readings: Option<[Reading; 2]>,
}

impl HeapProbes {
    pub fn attach(
        heap: &HeapPlan,
        processes: Vec<Pid>,
        cpu: Cpu,
        program: &mut Program,
    ) -> Result<Self> {
        let source = match (heap.probes.is_empty(), &heap.preload) {
            (true, _) => HeapSource::None,
            (false, Some(_)) => HeapSource::Preloaded,
            (false, None) => HeapSource::Probed,
        };
        let mut hooks = Hooks::default();
        let own = (source == HeapSource::Probed).then(own_probes).transpose()?;
        for probe in &heap.probes {
            // The process may have exited.
            let has_gone = || probe.process.is_some_and(|pid| proc::resident(pid).is_none());
            hooks
                .attach_to_heap(probe, cpu, program)
                .or_else(|cause| has_gone().then_some(()).ok_or(cause))?;
        }
        let mut costs = [Duration::ZERO; 2];
        for (index, probe) in own.iter().flatten().enumerate() {
            hooks.attach_to_heap(probe, cpu, program)?;
            costs[index] = time_calls().saturating_sub(costs[0]);
            debug!("a hit of a probe takes {} ns", costs[index].as_nanos());
        }
        let (hooks, most_slowdown) = (Some(hooks), heap.most_slowdown);
        Ok(Self { source, slowdown: 0.0, hooks, most_slowdown, processes, costs, readings: None })
    }

    /// `hits` are those so far, by cost.
    pub fn judge(&mut self, hits: [u64; 2]) {
        if self.source != HeapSource::Probed || self.hooks.is_none() {
            return;
        }
        let spent = self.costs.iter().zip(hits).map(|(cost, hits)| cost.mul_f64(hits as f64)).sum();
        let cpu = self.processes.iter().filter_map(|&pid| proc::cpu_time(pid)).sum();
        let now = Reading { time: Instant::now(), spent, cpu };
        let [start, window] = self.readings.get_or_insert([now; 2]);
        self.slowdown = now.slowdown_since(start, Duration::from_nanos(1));
        if now.slowdown_since(window, WINDOW) > self.most_slowdown {
            (self.source, self.slowdown) =
                (HeapSource::Dropped, now.slowdown_since(window, Duration::ZERO));
            diagnostics::note(format_args!(
                "the probes on the allocator slowed the target by {:.0}%, so rperf takes them off and goes on \
                 with resident pages; `--max-slowdown none` bears the cost",
                100.0 * self.slowdown
            ));
            self.remove();
        } else if now.time - window.time >= WINDOW {
            *window = now;
        }
    }

    /// Starts to take the probes off. The kernel takes long over each.
    pub fn remove(&mut self) {
        if let Some(mut hooks) = self.hooks.take() {
            hooks.remove_in_background();
        }
    }
}

/// Probes on rperf itself, like the two kinds on the target.
fn own_probes() -> Result<[HeapProbe; 2]> {
    let (own, address) = (Pid(std::process::id()), (timed::function as *const ()).addr() as u64);
    let mapping = Mapping::all_of(own).into_iter().find(|it| (it.start..it.end).contains(&address));
    let (mapping, file) = (mapping.zip(ElfFile::open("/proc/self/exe".into())))
        .ok_or_else(|| Error::new("cannot find rperf's own code, to learn what a probe costs"))?;
    let (offset, (file, _)) = (address - mapping.start + mapping.offset, file.into_parts());
    let probe =
        |offset| HeapProbe { file: file.clone(), offset, cookie: role::TIMED, process: Some(own) };
    Ok([probe(offset), probe(offset + timed::STEPPED)])
}

fn time_calls() -> Duration {
    let round = |_| {
        let started = Instant::now();
        (0..CALLS).for_each(|_| std::hint::black_box(timed::function as extern "C" fn())());
        started.elapsed() / CALLS
    };
    (0..ROUNDS).map(round).min().unwrap_or_default()
}
