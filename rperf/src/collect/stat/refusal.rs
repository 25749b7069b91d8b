//! The errors for when the kernel refuses to count.

use std::io;

use log::debug;
use nix::libc;

use super::slots::Spot;
use crate::base::diagnostics::warn_once;
use crate::base::error::Error;
use crate::measure::event::{self, EventSpec};
use crate::os::descriptors;
use crate::os::perf_event::paranoia;

/// Descriptors for all that is not an event.
const SPARE_DESCRIPTORS: usize = 32;

pub fn user_space_only() -> String {
    let level = paranoia().map_or("unknown".to_owned(), |level| level.to_string());
    format!(
        "counting user space only (`:u`): perf_event_paranoid is {level}, and the kernel's share \
         needs 1 or less, or sudo"
    )
}

/// Whether the event exists, but what it needs is taken.
pub fn is_busy(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::EBUSY | libc::ENOSPC))
}

/// Warns where `<not supported>` alone would mislead.
pub fn explain_unsupported(event: &EventSpec, cause: &io::Error, fits_alone: bool) {
    let name = &event.name;
    if fits_alone {
        warn_once(format!(
            "`{name}` does not fit in its group; `:W` after the group lets it be split up"
        ));
    } else if is_busy(cause) {
        warn_once(format!("`{name}` is not counted, since its counter is in use"));
    } else {
        debug!("the kernel's answer to `{name}`: {cause}");
    }
}

pub fn too_many_files(events: usize) -> Error {
    let (limit, needed) = (descriptors::raise_limit().unwrap_or(0), events + SPARE_DESCRIPTORS);
    Error::new(format!(
        "cannot open {events} counters: that needs {needed} open files, and the hard limit is \
         {limit}"
    ))
    .hint(format!(
        "count fewer events or threads, or raise the limit as root: `ulimit -n {needed}`"
    ))
}

pub fn explain(event: &EventSpec, spot: Spot, cause: &io::Error) -> Error {
    let (place, needed) = match spot {
        Spot::Cpu(_) => ("on whole CPUs".to_owned(), 0),
        Spot::Thread(_) if !event.modifiers.counts_user() => ("in the kernel".to_owned(), 1),
        Spot::Thread(thread) => (format!("in task {thread}"), 2),
    };
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::new(format!("cannot count `{}` {place}: {cause}", event.name))
    };
    match paranoia() {
        None => refuse(cause).hint("the kernel must be built with CONFIG_PERF_EVENTS"),
        Some(_) if !event::is_forbidden(cause) => {
            refuse(cause).hint("`-vv` prints the attributes that the kernel refused")
        }
        Some(level) => {
            let (cause, hint) = event::why_forbidden(level, needed);
            refuse(&cause).hint(hint)
        }
    }
}
