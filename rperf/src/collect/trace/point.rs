//! The traces of one tracepoint, probe or function, or of one glob.

use rperf_common::trace::plan::{Operand, role, source, stacks};

use super::builder::{TraceBuilder, TraceOptions};
use super::probe_spec::ProbeSpec;
use super::tracepoint::Tracepoint;
use super::{Trace, function, tracepoint, usdt};
use crate::base::error::{Error, Result};
use crate::measure::event::Machine;
use crate::model::hist::series::Measure;

/// A histogram of the field that `--value` names. Else it is of a function's time, or of the time
/// between hits.
pub fn histogram(machine: &Machine, what: &str, options: &TraceOptions) -> Result<Trace> {
    let (measure, role) = match (options.value, what.starts_with(function::PREFIX)) {
        (Some(_), _) => (Measure::Field, role::VALUE),
        (None, true) => (Measure::Duration, role::START),
        (None, false) => (Measure::Gap, role::GAP),
    };
    of_one(machine, what, options, measure, role)?.finish(options, None)
}

/// A tracepoint, a probe or a function, whose hits are counted by their stacks.
pub fn for_stacks(machine: &Machine, what: &str, options: &TraceOptions) -> Result<Trace> {
    let mut builder = of_one(machine, what, options, Measure::Field, role::STACK)?;
    builder.plan.stacks = stacks::COUNTED;
    builder.finish(options, None)
}

/// Any number of tracepoints under one `title`. Their hits are counted apart, by [`super::Sites::names`].
pub fn for_stacks_of_each(
    machine: &Machine,
    title: &str,
    names: &[String],
    options: &TraceOptions,
) -> Result<Trace> {
    let (mut builder, mut specs) = (TraceBuilder::new(title, Measure::Field), Vec::new());
    for name in names {
        for found in Tracepoint::find(machine, name, &[])? {
            if found.is_probe {
                return Err(Error::usage(format!(
                    "cannot sample `{name}`, a dynamic probe, among so many tracepoints"
                ))
                .hint("give a narrower glob; `-e func:PATH:GLOB` needs no probes to be made"));
            }
            specs.push(found.add(&mut builder, (0, role::STACK)));
        }
    }
    let spec = ProbeSpec { title: title.to_owned(), ..ProbeSpec::in_common(specs) };
    builder.series.push((builder.name.clone(), vec![spec]));
    (builder.plan.stacks, builder.plan.counts_by_site) = (stacks::COUNTED, 1);
    let mut trace = builder.finish(options, None)?;
    if let Some(value) = options.value {
        trace.sites.names = names.iter().map(|name| format!("{name}.{}", value.trim())).collect();
    }
    Ok(trace)
}

/// The hits of a probe or a function, in cells whose key is the CPU or the thread.
pub fn for_counts(
    machine: &Machine,
    what: &str,
    options: &TraceOptions,
    by_thread: bool,
) -> Result<Trace> {
    let mut trace =
        of_one(machine, what, options, Measure::Field, role::VALUE)?.finish(options, None)?;
    let (plan, source) = (&mut trace.plan, if by_thread { source::TID } else { source::CPU });
    plan.probes[0].key[0] = Operand { source, size: 8, ..Operand::default() };
    (plan.key_words, plan.cells, plan.keys) = (1, 1 << 15, 1 << 15);
    Ok(trace)
}

fn of_one(
    machine: &Machine,
    what: &str,
    options: &TraceOptions,
    measure: Measure,
    role: u32,
) -> Result<TraceBuilder> {
    let mut builder = TraceBuilder::new("", measure);
    let probes = if let Some(typed) = what.strip_prefix(function::PREFIX) {
        let role = if options.mentions("retval") { role::START } else { role };
        function::add(&mut builder, typed, options, role)?
    } else {
        vec![add(&mut builder, machine, what, options, (0, role))?]
    };
    let title = &probes[0].title;
    builder.name = options.value.map_or(title.clone(), |value| format!("{title}.{}", value.trim()));
    builder.series.push((builder.name.clone(), probes));
    Ok(builder)
}

/// Adds the hooks of a tracepoint or a USDT probe, for the plan's probe of that index and role.
pub fn add(
    builder: &mut TraceBuilder,
    machine: &Machine,
    typed: &str,
    options: &TraceOptions,
    place: (usize, u32),
) -> Result<ProbeSpec> {
    if typed.trim().starts_with(function::PREFIX) {
        return Err(Error::usage(format!("`{typed}` has a start and an end of its own"))
            .hint("name it alone; a pair is of two tracepoints or USDT probes"));
    } else if let Some(typed) = typed.trim().strip_prefix(usdt::PREFIX) {
        return usdt::add(builder, typed, options, place);
    }
    tracepoint::add(builder, machine, (typed, options.other_names), place)
}
