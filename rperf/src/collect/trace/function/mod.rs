//! The probes of `func:`, which time a function or read its arguments.

mod kernel;
mod program;

use rperf_common::trace::plan::role;
use rperf_common::trace::site::RESULT;

use super::arguments::Value;
use super::builder::{TraceBuilder, TraceOptions};
use super::probe_spec::ProbeSpec;
use crate::base::error::Result;
use crate::model::event_list::ListedEvent;
use crate::model::profile::names;

pub const PREFIX: &str = "func:";

/// Adds the hooks of the plan's first probe, which has `role`. If that starts a pair, the second ends it.
/// `typed` is `PATH:SYMBOL`, `FILE+0xSTART` or `SYMBOL`.
pub fn add(
    builder: &mut TraceBuilder,
    typed: &str,
    options: &TraceOptions,
    role: u32,
) -> Result<Vec<ProbeSpec>> {
    let probes = match split(typed) {
        Some((path, symbol)) => program::add(builder, typed, (path, symbol), options, role)?,
        None => kernel::add(builder, typed, role)?,
    };
    builder.plan.pairs_by_site = probes[0].is_glob.into();
    Ok(probes)
}

/// `typed` is a path, or what [`add`] takes. With `details`, each function has its arguments.
pub fn list(typed: &str, details: bool) -> Result<Vec<ListedEvent>> {
    match split(typed) {
        Some((path, symbol)) => program::list(path, symbol, details),
        None => match kernel::list(typed, details) {
            Ok(found) if !found.is_empty() || super::globs::is_glob(typed) => Ok(found),
            _ => program::list(typed, "*", details),
        },
    }
}

/// The path and the symbol, unless it is the kernel's.
fn split(typed: &str) -> Option<(&str, &str)> {
    let with_path = typed.split_once(':').filter(|(_, rest)| !rest.starts_with(':'));
    with_path.or_else(|| Some((names::split_offset(typed)?.0, typed.rsplit('/').next()?)))
}

/// The probes of functions with these values: the entry, and if `role` starts a pair, the return.
fn probes(title: &str, role: u32, functions: &[Vec<Value>], strings: u32) -> Vec<ProbeSpec> {
    let common = |role: u32, is_result: bool| {
        let specs = functions.iter().map(|values| {
            let own = values.iter().filter(|it| (it.index == RESULT) == is_result).cloned();
            ProbeSpec::of_values(title, role, &own.collect::<Vec<Value>>(), strings)
        });
        ProbeSpec::in_common(specs.collect())
    };
    let end = starts_pair(role).then(|| common(role::END, true));
    [common(role, false)].into_iter().chain(end).collect()
}

fn starts_pair(role: u32) -> bool {
    matches!(role, role::START | role::FIRST_START)
}
