//! The probes on a tracepoint, or on a pair of them.

use rperf_common::trace::plan::role;

use super::builder::{ProbeSpec, TraceBuilder, TraceOptions};
use super::field::{Field, FieldKind};
use super::{Hook, Trace};
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;
use crate::measure::event::Machine;
use crate::model::hist::series::Measure;

pub struct Tracepoint {
    name: String,
    id: u64,
    /// Whether it is a dynamic kprobe or uprobe.
    is_probe: bool,
    fields: Vec<Field>,
}

impl Tracepoint {
    /// Its subsystem may be left out if the name is unique. A spelling hint may also be one of the
    /// `other_names`.
    pub fn find(machine: &Machine, typed: &str, other_names: &[&str]) -> Result<Self> {
        let tracefs = machine.tracepoints(|message, hint| Error::new(message).hint(hint))?;
        let typed = typed.trim().trim_start_matches("tracepoint:").replace('/', ":");
        let mut found = tracefs.matching(&if typed.contains(':') {
            typed.clone()
        } else {
            format!("*:{typed}")
        });
        if found.len() > 1 {
            let names: Vec<&str> = found.iter().take(5).map(|(name, _)| name.as_str()).collect();
            return Err(Error::usage(format!("`{typed}` matches {} tracepoints", found.len()))
                .hint(format!("give one, such as {}", names.join(", "))));
        }
        let (name, id) = found.pop().ok_or_else(|| {
            let others = other_names.iter().map(|&name| name.to_owned());
            let known = others.chain(tracefs.names().iter().cloned());
            let advice = "`rperf list tracepoint` and `rperf list hist` show what there is";
            Error::usage(format!("there is no tracepoint `{typed}`"))
                .hint(nearest_and(&typed, known, advice))
        })?;
        // A program on a dynamic probe gets registers, and no record.
        let is_probe = tracefs.is_probe(&name);
        let declarations = if is_probe { Vec::new() } else { tracefs.declarations(&name) };
        let fields =
            declarations.iter().filter_map(|it| Field::declared(it, name.starts_with("syscalls:")));

        let fields = fields.collect();
        Ok(Self { name, id, is_probe, fields })
    }

    /// A histogram of the field that `--value` names, or else of the time between hits.
    pub fn histogram(self, options: &TraceOptions) -> Result<Trace> {
        let (measure, role) = if options.value.is_some() {
            (Measure::Field, role::VALUE)
        } else {
            (Measure::Gap, role::GAP)
        };
        self.builder(measure, role, options.value).finish(options, None)
    }

    /// Starts a trace of this tracepoint alone.
    pub fn builder(self, measure: Measure, role: u32, value: Option<&str>) -> TraceBuilder {
        let name =
            value.map_or(self.name.clone(), |value| format!("{}.{}", self.name, value.trim()));
        let (probe, hook) = self.probe(0, role);
        let mut builder = TraceBuilder::new(&name, measure);
        builder.hooks.push(hook);
        builder.series.push((name, vec![probe]));
        builder
    }

    fn probe(self, probe: usize, role: u32) -> (ProbeSpec, Hook) {
        let Self { name, id, is_probe, fields } = self;
        (
            ProbeSpec { title: name.clone(), role, fields },
            Hook::Tracepoint { probe, name, id, is_probe },
        )
    }
}

/// Adds a series of the times from one tracepoint to another.
pub fn add_pair(
    builder: &mut TraceBuilder,
    machine: &Machine,
    name: &str,
    [from, to]: [&str; 2],
) -> Result<()> {
    let first = 2 * builder.series.len();
    let (start, end) = (
        Tracepoint::find(machine, from, &[])?.probe(first, role::START),
        Tracepoint::find(machine, to, &[])?.probe(first + 1, role::END),
    );
    builder.hooks.extend([start.1, end.1]);
    builder.series.push((name.to_owned(), vec![start.0, end.0]));
    Ok(())
}

/// Keeps only these fields of the last pair: each by its new name, its kernel name, and its kind.
pub fn keep_fields(builder: &mut TraceBuilder, names: &[(&str, &str, FieldKind)]) {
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
