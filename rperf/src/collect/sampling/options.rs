//! The options of a capture.

use std::path::PathBuf;
use std::time::Duration;

use rperf_common::config::mode;
use rperf_common::record::MAX_FRAMES;
use rperf_common::trace::plan::stacks;
use rperf_common::unwind::{WalkOptions, method};

use crate::base::error::Result;
use crate::collect::trace::memory::HeapPlan;
use crate::collect::trace::{Hook, Trace};
use crate::measure::event::{EventSpec, Machine, allowed_rate};
use crate::model::profile::rate::Rate;
use crate::model::profile::{self, COUNT, CallGraph, Losses, NANOSECONDS};
use crate::os::perf_event::abi;

/// A walk holds its CPU, so one may be deeper than [`FEWEST_FRAMES`] only while samples are rare.
const FRAMES_PER_SECOND: u64 = 8_000_000;
const FEWEST_FRAMES: u64 = 1024;

/// What to sample: an overflow event, a trace, or both for wall time.
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Sampling {
    pub name: String,
    pub overflow: Option<Overflow>,
    pub trace: Option<Trace>,
    /// The modes whose samples are kept: bits of [`mode`].
    pub modes: u32,
    pub call_graph: CallGraph,
    /// The most frames of a user stack.
    pub frames: u32,
    pub slice: Duration,
    /// Whether each sample keeps its own time.
    pub keeps_times: bool,
    /// Whether the starts, ends and names of the target's tasks are kept.
    pub keeps_tasks: bool,
    /// Whether the idle loop counts.
    pub idle: bool,
    pub keeps_arguments: bool,
    pub may_use_bpf: bool,
    /// Whether the start waits for the programs that walk runtimes, so that the first samples have their frames.
    pub expects_runtime: bool,
    /// The program of the runtime that a launched command is likely to run.
    pub runtime_program: Option<PathBuf>,
    /// Whether perf's code copies the stacks, because the programs may not read them. The engine
    /// sets it.
    pub copies_stacks: bool,
}

/// An event that is sampled each time that its counter overflows.
pub struct Overflow {
    /// With a source for each kind of core.
    pub event: EventSpec,
    pub rate: Rate,
}

/// The least `precise_ip` that asks for no skid. Below it, the skid is only constant.
const NO_SKID: u64 = 2;

impl Overflow {
    /// The nanoseconds that a sample stands for, if the event is a clock.
    pub fn clock_period(&self) -> Option<u64> {
        self.event.is_clock().then(|| self.rate.period(true))?
    }
}

impl Sampling {
    /// The default options, with nothing to sample yet.
    pub fn named(name: String) -> Self {
        Self {
            name,
            overflow: None,
            trace: None,
            modes: mode::USER | mode::KERNEL,
            call_graph: CallGraph::Auto,
            frames: MAX_FRAMES as u32,
            slice: Duration::from_secs(1),
            keeps_times: false,
            keeps_tasks: false,
            idle: false,
            keeps_arguments: false,
            may_use_bpf: true,
            expects_runtime: false,
            runtime_program: None,
            copies_stacks: false,
        }
    }

    /// One event, at its usual rate.
    pub fn of_event(machine: &Machine, name: &str) -> Result<Self> {
        let event = machine.parse(name)?.remove(0).remove(0);
        let rate = allowed_rate(&event, None, None)?;
        Ok(Self { overflow: Some(Overflow { event, rate }), ..Self::named(name.to_owned()) })
    }

    pub fn of_histograms(trace: Trace) -> Self {
        let usual = Self::named(trace.name.clone());
        Self { trace: Some(trace), idle: true, ..usual }
    }

    pub fn clock_period(&self) -> Option<u64> {
        self.overflow.as_ref()?.clock_period()
    }

    /// Samples per second on a busy CPU, where that is known.
    pub fn hertz(&self) -> Option<u64> {
        let Overflow { event, rate } = self.overflow.as_ref().filter(|_| self.trace.is_none())?;
        rate.frequency(event.is_clock())
    }

    /// Whether its samples are taken in a PMU's interrupt.
    pub fn uses_pmu(&self) -> bool {
        let others = [abi::PERF_TYPE_SOFTWARE, abi::PERF_TYPE_BREAKPOINT];
        self.overflow.as_ref().is_some_and(|it| !others.iter().any(|&kind| it.event.is_of(kind)))
    }

    /// Whether stacks can be taken anywhere in the kernel, with any of its locks held.
    pub fn may_interrupt_kernel(&self) -> bool {
        let is_in_own_task = |hook: &Hook| match hook {
            Hook::Uprobes { .. }
            | Hook::ThreadExit
            | Hook::SystemCalls(_)
            | Hook::Memory(_)
            | Hook::Futexes { .. } => true,
            Hook::Tracepoint { name, .. } => {
                name.starts_with("syscalls:") || name.starts_with("raw_syscalls:")
            }
            Hook::Scheduler
            | Hook::PageFaults { .. }
            | Hook::Wakers
            | Hook::KernelFunctions { .. }
            | Hook::KernelLocks => false,
        };
        self.overflow.is_some() || self.trace.iter().any(|it| !it.hooks.iter().all(is_in_own_task))
    }

    pub fn takes_stacks(&self) -> bool {
        self.trace.as_ref().is_none_or(|trace| trace.plan.stacks != stacks::NONE)
    }

    /// Set for a profile of memory.
    pub fn heap(&self) -> Option<&HeapPlan> {
        self.trace.as_ref()?.heap()
    }

    /// Whether its weights are threads' waits.
    pub fn counts_waits(&self) -> bool {
        (self.trace.as_ref())
            .is_some_and(|it| it.follows_scheduler() && it.plan.stacks == stacks::COUNTED)
    }

    /// The names of its tracepoints, if it counts several apart.
    pub fn tracepoints(&self) -> Option<impl Iterator<Item = &String>> {
        Some(self.trace.as_ref().filter(|it| it.plan.counts_by_site != 0)?.sites.names.iter())
    }

    /// Its events. A lost hit may be of any of several tracepoints, so a last event with no samples
    /// has the losses of them all.
    pub fn events(&self, lost: Losses, precision: u64) -> Vec<profile::Event> {
        let each = self.tracepoints().into_iter().flatten().map(|name| profile::Event {
            name: name.clone(),
            ..self.event(Losses::default(), precision)
        });
        each.chain([self.event(lost, precision)]).collect()
    }

    /// The event as a profile describes it.
    pub fn event(&self, lost: Losses, precision: u64) -> profile::Event {
        let overflow = self.overflow.as_ref();
        // Software events other than clocks fire within the instruction. arm64 accepts any
        // precision without giving it.
        let is_exact = overflow.is_none_or(|Overflow { event, .. }| {
            event.is_of(abi::PERF_TYPE_SOFTWARE) && !event.is_clock()
                || precision >= NO_SKID && cfg!(target_arch = "x86_64") && event.is_hardware()
        });
        let is_time = self.clock_period().is_some() || self.counts_waits();
        profile::Event {
            name: self.name.clone(),
            unit: if is_time { NANOSECONDS } else { COUNT }.to_owned(),
            rate: overflow.map(|overflow| overflow.rate),
            lost: Some(lost),
            is_exact,
        }
    }

    pub fn unwinding(&self) -> WalkOptions {
        let method = match self.call_graph {
            CallGraph::Auto => method::AUTO,
            CallGraph::FramePointers => method::FRAME_POINTERS,
            CallGraph::Tables => method::TABLES,
            CallGraph::None => method::NONE,
        };
        let affordable = FRAMES_PER_SECOND / self.hertz().unwrap_or(u64::MAX).max(1);
        let frames = affordable.clamp(FEWEST_FRAMES, MAX_FRAMES as u64) as u32;
        WalkOptions { address_mask: address_mask(), method, frames: frames.min(self.frames) }
    }
}

/// The bits that a user address can have. No mapping is above the first stack unless asked to be.
fn address_mask() -> u64 {
    let local = 0u8;
    let stack = (&raw const local).addr() as u64;
    if cfg!(target_arch = "aarch64") { stack.next_power_of_two() - 1 } else { u64::MAX }
}
