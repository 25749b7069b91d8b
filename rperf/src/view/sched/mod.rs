//! The tables of `rperf sched`, in the columns of `perf sched`.

pub mod latency;
pub mod summary;
pub mod timehist;

use crate::base::text::printable;
use crate::model::sched::tasks::SchedTask;

/// The width of a column of tasks.
const NAME: usize = 30;

/// Cut to the microsecond.
fn seconds(nanoseconds: u64) -> String {
    format!("{}.{:06}", nanoseconds / 1_000_000_000, nanoseconds / 1000 % 1_000_000)
}

/// Cut to the microsecond.
fn milliseconds(nanoseconds: u64) -> String {
    format!("{}.{:03}", nanoseconds / 1_000_000, nanoseconds / 1000 % 1000)
}

/// Like `make[7]`, or `worker[8/7]` for a thread that is not its process's first.
fn name(task @ SchedTask { comm, tid, pid, .. }: &SchedTask) -> String {
    match pid {
        _ if task.is_idle() => "<idle>".into(),
        Some(pid) if pid != tid => format!("{}[{tid}/{pid}]", printable(comm)),
        _ => format!("{}[{tid}]", printable(comm)),
    }
}

fn rule(length: usize) -> String {
    "-".repeat(length)
}
