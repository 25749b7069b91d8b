//! The probes of `func:`, which time a function or read its arguments.

mod kernel;
mod program;
mod specs;

pub use self::specs::PREFIX;
use super::builder::{TraceBuilder, TraceOptions};
use super::probe_spec::ProbeSpec;
use crate::base::error::Result;
use crate::model::event_list::ListedEvent;
use crate::model::profile::names;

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
