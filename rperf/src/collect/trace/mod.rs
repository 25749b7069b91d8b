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

pub use self::builder::Wishes;
pub use self::field::{Field, SOFTIRQS, Shape};
pub use self::function::Programs;
pub use self::subject::{READY_MADE, for_histograms, for_stacks, of_pair, of_waits};
use crate::binary::code::CodeFile;

#[derive(Clone)]
pub struct Trace {
    pub name: String,
    pub plan: Plan,
    pub hooks: Vec<Hook>,
    /// The histograms that it fills.
    pub series: Vec<Series>,
}

#[derive(Clone)]
pub struct Series {
    /// As the kernel side knows it.
    pub number: u32,
    pub name: String,
    pub measure: Measure,
    /// Those of the key, each at its place in [`Plan::part_starts`].
    pub parts: Vec<Field>,
    pub has_errors: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Duration,
    /// The time between hits.
    Gap,
    Field,
}

impl Measure {
    pub fn is_time(self) -> bool {
        self != Self::Field
    }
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
