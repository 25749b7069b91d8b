//! The sizes of the maps. One that a run does not use has a single entry.

use rperf_common::config::Config;
use rperf_common::trace::memory::BLOCK_SET_BITS;
use rperf_common::trace::plan::{TracePlan, role};
use rperf_common::trace::state::{CALL_SET_BITS, LEVELS};

use crate::collect::sampling::Sampling;
use crate::collect::trace::Hook;

/// The most open starts, and the most threads that the scheduler's programs follow.
const MOST_PENDING: u32 = 1 << 15;
const MOST_WAITERS: u32 = 1 << 16;

/// `cpus` is one more than the highest CPU that is sampled, and `all_cpus` than the highest possible one.
pub fn of_maps(
    sampling: &Sampling,
    config: &Config,
    plan: &TracePlan,
    [cpus, all_cpus]: [u32; 2],
) -> Vec<(&'static str, u32)> {
    let has_starts = plan.probes[0].role == role::GAP || plan.probes[1].role == role::END;
    let size = |is_used: bool, entries: u32| if is_used { entries } else { 1 };
    let (has_stacks, allows_runtimes) = (sampling.takes_stacks(), config.allows_runtimes != 0);
    let hooks = || sampling.trace.iter().flat_map(|trace| &trace.hooks);
    let has_locks = hooks().any(|it| matches!(it, Hook::Futexes { .. } | Hook::KernelLocks));
    let has_calls = hooks().any(|it| matches!(it, Hook::SystemCalls(_)));
    let heap = sampling.heap();
    let has_heap = heap.is_some_and(|it| !it.probes.is_empty());
    let has_lines = plan.own_pid != 0;
    let sites = sampling.trace.as_ref().map_or(0, |trace| trace.sites.all.len() as u32);
    vec![
        ("TRACE_CPUS", all_cpus),
        ("WORK", all_cpus * LEVELS),
        ("CELLS", (2 * plan.cells).max(1)),
        ("USED", (2 * plan.cells).max(1)),
        ("KEYS", (2 * plan.keys).max(1)),
        ("PENDING", size(has_starts, MOST_PENDING)),
        ("CALLS", size(plan.has_plain_calls != 0, 1 << CALL_SET_BITS)),
        ("WAITERS", size(plan.series != 0, MOST_WAITERS)),
        ("WAKERS", size(plan.has_wakers != 0, MOST_PENDING)),
        ("SPANS", size(plan.has_spans != 0, MOST_PENDING)),
        ("SITES", sites.max(1)),
        ("LOCKERS", size(has_locks, MOST_PENDING)),
        ("QUEUES", size(has_locks, MOST_PENDING)),
        ("MEMORY_CPUS", size(heap.is_some(), all_cpus)),
        ("PAGES", 1 << plan.memory.page_set_bits),
        ("BLOCKS", size(has_heap, 1 << BLOCK_SET_BITS)),
        ("ALLOCATING", size(has_heap && heap.is_some_and(|it| it.preload.is_none()), MOST_PENDING)),
        ("IN_CALLS", size(has_calls, MOST_WAITERS)),
        ("LINE_WORK", size(has_lines, all_cpus * LEVELS)),
        ("LINES", size(has_lines, all_cpus)),
        ("CPUS", cpus),
        ("SCRATCH", size(has_stacks, cpus)),
        ("RUNTIME_WALKS", size(allows_runtimes, cpus)),
        ("JIT_WALKS", size(allows_runtimes, cpus)),
        ("RINGS", cpus),
        ("COPIES", cpus),
        ("COUNTS", size(has_stacks, cpus * 2 * config.slots)),
        ("KNOWN", size(has_stacks || has_lines, config.known)),
    ]
}
