//! Turns what a user wants traced into the plan that the kernel programs follow.
//!
//! Everything is checked here, before anything is attached.

mod arguments;
mod builder;
mod faults;
mod field;
mod file;
mod filter;
mod function;
mod globs;
mod lines;
pub mod memory;
mod point;
mod probe_spec;
mod programs;
pub mod ready_made;
mod scope;
mod sites;
mod subject;
pub mod system_calls;
mod tracepoint;
mod usdt;

use std::sync::Arc;

use rperf_common::trace::line::CallRule;
use rperf_common::trace::plan::TracePlan;

pub use self::builder::TraceOptions;
pub use self::faults::FaultKind;
pub use self::field::{Field, FieldKind, SOFTIRQS};
pub use self::filter::text_passes;
pub use self::lines::{EventList, LineOptions, of_lines};
pub use self::point::{for_counts, for_stacks, for_stacks_of_each};
pub use self::programs::Programs;
pub use self::sites::Sites;
pub use self::subject::{
    WaitOptions, for_histograms, list, names_probe, of_locks, of_memory, of_pair, of_waits,
};
use crate::binary::code::CodeFile;
use crate::model::hist::series::Series;

#[derive(Clone)]
pub struct Trace {
    pub name: String,
    pub plan: TracePlan,
    pub hooks: Vec<Hook>,
    pub sites: Sites,
    /// The histograms that it fills.
    pub series: Vec<Series>,
    /// The key's fields for each histogram, at the positions in [`TracePlan::part_starts`].
    pub key_fields: Vec<Vec<Field>>,
}

/// Where a program is attached. `probe` is an index into [`TracePlan::probes`], and a site one into
/// [`Trace::sites`].
#[derive(Clone)]
pub enum Hook {
    Tracepoint {
        probe: usize,
        name: String,
        id: u64,
        /// Whether the tracepoint is a dynamic kprobe or uprobe.
        is_probe: bool,
        site: u64,
    },
    /// The software event of major or of minor page faults, for the first probe.
    PageFaults {
        event: u32,
        site: u64,
    },
    Scheduler,
    Wakers,
    ThreadExit,
    Uprobes {
        probe: usize,
        file: Arc<CodeFile>,
        uprobes: Vec<Uprobe>,
        /// Whether each is hit when the function that is called there returns.
        is_return: bool,
    },
    /// Their entries are the first probe, and their returns the second.
    KernelFunctions {
        functions: Vec<KernelFunction>,
        with_return: bool,
    },
    /// The start and the end of each system call, for lines.
    SystemCalls(Vec<CallRule>),
    /// The start and the end of `futex`.
    Futexes {
        /// The name and the BTF id of its function in the kernel.
        function: Option<(String, u32)>,
        tracepoints: [u64; 2],
    },
    KernelLocks,
    /// The kernel's allocator of pages, and the ends of processes. The heap's probes are attached apart, since they may
    /// be taken off early.
    Memory(memory::HeapPlan),
}

#[derive(Clone, Copy)]
pub struct Uprobe {
    /// In its file.
    pub offset: u64,
    /// The offset of a count that the kernel raises while the probe is there, or zero.
    pub semaphore: u32,
    pub site: u64,
}

#[derive(Clone)]
pub struct KernelFunction {
    pub name: String,
    /// In the kernel's BTF.
    pub id: Option<u32>,
    /// Its arguments lie elsewhere for fentry than for a kprobe.
    pub trampoline_site: u64,
    pub kprobe_site: u64,
}

impl Trace {
    /// Set for a profile of memory.
    pub fn heap(&self) -> Option<&memory::HeapPlan> {
        self.hooks
            .iter()
            .find_map(|hook| if let Hook::Memory(heap) = hook { Some(heap) } else { None })
    }

    pub fn follows_scheduler(&self) -> bool {
        self.hooks.iter().any(|hook| matches!(hook, Hook::Scheduler))
    }
}
