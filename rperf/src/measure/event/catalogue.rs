//! The kernel's generic events and rperf's tool events, under perf's names.

use super::description::Tool;
use crate::model::event_names::aliases_of;
use crate::os::perf_event::abi;

pub struct GenericEvent<T> {
    pub name: &'static str,
    pub value: T,
    pub meaning: &'static str,
}

const fn named<T>(name: &'static str, value: T, meaning: &'static str) -> GenericEvent<T> {
    GenericEvent { name, value, meaning }
}

impl<T> GenericEvent<T> {
    /// The usual name, then its aliases.
    fn names(&self) -> impl Iterator<Item = &'static str> + use<T> {
        [self.name].into_iter().chain(aliases_of(self.name))
    }
}

#[rustfmt::skip]
pub const HARDWARE: &[GenericEvent<u32>] = &[
    named("branch-instructions", abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
        "Branch instructions that were completed."),
    named("branch-misses", abi::PERF_COUNT_HW_BRANCH_MISSES,
        "Branches that were predicted wrongly."),
    named("bus-cycles", abi::PERF_COUNT_HW_BUS_CYCLES,
        "Cycles of the bus, whose clock is not the core's."),
    named("cache-misses", abi::PERF_COUNT_HW_CACHE_MISSES,
        "Misses of a cache, most often the last level."),
    named("cache-references", abi::PERF_COUNT_HW_CACHE_REFERENCES,
        "Accesses to the cache of cache-misses."),
    named("cpu-cycles", abi::PERF_COUNT_HW_CPU_CYCLES,
        "Cycles of the core while it is not halted, at whatever frequency it runs."),
    named("instructions", abi::PERF_COUNT_HW_INSTRUCTIONS,
        "Instructions that were completed."),
    named("ref-cycles", abi::PERF_COUNT_HW_REF_CPU_CYCLES,
        "Cycles at a fixed frequency while the core is not halted."),
    named("stalled-cycles-backend", abi::PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
        "Cycles in which instructions waited for data or for an execution unit."),
    named("stalled-cycles-frontend", abi::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
        "Cycles in which no instruction had been fetched and decoded."),
];

#[rustfmt::skip]
pub const SOFTWARE: &[GenericEvent<u32>] = &[
    named("alignment-faults", abi::PERF_COUNT_SW_ALIGNMENT_FAULTS,
        "Unaligned accesses that the kernel had to fix up."),
    named("bpf-output", abi::PERF_COUNT_SW_BPF_OUTPUT,
        "Carries the output of BPF programs, and counts nothing."),
    named("cgroup-switches", abi::PERF_COUNT_SW_CGROUP_SWITCHES,
        "Context switches to a task of another cgroup."),
    named("context-switches", abi::PERF_COUNT_SW_CONTEXT_SWITCHES,
        "Times that a task left a CPU, to wait or because it was preempted."),
    named("cpu-clock", abi::PERF_COUNT_SW_CPU_CLOCK,
        "Time on a CPU, by that CPU's timer."),
    named("cpu-migrations", abi::PERF_COUNT_SW_CPU_MIGRATIONS,
        "Times that a task moved to another CPU."),
    named("dummy", abi::PERF_COUNT_SW_DUMMY,
        "Carries sideband records, and counts nothing."),
    named("emulation-faults", abi::PERF_COUNT_SW_EMULATION_FAULTS,
        "Instructions that the kernel had to emulate."),
    named("major-faults", abi::PERF_COUNT_SW_PAGE_FAULTS_MAJ,
        "Page faults that waited for storage."),
    named("minor-faults", abi::PERF_COUNT_SW_PAGE_FAULTS_MIN,
        "Page faults that were served from memory."),
    named("page-faults", abi::PERF_COUNT_SW_PAGE_FAULTS,
        "All page faults."),
    named("task-clock", abi::PERF_COUNT_SW_TASK_CLOCK,
        "Time on a CPU, by the task's own clock."),
];

pub const TOOLS: &[GenericEvent<Tool>] = &[
    named("duration_time", Tool::Duration, "The time that went by."),
    named("user_time", Tool::User, "CPU time in user space, by the kernel's accounting."),
    named("system_time", Tool::System, "CPU time in the kernel, by its own accounting."),
];

pub fn find<T: Copy>(table: &[GenericEvent<T>], name: &str) -> Option<T> {
    let is_it =
        |entry: &&GenericEvent<T>| entry.names().any(|known| known.eq_ignore_ascii_case(name));
    table.iter().find(is_it).map(|entry| entry.value)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    let generic = HARDWARE.iter().chain(SOFTWARE).flat_map(GenericEvent::names);
    generic.chain(TOOLS.iter().flat_map(GenericEvent::names))
}
