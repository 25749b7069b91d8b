//! The trace behind `rperf trace`: system calls, tracepoints and probes that each send a line.

use std::ops::Range;
use std::time::Duration;

use rperf_common::trace::line::{CALL_NUMBER, CallRule, LAST_CALL, PathOffsets, traits};
use rperf_common::trace::plan::{Operand, SYSTEM_CALLS, role, source, stacks};
use rperf_common::trace::site::RESULT;
use syscalls::Sysno;

use super::builder::{TraceBuilder, TraceOptions};
use super::field::{Field, FieldKind};
use super::probe_spec::ProbeSpec;
use super::scope::{ScopedFilter, Selector};
use super::system_calls::{self, SystemCall};
use super::tracepoint::Tracepoint;
use super::{FaultKind, Hook, Trace, faults, function, globs, point, usdt};
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;
use crate::measure::event::Machine;
use crate::model::hist::series::Measure;
use crate::os::btf::{self, Btf};

/// The plan's probes for what gets registers, and for tracepoints.
const PROBES: usize = 0;
const POINTS: usize = 2;

/// One `-e`, and the filters that are only for it.
pub struct EventList {
    /// Names and globs. A system call's may start with `!`.
    pub names: Vec<String>,
    pub filters: Vec<String>,
}

#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct LineOptions<'a> {
    pub events: &'a [EventList],
    /// The fields of tracepoints and probes that are the addresses of strings.
    pub strings: &'a [String],
    /// Whether all system calls are traced though `events` names only other things.
    pub with_all_calls: bool,
    pub faults: Option<FaultKind>,
    pub shortest: Duration,
    pub only_failures: bool,
    /// Whether system calls have lines, and whether they are added up.
    pub has_lines: bool,
    pub has_summary: bool,
}

/// Gives the system calls that it traces too.
pub fn of_lines(
    machine: &Machine,
    lines: &LineOptions,
    options: &TraceOptions,
) -> Result<(Trace, Vec<SystemCall>)> {
    let (events, names): (Vec<&String>, Vec<&String>) =
        lines.events.iter().flat_map(|list| &list.names).partition(|name| is_event(name));
    let mut builder = TraceBuilder::new("trace", Measure::Duration);
    let mut specs: [Vec<ProbeSpec>; 3] = Default::default();
    let mut added = Vec::new();
    for list in lines.events {
        let (first_site, mut own) = (builder.sites.all.len(), <[Vec<ProbeSpec>; 3]>::default());
        let options =
            TraceOptions { filters: &[options.filters, &list.filters].concat(), ..*options };
        for event in list.names.iter().filter(|name| is_event(name)) {
            add_event(&mut builder, &mut own, machine, event, &options)?;
        }
        specs.iter_mut().zip(&own).for_each(|(all, own)| all.extend_from_slice(own));
        added.push((first_site..builder.sites.all.len(), own));
    }
    specs[PROBES / 2].extend(lines.faults.map(|wanted| faults::add(&mut builder, wanted)));
    if builder.hooks.iter().filter(|it| matches!(it, Hook::KernelFunctions { .. })).count() > 1 {
        return Err(Error::usage("`-e` takes one name or glob of the kernel's functions")
            .hint("a glob may have several, as in `func:vfs_[rw]*`"));
    }
    lines.strings.iter().try_for_each(|name| read_as_string(&mut builder, name.trim()))?;
    let mut calls = Vec::new();
    if events.is_empty() && lines.faults.is_none() || !names.is_empty() || lines.with_all_calls {
        let (chosen, is_open) = choose(&names)?;
        calls.extend(chosen.into_iter().map(|call| SystemCall::describe(machine, call)));
        let mut rules = vec![CallRule::default(); LAST_CALL as usize + 2];
        rules.iter_mut().filter(|_| is_open).for_each(|rule| rule.traits = traits::WANTED);
        system_calls::all().for_each(|call| rules[call.id().cast_unsigned() as usize].traits = 0);
        for call in &calls {
            rules[call.number as usize] = call.rule();
        }
        builder.hooks.extend([Hook::ThreadExit, Hook::SystemCalls(rules)]);
        specs[SYSTEM_CALLS / 2].push(spec_of(&Vec::from_iter(&calls)));
        builder.plan.paths = btf::with(path_offsets).unwrap_or_else(|| Ok(bytemuck::zeroed()))?;
    } else if lines.has_summary || lines.only_failures || !lines.shortest.is_zero() {
        return Err(Error::usage(
            "`-s`, `--failure` and `--duration` are about system calls, and none is traced",
        )
        .hint("add `--syscalls`; `rperf hist` counts and times other events"));
    }
    for (list, (sites, own)) in lines.events.iter().zip(added) {
        if !list.filters.is_empty() {
            let filter = scoped(&mut builder, list, (&sites, own), &calls)?;
            builder.scoped.push(filter);
        }
    }
    for specs in specs {
        let common = (!specs.is_empty()).then(|| ProbeSpec::in_common(specs));
        builder.series.push((String::new(), Vec::from_iter(common)));
    }
    let mut trace = builder.finish(options, None)?;
    let plan = &mut trace.plan;
    (plan.own_pid, plan.shortest_call) = (std::process::id(), lines.shortest.as_nanos() as u64);
    (plan.has_lines, plan.wants_only_failures) =
        (lines.has_lines.into(), lines.only_failures.into());
    plan.stacks = if options.takes_stacks { stacks::KEYED } else { stacks::NONE };
    if lines.has_summary {
        let [comm, tid] = [(source::COMM, 16), (source::TID, 8)].map(|(source, size)| Operand {
            source,
            size,
            ..Operand::default()
        });
        plan.probes[SYSTEM_CALLS].key[..3].copy_from_slice(&[
            comm,
            tid,
            argument(CALL_NUMBER, source::UNSIGNED),
        ]);
        plan.part_starts[..3].copy_from_slice(&[0, 2, 3]);
        (plan.key_words, plan.cells, plan.keys) = (4, 1 << 17, 1 << 15);
    }
    Ok((trace, calls))
}

fn is_event(name: &str) -> bool {
    name.contains(':')
}

/// The filters of a `list` that has added those `sites` and `specs`. `calls` are all that are traced.
fn scoped(
    builder: &mut TraceBuilder,
    list: &EventList,
    (sites, specs): (&Range<usize>, [Vec<ProbeSpec>; 3]),
    calls: &[SystemCall],
) -> Result<ScopedFilter> {
    let specs = (0..).step_by(2).zip(specs).filter(|(_, specs)| !specs.is_empty());
    let mut specs: Vec<_> = specs.map(|(probe, all)| (probe, ProbeSpec::in_common(all))).collect();
    let selectors = specs.iter().map(|it| Selector::of_sites(&mut builder.sites, it.0, sites));
    let mut selectors = selectors.collect::<Result<Vec<_>>>()?;
    let names: Vec<&String> = list.names.iter().filter(|name| !is_event(name)).collect();
    let mut own_calls: Vec<&SystemCall> = Vec::new();
    if !names.is_empty() {
        let (chosen, _) = choose(&names)?;
        own_calls.extend(
            calls
                .iter()
                .filter(|call| chosen.iter().any(|it| it.id().cast_unsigned() == call.number)),
        );
        if own_calls.is_empty() {
            return Err(Error::usage(format!("`-e {}` leaves no call to filter", names[0]))
                .hint("put `--filter` after the calls that it is for, or before the first `-e`"));
        } else if own_calls.len() == calls.len() {
            selectors.push(Selector::of_probe(SYSTEM_CALLS));
        } else {
            selectors.extend(own_calls.iter().map(|call| Selector::of_call(call.number.into())));
        }
        specs.push((SYSTEM_CALLS, spec_of(&own_calls)));
    }
    if sites.len() == builder.sites.all.len() && own_calls.len() == calls.len() {
        selectors.clear();
    }
    Ok(ScopedFilter { filters: list.filters.clone(), specs, selectors })
}

/// `specs` has a list for every second probe of the plan.
fn add_event(
    builder: &mut TraceBuilder,
    specs: &mut [Vec<ProbeSpec>],
    machine: &Machine,
    name: &str,
    options: &TraceOptions,
) -> Result<()> {
    if let Some(typed) = name.strip_prefix(function::PREFIX) {
        specs[PROBES / 2].extend(function::add(builder, typed, options, role::LINE)?);
    } else if name.starts_with(usdt::PREFIX) {
        specs[PROBES / 2].push(point::add(builder, machine, name, options, (PROBES, role::LINE))?);
    } else {
        for tracepoint in Tracepoint::find(machine, name, &[])? {
            let probe = if tracepoint.is_probe { PROBES } else { POINTS };
            specs[probe / 2].push(tracepoint.add(builder, (probe, role::LINE)));
        }
    }
    Ok(())
}

fn read_as_string(builder: &mut TraceBuilder, name: &str) -> Result<()> {
    let mut in_programs = Vec::new();
    for hook in &builder.hooks {
        if let Hook::Uprobes { uprobes, .. } = hook {
            in_programs.extend(uprobes.iter().map(|uprobe| uprobe.site));
        }
    }
    let mut is_found = false;
    for (index, site) in (0..).zip(&mut builder.sites.all) {
        let source =
            if in_programs.contains(&index) { source::USER_TEXT } else { source::KERNEL_TEXT };
        for field in site.fields.iter_mut().filter(|field| field.name == name) {
            is_found |= field.as_string(source).map(|string| *field = string).is_some();
        }
    }
    is_found.then_some(()).ok_or_else(|| {
        Error::usage(format!("no probe or tracepoint of `-e` has an address in `{name}`"))
            .hint("write it like `--str arg0`; `rperf list --details NAME` shows the fields")
    })
}

/// The calls that `names` stand for, and whether those that have no name are among them. As in perf, a
/// `!` before the first name turns the whole list around.
fn choose(names: &[&String]) -> Result<(Vec<Sysno>, bool)> {
    let is_open = names.first().is_none_or(|first| first.starts_with('!'));
    let mut chosen: Vec<Sysno> = system_calls::all().filter(|_| is_open).collect();
    for typed in names {
        // strace's way to say it.
        let name = typed.trim_start_matches("trace=").trim_start_matches('!');
        let pattern = globs::pattern(name)?;
        let matching: Vec<Sysno> =
            system_calls::all().filter(|it| pattern.matches(it.name())).collect();
        if matching.is_empty() {
            let advice = "a glob such as `'*open*'` chooses several, and a tracepoint has its subsystem, as in `sched:sched_switch`";
            return Err(Error::usage(format!("there is no system call `{name}`"))
                .hint(nearest_and(name, system_calls::all().map(|it| it.name().into()), advice)));
        }
        chosen.retain(|call| !matching.contains(call));
        chosen.extend(matching.into_iter().filter(|_| !is_open && !typed.starts_with('!')));
    }
    Ok((chosen, is_open))
}

fn argument(index: usize, source: u32) -> Operand {
    Operand { source, offset: 8 * index as u32, size: 8, origin: 0 }
}

/// The fields of `hist syscalls`, and the parameters that all the `calls` have alike.
fn spec_of(calls: &[&SystemCall]) -> ProbeSpec {
    let field = |name: &str, operand, shape| Field { name: name.into(), operand, shape };
    let all = Operand { size: 8 * CALL_NUMBER as u32, ..argument(0, source::UNSIGNED) };
    let mut fields = vec![
        field("syscall", argument(CALL_NUMBER, source::UNSIGNED), FieldKind::SystemCall),
        field("args", all, FieldKind::Array { element: 8, is_signed: false }),
        field("ret", argument(RESULT, source::SIGNED), FieldKind::Number),
    ];
    let shared = calls.iter().take(1).flat_map(|first| &first.parameters);
    fields.extend(shared.filter(|own| calls.iter().all(|it| it.parameters.contains(own))).cloned());
    ProbeSpec {
        strings: source::USER_TEXT,
        ..ProbeSpec::new("the system calls", role::LINE, fields)
    }
}

fn path_offsets(btf: &Btf) -> Result<PathOffsets> {
    let bytes =
        |structure: &str, field: &str| btf.required_bits(structure, field).map(|bits| bits / 8);
    Ok(PathOffsets {
        task_files: bytes("task_struct", "files")?,
        files_fdt: bytes("files_struct", "fdt")?,
        fdtable_max_fds: bytes("fdtable", "max_fds")?,
        fdtable_fd: bytes("fdtable", "fd")?,
        file_path: bytes("file", "f_path")?,
        dentry_parent: bytes("dentry", "d_parent")?,
        dentry_name: bytes("dentry", "d_name")?,
        vfsmount_root: bytes("vfsmount", "mnt_root")?,
        mount_mnt: bytes("mount", "mnt")?,
        mount_parent: bytes("mount", "mnt_parent")?,
        mount_mountpoint: bytes("mount", "mnt_mountpoint")?,
        inode_mode: bytes("inode", "i_mode")?,
        mm_env_end: bytes("mm_struct", "env_end")?,
        padding: 0,
    })
}
