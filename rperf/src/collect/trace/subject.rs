//! Turns what a user has named into a trace: for histograms, for stacks or for waits.

use std::time::Duration;

use rperf_common::trace::plan::{pairing, role, series, stacks};

use super::builder::{TraceBuilder, TraceOptions};
use super::ready_made::{self, scheduler};
use super::tracepoint::{Tracepoint, add_pair};
use super::{Hook, Trace, function};
use crate::base::error::{Error, Result};
use crate::measure::event::Machine;
use crate::model::hist::series::Measure;

pub fn for_histograms(machine: &Machine, what: &str, options: &TraceOptions) -> Result<Trace> {
    let what = what.trim();
    if let Some(ready_made) = ready_made::find(what) {
        (ready_made.build)(machine, options)
    } else if let Some(name) = what.strip_prefix("func:") {
        function::builder(name, true, options)?.finish(options, None)
    } else {
        let others: Vec<&str> = ready_made::meanings().map(|(name, _)| name).collect();
        Tracepoint::find(machine, what, &others)?.histogram(options)
    }
}

/// The time from one tracepoint to another, in one thread or with the same `matched` fields.
pub fn of_pair(
    machine: &Machine,
    names: [&str; 2],
    matched: &[String],
    options: &TraceOptions,
) -> Result<Trace> {
    let mut builder = TraceBuilder::new("", Measure::Duration);
    add_pair(&mut builder, machine, "", names)?;
    let (name, probes) = &mut builder.series[0];
    if probes[0].title == probes[1].title {
        return Err(Error::usage("`--from` and `--to` are the same tracepoint")
            .hint(format!("`rperf hist {}` gives the time between its hits", probes[0].title)));
    }
    *name = format!("{} to {}", probes[0].title, probes[1].title);
    builder.name.clone_from(name);
    if matched.is_empty() {
        builder.hooks.push(Hook::ThreadExit);
    } else {
        builder.plan.pairing = pairing::FIELDS;
        builder.pair_by(matched)?;
    }
    builder.finish(options, None)
}

/// A tracepoint or a function, whose hits are counted by their stacks.
pub fn for_stacks(machine: &Machine, what: &str, options: &TraceOptions) -> Result<Trace> {
    let mut builder = match what.strip_prefix("func:") {
        Some(name) => function::builder(name, false, options)?,
        None => Tracepoint::find(machine, what, &[])?.builder(
            Measure::Field,
            role::STACK,
            options.value,
        ),
    };
    builder.plan.stacks = stacks::COUNTED;
    builder.finish(options, None)
}

/// Blocked time by stack, and with `is_wall` the time spent runnable too.
pub fn of_waits(is_wall: bool, shortest: Duration, states: u32) -> Result<Trace> {
    let (name, runq) = if is_wall { ("wall", 1 << series::RUNQ) } else { ("off-cpu", 0) };
    let mut trace = scheduler::trace(name, 1 << series::OFF_CPU | runq, &TraceOptions::default())?;
    trace.plan.stacks = stacks::COUNTED;
    (trace.plan.shortest_block, trace.plan.blocked_states) = (shortest.as_nanos() as u64, states);
    Ok(trace)
}
