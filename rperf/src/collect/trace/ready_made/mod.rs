//! The histograms that have a name of their own. A new one is a file here and an entry in [`ALL`].

mod block;
mod irq;
pub mod scheduler;
mod syscalls;

use rperf_common::trace::plan::series;

use super::Trace;
use super::builder::TraceOptions;
use crate::base::error::Result;
use crate::measure::event::Machine;

pub struct ReadyMade {
    /// The name that is listed, and then the others that people type.
    names: &'static [&'static str],
    meaning: &'static str,
    pub build: fn(&Machine, &TraceOptions) -> Result<Trace>,
}

const ALL: &[ReadyMade] = &[
    ReadyMade {
        names: &["sched_switch", "sched:sched_switch"],
        meaning: "The time on a CPU, blocked, and waiting for a CPU.",
        build: scheduler::all_states,
    },
    ReadyMade {
        names: &["oncpu", "on-cpu"],
        meaning: "The time on a CPU, from one switch to the next.",
        build: |_, options| scheduler::trace("oncpu", 1 << series::ON_CPU, options),
    },
    ReadyMade {
        names: &["runq", "runqlat"],
        meaning: "The time from runnable to running.",
        build: |_, options| scheduler::trace("runq", 1 << series::RUNQ, options),
    },
    ReadyMade {
        names: &["offcpu", "off-cpu"],
        meaning: "The time blocked.",
        build: |_, options| scheduler::trace("offcpu", 1 << series::OFF_CPU, options),
    },
    ReadyMade {
        names: &["syscalls", "syscall"],
        meaning: "The time in each system call, with errors.",
        build: syscalls::trace,
    },
    ReadyMade {
        names: &["block"],
        meaning: "The time from a request for I/O to its end, by device.",
        build: block::trace,
    },
    ReadyMade {
        names: &["irq"],
        meaning: "The time in each interrupt's handler, and in each softirq.",
        build: irq::trace,
    },
];

const FUNCTIONS: [(&str, &str); 3] = [
    ("usdt:PATH:PROVIDER:NAME", "The hits of a probe that a program's author has placed."),
    ("func:PATH:SYMBOL", "The time in a function of a program or a library."),
    ("func:SYMBOL", "The time in a function of the kernel."),
];

pub fn find(typed: &str) -> Option<&'static ReadyMade> {
    ALL.iter().find(|it| it.names.iter().any(|name| name.eq_ignore_ascii_case(typed)))
}

/// Each name that `rperf hist` takes, other than a tracepoint's, with its meaning.
pub fn meanings() -> impl Iterator<Item = (&'static str, &'static str)> {
    ALL.iter().map(|it| (it.names[0], it.meaning)).chain(FUNCTIONS)
}
