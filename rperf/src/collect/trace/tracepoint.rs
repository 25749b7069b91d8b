//! The probes on the kernel's tracepoints.

use rperf_common::trace::plan::{role, source};
use rperf_common::trace::site::ProbeSite;

use super::builder::TraceBuilder;
use super::field::{Field, FieldKind};
use super::probe_spec::ProbeSpec;
use super::{Hook, arguments, globs};
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;
use crate::measure::event::Machine;

pub struct Tracepoint {
    name: String,
    pub id: u64,
    /// Whether it is a dynamic kprobe or uprobe.
    pub is_probe: bool,
    fields: Vec<Field>,
}

impl Tracepoint {
    /// Those of a name or a glob. The subsystem may be left out if the name is unique. A spelling hint
    /// may also be one of the `other_names`.
    pub fn find(machine: &Machine, typed: &str, other_names: &[&str]) -> Result<Vec<Self>> {
        let tracefs = machine.tracepoints(|message, hint| Error::new(message).hint(hint))?;
        let typed = typed.trim().trim_start_matches("tracepoint:").replace('/', ":");
        let found = tracefs.matching(&if typed.contains(':') {
            typed.clone()
        } else {
            format!("*:{typed}")
        });
        if found.len() > 1 && !globs::is_glob(&typed) {
            let names: Vec<&str> = found.iter().take(5).map(|(name, _)| name.as_str()).collect();
            return Err(Error::usage(format!("`{typed}` matches {} tracepoints", found.len()))
                .hint(format!("give one, such as {}", names.join(", "))));
        } else if found.is_empty() {
            let others = other_names.iter().map(|&name| name.to_owned());
            let known = others.chain(tracefs.names().iter().cloned());
            let advice = "`rperf list tracepoint` and `rperf list hist` show what there is";
            return Err(Error::usage(format!("there is no tracepoint `{typed}`"))
                .hint(nearest_and(&typed, known, advice)));
        }
        globs::check_places(&typed, found.len())?;
        let described = found.into_iter().map(|(name, id)| {
            // A program on a dynamic probe gets registers, and no record.
            let is_probe = tracefs.is_probe(&name);
            let declarations = if is_probe { Vec::new() } else { tracefs.declarations(&name) };
            let is_call = name.starts_with("syscalls:");
            let fields =
                declarations.iter().filter_map(|it| Field::declared(it, is_call)).collect();
            Self { name, id, is_probe, fields }
        });
        Ok(described.collect())
    }

    /// Adds its hook for the plan's `probe`.
    pub fn add(self, builder: &mut TraceBuilder, (probe, role): (usize, u32)) -> ProbeSpec {
        let Self { name, id, is_probe, fields } = self;
        let (shape, fields) = match role {
            role::LINE => arguments::of_record(&fields),
            _ => (ProbeSite::default(), fields),
        };
        let site = builder.sites.add(probe, &name, &shape, fields.clone());
        let is_call = name.starts_with("syscalls:") || name.starts_with("raw_syscalls:");
        let spec = ProbeSpec {
            has_arguments: role == role::LINE,
            strings: if is_call { source::USER_TEXT } else { source::KERNEL_TEXT },
            ..ProbeSpec::new(&name, role, fields)
        };
        builder.hooks.push(Hook::Tracepoint { probe, name, id, is_probe, site });
        spec
    }
}

/// Adds the hooks of a tracepoint or a glob of them.
pub fn add(
    builder: &mut TraceBuilder,
    machine: &Machine,
    (typed, other_names): (&str, &[&str]),
    place: (usize, u32),
) -> Result<ProbeSpec> {
    let found = Tracepoint::find(machine, typed, other_names)?;
    let spec = ProbeSpec::in_common(found.into_iter().map(|it| it.add(builder, place)).collect());
    let is_glob = globs::is_glob(typed);
    Ok(if is_glob { ProbeSpec { title: typed.trim().into(), is_glob, ..spec } } else { spec })
}

/// Adds a series of the times from one tracepoint to another.
pub fn add_pair(
    builder: &mut TraceBuilder,
    machine: &Machine,
    name: &str,
    [from, to]: [&str; 2],
) -> Result<()> {
    let first = 2 * builder.series.len();
    let start = add(builder, machine, (from, &[]), (first, role::START))?;
    let end = add(builder, machine, (to, &[]), (first + 1, role::END))?;
    builder.series.push((name.to_owned(), vec![start, end]));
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
