//! What can be traced, and the probes that each kind needs.

use std::time::Duration;

use rperf_common::trace::plan::{blocked, pairing, role, series, source, stacks};

use super::builder::{ProbeSpec, TraceBuilder, TraceOptions};
use super::field::{Field, FieldKind};
use super::{Hook, Trace, function};
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;
use crate::measure::event::Machine;
use crate::model::hist::series::{Measure, Series};

/// Each with its meaning.
pub const READY_MADE: [(&str, &str); 9] = [
    ("sched_switch", "The time on a CPU, blocked, and waiting for a CPU."),
    ("oncpu", "The time on a CPU, from one switch to the next."),
    ("runq", "The time from runnable to running."),
    ("offcpu", "The time blocked."),
    ("syscalls", "The time in each system call, with errors."),
    ("block", "The time from a request for I/O to its end, by device."),
    ("irq", "The time in each interrupt's handler, and in each softirq."),
    ("func:PATH:SYMBOL", "The time in a function of a program or a library."),
    ("func:SYMBOL", "The time in a function of the kernel."),
];

const SCHEDULERS: [(u32, &str); 3] =
    [(series::ON_CPU, "on-cpu"), (series::OFF_CPU, "off-cpu"), (series::RUNQ, "runq")];

pub fn for_histograms(machine: &Machine, what: &str, options: &TraceOptions) -> Result<Trace> {
    let what = what.trim();
    match what.to_ascii_lowercase().as_str() {
        "runq" | "runqlat" => return scheduler("runq", 1 << series::RUNQ, options),
        "offcpu" | "off-cpu" => return scheduler("offcpu", 1 << series::OFF_CPU, options),
        "oncpu" | "on-cpu" => return scheduler("oncpu", 1 << series::ON_CPU, options),
        "syscalls" | "syscall" => return system_calls(machine)?.finish(options, Some("syscall")),
        "block" => return block(machine)?.finish(options, Some("device")),
        "irq" => return interrupts(machine)?.finish(options, Some("irq")),
        // With a field of the tracepoint itself, it is traced as a plain tracepoint.
        "sched_switch" | "sched:sched_switch"
            if let Ok(trace) = scheduler("sched_switch", 0b111, options) =>
        {
            return Ok(trace);
        }
        _ => {}
    }
    if let Some(name) = what.strip_prefix("func:") {
        return function::builder(name, true, options)?.finish(options, None);
    }
    let (measure, role) = if options.value.is_some() {
        (Measure::Field, role::VALUE)
    } else {
        (Measure::Gap, role::GAP)
    };
    single(machine, what, measure, role, options.value)?.finish(options, None)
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
        None => single(machine, what, Measure::Field, role::STACK, options.value)?,
    };
    builder.plan.stacks = stacks::COUNTED;
    builder.finish(options, None)
}

/// Blocked time by stack, and with `is_wall` the time spent runnable too.
pub fn of_waits(is_wall: bool, shortest: Duration, states: u32) -> Result<Trace> {
    let (name, runq) = if is_wall { ("wall", 1 << series::RUNQ) } else { ("off-cpu", 0) };
    let mut trace = scheduler(name, 1 << series::OFF_CPU | runq, &TraceOptions::default())?;
    trace.plan.stacks = stacks::COUNTED;
    (trace.plan.shortest_block, trace.plan.blocked_states) = (shortest.as_nanos() as u64, states);
    Ok(trace)
}

fn scheduler(name: &str, wanted: u32, options: &TraceOptions) -> Result<Trace> {
    let mut builder = TraceBuilder::new(name, Measure::Duration);
    (builder.plan.series, builder.plan.blocked_states) = (wanted, blocked::ANY);
    builder.hooks.push(Hook::Scheduler);
    let probe = ProbeSpec { title: name.to_owned(), role: role::VALUE, fields: Vec::new() };
    builder.series.push((String::new(), vec![probe]));
    let mut trace = builder.finish(options, None)?;
    let model = trace.series.remove(0);
    let series = SCHEDULERS.into_iter().filter(|(number, _)| wanted >> number & 1 != 0);
    trace.series.extend(series.map(|(number, name)| Series {
        number,
        name: name.to_owned(),
        key_names: model.key_names.clone(),
        ..model
    }));
    trace.key_fields = vec![trace.key_fields.remove(0); trace.series.len()];
    Ok(trace)
}

fn single(
    machine: &Machine,
    name: &str,
    measure: Measure,
    role: u32,
    value: Option<&str>,
) -> Result<TraceBuilder> {
    let (probe, hook) = tracepoint(machine, name, 0, role)?;
    let name =
        value.map_or(probe.title.clone(), |value| format!("{}.{}", probe.title, value.trim()));
    let mut builder = TraceBuilder::new(&name, measure);
    builder.hooks.push(hook);
    builder.series.push((name, vec![probe]));
    Ok(builder)
}

fn add_pair(
    builder: &mut TraceBuilder,
    machine: &Machine,
    name: &str,
    [from, to]: [&str; 2],
) -> Result<()> {
    let first = 2 * builder.series.len();
    let (start, end) = (
        tracepoint(machine, from, first, role::START)?,
        tracepoint(machine, to, first + 1, role::END)?,
    );
    builder.hooks.extend([start.1, end.1]);
    builder.series.push((name.to_owned(), vec![start.0, end.0]));
    Ok(())
}

/// Keeps only these fields of the last pair: each by its new name, its kernel name, and its shape.
fn rename(builder: &mut TraceBuilder, names: &[(&str, &str, FieldKind)]) {
    let Some((_, probes)) = builder.series.last_mut() else { return };
    for probe in probes {
        probe.title.clone_from(&builder.name);
        let renamed = probe.fields.drain(..).filter_map(|field| {
            let &(name, _, shape) = names.iter().find(|(_, own, _)| *own == field.name)?;
            Some(Field { name: name.to_owned(), shape, ..field })
        });
        probe.fields = renamed.collect();
    }
}

fn system_calls(machine: &Machine) -> Result<TraceBuilder> {
    let mut builder = TraceBuilder::new("syscalls", Measure::Duration);
    add_pair(
        &mut builder,
        machine,
        "syscalls",
        ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"],
    )?;
    let arguments = FieldKind::Array { element: 8, is_signed: false };
    rename(
        &mut builder,
        &[
            ("syscall", "id", FieldKind::SystemCall),
            ("args", "args", arguments),
            ("ret", "ret", FieldKind::Number),
        ],
    );
    for field in builder.series[0].1.iter_mut().flat_map(|probe| &mut probe.fields) {
        match field.name.as_str() {
            "syscall" => field.operand.source = source::SYSTEM_CALL,
            "ret" => builder.plan.probes[1].value = field.operand,
            _ => {}
        }
    }
    // A new thread returns from a call that it never made.
    builder.plan.allows_unpaired_ends = 1;
    builder.hooks.push(Hook::ThreadExit);
    Ok(builder)
}

/// `block_getrq` fires in the task that will wait for the request. Any task may issue it.
fn block(machine: &Machine) -> Result<TraceBuilder> {
    let mut builder = TraceBuilder::new("block", Measure::Duration);
    add_pair(&mut builder, machine, "block", ["block:block_getrq", "block:block_rq_complete"])?;
    builder.plan.pairing = pairing::FIELDS;
    builder.pair_by(&["dev".to_owned(), "sector".to_owned()])?;
    let number = FieldKind::Number;
    rename(
        &mut builder,
        &[
            ("device", "dev", FieldKind::Device),
            ("rwbs", "rwbs", FieldKind::Text),
            ("error", "error", number),
        ],
    );
    let mut fields = builder.series[0].1[1].fields.iter();
    builder.plan.probes[1].value =
        fields.find(|it| it.name == "error").map(|it| it.operand).unwrap_or_default();
    Ok(builder)
}

fn interrupts(machine: &Machine) -> Result<TraceBuilder> {
    let mut builder = TraceBuilder::new("irq", Measure::Duration);
    builder.plan.pairing = pairing::CPU;
    add_pair(&mut builder, machine, "hardirq", ["irq:irq_handler_entry", "irq:irq_handler_exit"])?;
    rename(&mut builder, &[("irq", "name", FieldKind::Text)]);
    add_pair(&mut builder, machine, "softirq", ["irq:softirq_entry", "irq:softirq_exit"])?;
    rename(&mut builder, &[("irq", "vec", FieldKind::Softirq)]);
    Ok(builder)
}

/// Finds a tracepoint. Its subsystem may be left out if the name is unique.
fn tracepoint(
    machine: &Machine,
    typed: &str,
    probe: usize,
    role: u32,
) -> Result<(ProbeSpec, Hook)> {
    let tracefs = machine.tracepoints(|message, hint| Error::new(message).hint(hint))?;
    let typed = typed.trim().trim_start_matches("tracepoint:").replace('/', ":");
    let mut found =
        tracefs.matching(&if typed.contains(':') { typed.clone() } else { format!("*:{typed}") });
    if found.len() > 1 {
        let names: Vec<&str> = found.iter().take(5).map(|(name, _)| name.as_str()).collect();
        return Err(Error::usage(format!("`{typed}` matches {} tracepoints", found.len()))
            .hint(format!("give one, such as {}", names.join(", "))));
    }
    let (name, id) = found.pop().ok_or_else(|| {
        let ready = READY_MADE.iter().map(|(name, _)| (*name).to_owned());
        let known = ready.chain(tracefs.names().iter().cloned());
        let advice = "`rperf list tracepoint` and `rperf list hist` show what there is";
        Error::usage(format!("there is no tracepoint `{typed}`"))
            .hint(nearest_and(&typed, known, advice))
    })?;
    // A program on a dynamic probe gets registers, and no record.
    let is_probe = tracefs.is_probe(&name);
    let declarations = if is_probe { Vec::new() } else { tracefs.declarations(&name) };
    let fields =
        declarations.iter().filter_map(|it| Field::declared(it, name.starts_with("syscalls:")));
    Ok((
        ProbeSpec { title: name.clone(), role, fields: fields.collect() },
        Hook::Tracepoint { probe, name, id, is_probe },
    ))
}
