//! The tracepoints that are recorded, with their formats.

use crate::base::error::{Error, Result};
use crate::measure::event::Machine;

pub const SUBSYSTEM: &str = "sched";

pub const FORK: &str = "sched_process_fork";

/// In the order in which they are enabled.
const NAMES: [&str; 6] = [
    FORK,
    "sched_wakeup_new",
    "sched_migrate_task",
    "sched_waking",
    "sched_stat_runtime",
    "sched_switch",
];

pub struct RecordedTracepoint {
    pub name: &'static str,
    pub id: u64,
    pub format: String,
    /// Those of its event on each CPU.
    pub sample_ids: Vec<u64>,
}

pub fn find(machine: &Machine) -> Result<Vec<RecordedTracepoint>> {
    let tracefs = machine.tracepoints(|message, hint| Error::new(message).hint(hint))?;
    let find = |name: &'static str| {
        let full = format!("{SUBSYSTEM}:{name}");
        let (id, format) =
            tracefs.id(&full).zip(tracefs.read(&full, "format")).ok_or_else(|| {
                Error::new(format!("this kernel has no tracepoint {full}"))
                    .hint("`rperf doctor` tells what works here")
            })?;
        Ok(RecordedTracepoint { name, id, format, sample_ids: Vec::new() })
    };
    NAMES.into_iter().map(find).collect()
}
