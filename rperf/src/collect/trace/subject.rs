//! Turns what a user has named into a trace: for histograms, for stacks or for waits.

use std::time::Duration;

use rperf_common::trace::plan::{blocked, pairing, role, series, stacks};

use super::builder::{TraceBuilder, TraceOptions};
use super::memory::{self, HeapPlan};
use super::ready_made::{self, scheduler};
use super::tracepoint::Tracepoint;
use super::{Hook, Trace, function, point, usdt};
use crate::base::error::{Error, Result};
use crate::measure::event::Machine;
use crate::model::event_list::ListedEvent;
use crate::model::hist::series::Measure;
use crate::os::btf;

/// Whether `name` is of a function or a USDT probe.
pub fn names_probe(name: &str) -> bool {
    name.starts_with(function::PREFIX) || name.starts_with(usdt::PREFIX)
}

/// What a file or the kernel offers, if `name` is of a function or a USDT probe.
pub fn list(name: &str, details: bool) -> Option<Result<Vec<ListedEvent>>> {
    let functions = name.strip_prefix(function::PREFIX).map(|it| function::list(it, details));
    functions.or_else(|| name.strip_prefix(usdt::PREFIX).map(usdt::list))
}

pub fn for_histograms(machine: &Machine, what: &str, options: &TraceOptions) -> Result<Trace> {
    if let Some(ready_made) = ready_made::find(what.trim()) {
        return (ready_made.build)(machine, options);
    }
    let other_names: Vec<&str> = ready_made::meanings().map(|(name, _)| name).collect();
    point::histogram(machine, what.trim(), &TraceOptions { other_names: &other_names, ..*options })
}

/// The time from one tracepoint or probe to another, in one thread or with the same `matched` fields.
pub fn of_pair(
    machine: &Machine,
    [from, to]: [&str; 2],
    matched: &[String],
    options: &TraceOptions,
) -> Result<Trace> {
    let mut builder = TraceBuilder::new("", Measure::Duration);
    let start = point::add(&mut builder, machine, from, options, (0, role::START))?;
    let end = point::add(&mut builder, machine, to, options, (1, role::END))?;
    if start.title == end.title {
        return Err(Error::usage("`--from` and `--to` are the same tracepoint")
            .hint(format!("`rperf hist {}` gives the time between its hits", start.title)));
    }
    builder.name = format!("{} to {}", start.title, end.title);
    builder.series.push((builder.name.clone(), vec![start, end]));
    if matched.is_empty() {
        builder.hooks.push(Hook::ThreadExit);
    } else {
        builder.plan.pairing = pairing::FIELDS;
        builder.pair_by(matched)?;
    }
    builder.finish(options, None)
}

/// The waits for futexes, or for the kernel's own locks.
pub fn of_locks(machine: &Machine, in_kernel: bool) -> Result<Trace> {
    let id = |name: &str| Tracepoint::find(machine, name, &[]).map(|found| found[0].id);
    let mut builder = TraceBuilder::new("locks", Measure::Duration);
    builder.hooks.push(if in_kernel {
        id("lock:contention_begin")
            .map_err(|error| error.hint("the kernel's locks can be traced from Linux 5.19 on"))?;
        Hook::KernelLocks
    } else {
        let hint = |error: Error| {
            error.hint("run as root, on a kernel that is built with CONFIG_FTRACE_SYSCALLS")
        };
        let name =
            if cfg!(target_arch = "aarch64") { "__arm64_sys_futex" } else { "__x64_sys_futex" };
        Hook::Futexes {
            function: btf::with(|btf| btf.function_id(name)).flatten().map(|id| (name.into(), id)),
            tracepoints: [
                id("syscalls:sys_enter_futex").map_err(hint)?,
                id("syscalls:sys_exit_futex").map_err(hint)?,
            ],
        }
    });
    builder.finish(&TraceOptions::default(), None)
}

/// `distance` is the mean of the bytes between the heap's samples.
pub fn of_memory(heap: HeapPlan, distance: u64) -> Result<Trace> {
    let mut builder = TraceBuilder::new("--memory", Measure::Duration);
    (builder.plan.stacks, builder.plan.memory) = (stacks::KEYED, memory::plan(distance)?);
    builder.hooks.push(Hook::Memory(heap));
    builder.finish(&TraceOptions::default(), None)
}

/// Which waits are measured, and what is kept of them.
#[derive(Default)]
pub struct WaitOptions {
    /// Whether the time spent runnable counts too.
    pub is_wall: bool,
    pub shortest: Duration,
    /// Bits of [`blocked`], if not all.
    pub states: Option<u32>,
    pub with_wakers: bool,
    /// Calls or pairs, and the time that one must take for what happens within it to count.
    pub during: Option<(Trace, Duration)>,
}

/// Blocked time by stack.
pub fn of_waits(options: WaitOptions) -> Result<Trace> {
    let WaitOptions { is_wall, shortest, states, with_wakers, during } = options;
    let (name, runq) = if is_wall { ("wall", 1 << series::RUNQ) } else { ("off-cpu", 0) };
    let mut trace = scheduler::trace(name, 1 << series::OFF_CPU | runq, &TraceOptions::default())?;
    if let Some((mut spans, over)) = during {
        if spans.plan.probes[1].role != role::END
            || matches!(spans.plan.pairing, pairing::FIELDS | pairing::CPU)
        {
            return Err(Error::usage(format!(
                "`{}` has no start and end in one thread",
                spans.name
            ))
            .hint("give `--during` a `func:`, `syscalls`, or two tracepoints or probes as `A,B`"));
        }
        (spans.plan.has_spans, spans.plan.shortest_call) = (1, over.as_nanos() as u64);
        spans.plan.series = trace.plan.series;
        spans.hooks.append(&mut trace.hooks);
        trace = Trace { name: trace.name, ..spans };
    }
    trace.hooks.extend(with_wakers.then_some(Hook::Wakers));
    (trace.plan.stacks, trace.plan.has_wakers) = (stacks::COUNTED, with_wakers.into());
    (trace.plan.shortest_block, trace.plan.blocked_states) =
        (shortest.as_nanos() as u64, states.unwrap_or(blocked::ANY));
    Ok(trace)
}
