//! The times that a thread is on a CPU, blocked and runnable.

use rperf_common::trace::plan::{blocked, role, series};

use crate::base::error::Result;
use crate::collect::trace::builder::{TraceBuilder, TraceOptions};
use crate::collect::trace::probe_spec::ProbeSpec;
use crate::collect::trace::{Hook, Trace, point};
use crate::measure::event::Machine;
use crate::model::hist::series::{Measure, Series};

const SERIES: [(u32, &str); 3] =
    [(series::ON_CPU, "on-cpu"), (series::OFF_CPU, "off-cpu"), (series::RUNQ, "runq")];

/// All three times. If the options name a field of `sched_switch`, it is a plain tracepoint instead.
pub fn all_states(machine: &Machine, options: &TraceOptions) -> Result<Trace> {
    trace("sched_switch", 0b111, options)
        .or_else(|_| point::histogram(machine, "sched:sched_switch", options))
}

/// `wanted` has a bit for each of [`series`].
pub fn trace(name: &str, wanted: u32, options: &TraceOptions) -> Result<Trace> {
    let mut builder = TraceBuilder::new(name, Measure::Duration);
    (builder.plan.series, builder.plan.blocked_states) = (wanted, blocked::ANY);
    builder.hooks.push(Hook::Scheduler);
    let probe = ProbeSpec::new(name, role::VALUE, Vec::new());
    builder.series.push((String::new(), vec![probe]));
    let mut trace = builder.finish(options, None)?;
    let model = trace.series.remove(0);
    let series = SERIES.into_iter().filter(|(number, _)| wanted >> number & 1 != 0);
    trace.series.extend(series.map(|(number, name)| Series {
        number,
        name: name.to_owned(),
        key_names: model.key_names.clone(),
        ..model
    }));
    trace.key_fields = vec![trace.key_fields.remove(0); trace.series.len()];
    Ok(trace)
}
