//! Turns what a user wants traced into the plan that the kernel programs follow.
//!
//! Everything is checked here, before anything is attached.

mod builder;
mod field;
mod filter;
mod function;
pub mod ready_made;
mod subject;
mod tracepoint;

use std::sync::Arc;

use rperf_common::trace::plan::TracePlan;

pub use self::builder::{Programs, TraceOptions};
pub use self::field::{Field, FieldKind, SOFTIRQS};
pub use self::subject::{for_histograms, for_stacks, of_pair, of_waits};
use crate::binary::code::CodeFile;
use crate::model::hist::series::Series;

#[derive(Clone)]
pub struct Trace {
    pub name: String,
    pub plan: TracePlan,
    pub hooks: Vec<Hook>,
    /// The histograms that it fills.
    pub series: Vec<Series>,
    /// The key's fields for each histogram, at the positions in [`TracePlan::part_starts`].
    pub key_fields: Vec<Vec<Field>>,
}

/// Where a program is attached. `probe` is an index into [`TracePlan::probes`].
#[derive(Clone)]
pub enum Hook {
    Tracepoint {
        probe: usize,
        name: String,
        id: u64,
        /// Whether the tracepoint is a dynamic kprobe or uprobe.
        is_probe: bool,
    },
    Scheduler,
    ThreadExit,
    /// Offsets in the file, for the first probe and the second.
    Uprobes {
        file: Arc<CodeFile>,
        offsets: [Vec<u64>; 2],
        /// Whether the second probe is hit when the function that is called there returns.
        has_return_probes: bool,
    },
    KernelFunction {
        name: String,
        with_return: bool,
    },
}

impl Trace {
    pub fn follows_scheduler(&self) -> bool {
        self.hooks.iter().any(|hook| matches!(hook, Hook::Scheduler))
    }
}
