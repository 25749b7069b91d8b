//! What can be traced, and the probes that each kind needs.

use std::time::Duration;

use rperf_common::trace::plan::{blocked, pairing, role, series, source, stacks};

use super::builder::{Draft, Probe, Wishes};
use super::field::{Field, Shape};
use super::{Hook, Trace, function};
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;
use crate::measure::event::Machine;
use crate::model::hist::series::{Measure, Series};

/// Each with its meaning.
pub const READY_MADE: [(&str, &str); 9] = [
    ("sched_switch", "The time on a CPU, blocked, and waiting for a CPU."),
    ("oncpu", "The length of a turn on a CPU."),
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

pub fn for_histograms(machine: &Machine, what: &str, wishes: &Wishes) -> Result<Trace> {
    let what = what.trim();
    match what.to_ascii_lowercase().as_str() {
        "runq" | "runqlat" => return scheduler("runq", 1 << series::RUNQ, wishes),
        "offcpu" | "off-cpu" => return scheduler("offcpu", 1 << series::OFF_CPU, wishes),
        "oncpu" | "on-cpu" => return scheduler("oncpu", 1 << series::ON_CPU, wishes),
        "syscalls" | "syscall" => return system_calls(machine)?.finish(wishes, Some("syscall")),
        "block" => return block(machine)?.finish(wishes, Some("device")),
        "irq" => return interrupts(machine)?.finish(wishes, Some("irq")),
        // With any field of its own, it is a tracepoint like the others.
        "sched_switch" | "sched:sched_switch"
            if let Ok(trace) = scheduler("sched_switch", 0b111, wishes) =>
        {
            return Ok(trace);
        }
        _ => {}
    }
    if let Some(name) = what.strip_prefix("func:") {
        return function::draft(name, true, wishes)?.finish(wishes, None);
    }
    let (measure, role) = if wishes.value.is_some() {
        (Measure::Field, role::VALUE)
    } else {
        (Measure::Gap, role::GAP)
    };
    single(machine, what, measure, role, wishes.value)?.finish(wishes, None)
}

/// The time from one tracepoint to another, in one thread or with the same `matched` fields.
pub fn of_pair(
    machine: &Machine,
    names: [&str; 2],
    matched: &[String],
    wishes: &Wishes,
) -> Result<Trace> {
    let mut draft = Draft::new("", Measure::Duration);
    add_pair(&mut draft, machine, "", names)?;
    let (name, probes) = &mut draft.series[0];
    if probes[0].title == probes[1].title {
        return Err(Error::usage("`--from` and `--to` are the same tracepoint")
            .hint(format!("`rperf hist {}` gives the time between its hits", probes[0].title)));
    }
    *name = format!("{} to {}", probes[0].title, probes[1].title);
    draft.name.clone_from(name);
    if matched.is_empty() {
        draft.hooks.push(Hook::ThreadExit);
    } else {
        draft.plan.pairing = pairing::FIELDS;
        draft.pair_by(matched)?;
    }
    draft.finish(wishes, None)
}

/// A tracepoint or a function, whose hits are counted by their stacks.
pub fn for_stacks(machine: &Machine, what: &str, wishes: &Wishes) -> Result<Trace> {
    let mut draft = match what.strip_prefix("func:") {
        Some(name) => function::draft(name, false, wishes)?,
        None => single(machine, what, Measure::Field, role::STACK, wishes.value)?,
    };
    draft.plan.stacks = stacks::COUNTED;
    draft.finish(wishes, None)
}

/// Blocked time by stack, and with `is_wall` the time spent runnable too.
pub fn of_waits(is_wall: bool, shortest: Duration, states: u32) -> Result<Trace> {
    let (name, runq) = if is_wall { ("wall", 1 << series::RUNQ) } else { ("off-cpu", 0) };
    let mut trace = scheduler(name, 1 << series::OFF_CPU | runq, &Wishes::default())?;
    trace.plan.stacks = stacks::COUNTED;
    (trace.plan.shortest_block, trace.plan.blocked_states) = (shortest.as_nanos() as u64, states);
    Ok(trace)
}

fn scheduler(name: &str, wanted: u32, wishes: &Wishes) -> Result<Trace> {
    let mut draft = Draft::new(name, Measure::Duration);
    (draft.plan.series, draft.plan.blocked_states) = (wanted, blocked::ANY);
    draft.hooks.push(Hook::Scheduler);
    let probe = Probe { title: name.to_owned(), role: role::VALUE, fields: Vec::new() };
    draft.series.push((String::new(), vec![probe]));
    let mut trace = draft.finish(wishes, None)?;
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
) -> Result<Draft> {
    let (probe, hook) = tracepoint(machine, name, 0, role)?;
    let name =
        value.map_or(probe.title.clone(), |value| format!("{}.{}", probe.title, value.trim()));
    let mut draft = Draft::new(&name, measure);
    draft.hooks.push(hook);
    draft.series.push((name, vec![probe]));
    Ok(draft)
}

fn add_pair(draft: &mut Draft, machine: &Machine, name: &str, [from, to]: [&str; 2]) -> Result<()> {
    let first = 2 * draft.series.len();
    let (start, end) = (
        tracepoint(machine, from, first, role::START)?,
        tracepoint(machine, to, first + 1, role::END)?,
    );
    draft.hooks.extend([start.1, end.1]);
    draft.series.push((name.to_owned(), vec![start.0, end.0]));
    Ok(())
}

/// Leaves the last pair only these fields: each by its new name, its own, and its shape.
fn rename(draft: &mut Draft, names: &[(&str, &str, Shape)]) {
    let Some((_, probes)) = draft.series.last_mut() else { return };
    for probe in probes {
        probe.title.clone_from(&draft.name);
        let renamed = probe.fields.drain(..).filter_map(|field| {
            let &(name, _, shape) = names.iter().find(|(_, own, _)| *own == field.name)?;
            Some(Field { name: name.to_owned(), shape, ..field })
        });
        probe.fields = renamed.collect();
    }
}

fn system_calls(machine: &Machine) -> Result<Draft> {
    let mut draft = Draft::new("syscalls", Measure::Duration);
    add_pair(&mut draft, machine, "syscalls", ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"])?;
    let arguments = Shape::Array { element: 8, is_signed: false };
    rename(
        &mut draft,
        &[
            ("syscall", "id", Shape::SystemCall),
            ("args", "args", arguments),
            ("ret", "ret", Shape::Number),
        ],
    );
    for field in draft.series[0].1.iter_mut().flat_map(|probe| &mut probe.fields) {
        match field.name.as_str() {
            "syscall" => field.operand.source = source::SYSTEM_CALL,
            "ret" => draft.plan.probes[1].value = field.operand,
            _ => {}
        }
    }
    // A new thread returns from a call that it never made.
    draft.plan.expects_strays = 1;
    draft.hooks.push(Hook::ThreadExit);
    Ok(draft)
}

/// A request is made in the task that will wait for it. It may be issued by any.
fn block(machine: &Machine) -> Result<Draft> {
    let mut draft = Draft::new("block", Measure::Duration);
    add_pair(&mut draft, machine, "block", ["block:block_getrq", "block:block_rq_complete"])?;
    draft.plan.pairing = pairing::FIELDS;
    draft.pair_by(&["dev".to_owned(), "sector".to_owned()])?;
    let number = Shape::Number;
    rename(
        &mut draft,
        &[
            ("device", "dev", Shape::Device),
            ("rwbs", "rwbs", Shape::Text),
            ("error", "error", number),
        ],
    );
    let mut fields = draft.series[0].1[1].fields.iter();
    draft.plan.probes[1].value =
        fields.find(|it| it.name == "error").map(|it| it.operand).unwrap_or_default();
    Ok(draft)
}

fn interrupts(machine: &Machine) -> Result<Draft> {
    let mut draft = Draft::new("irq", Measure::Duration);
    draft.plan.pairing = pairing::CPU;
    add_pair(&mut draft, machine, "hardirq", ["irq:irq_handler_entry", "irq:irq_handler_exit"])?;
    rename(&mut draft, &[("irq", "name", Shape::Text)]);
    add_pair(&mut draft, machine, "softirq", ["irq:softirq_entry", "irq:softirq_exit"])?;
    rename(&mut draft, &[("irq", "vec", Shape::Softirq)]);
    Ok(draft)
}

/// The subsystem may be left out where the name is unique.
fn tracepoint(machine: &Machine, typed: &str, probe: usize, role: u32) -> Result<(Probe, Hook)> {
    let tracefs = machine.tracepoints(|message, hint| Error::new(message).hint(hint))?;
    let typed = typed.trim().trim_start_matches("tracepoint:").replace('/', ":");
    let mut found =
        tracefs.matching(&if typed.contains(':') { typed.clone() } else { format!("*:{typed}") });
    if found.len() > 1 {
        let names: Vec<&str> = found.iter().take(5).map(|(name, _)| name.as_str()).collect();
        return Err(Error::usage(format!("`{typed}` fits {} tracepoints", found.len()))
            .hint(format!("give one, such as {}", names.join(", "))));
    }
    let (name, id) = found.pop().ok_or_else(|| {
        let ready = READY_MADE.iter().map(|(name, _)| (*name).to_owned());
        let known = ready.chain(tracefs.names().iter().cloned());
        let advice = "`rperf list tracepoint` and `rperf list hist` show what there is";
        Error::usage(format!("there is no tracepoint `{typed}`"))
            .hint(nearest_and(&typed, known, advice))
    })?;
    // A program on one of those gets registers, and no record.
    let is_probe = tracefs.is_probe(&name);
    let declarations = if is_probe { Vec::new() } else { tracefs.declarations(&name) };
    let fields =
        declarations.iter().filter_map(|it| Field::declared(it, name.starts_with("syscalls:")));
    Ok((
        Probe { title: name.clone(), role, fields: fields.collect() },
        Hook::Tracepoint { probe, name, id, is_probe },
    ))
}
