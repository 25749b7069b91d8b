//! Turns what a user wants traced into the plan that the kernel programs follow.
//!
//! Everything is checked here, before anything is attached.

mod builder;
mod field;
mod filter;
mod function;
mod subject;

use std::sync::Arc;

use rperf_common::trace::plan::Plan;

pub use self::builder::{Programs, Wishes};
pub use self::field::{Field, SOFTIRQS, Shape};
pub use self::subject::{READY_MADE, for_histograms, for_stacks, of_pair, of_waits};
use crate::binary::code::CodeFile;
use crate::model::hist::series::Series;

#[derive(Clone)]
pub struct Trace {
    pub name: String,
    pub plan: Plan,
    pub hooks: Vec<Hook>,
    /// The histograms that it fills.
    pub series: Vec<Series>,
    /// The fields of the key of each, at their places in [`Plan::part_starts`].
    pub key_fields: Vec<Vec<Field>>,
}

/// Where a program is attached. `probe` is an index into [`Plan::probes`].
#[derive(Clone)]
pub enum Hook {
    Tracepoint {
        probe: usize,
        name: String,
        id: u64,
        /// Whether it is a kprobe or a uprobe that has been made in tracefs.
        is_probe: bool,
    },
    Scheduler,
    ThreadExit,
    /// Offsets in the file, for the first probe and the second.
    Uprobes {
        file: Arc<CodeFile>,
        offsets: [Vec<u64>; 2],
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
