//! The kernel's generic events, under the names that `perf` gives them.

use crate::sys::perf_event::abi;

pub struct Entry {
    /// The usual name, then its aliases.
    pub names: &'static [&'static str],
    pub kind: u32,
    pub config: u32,
}

const fn software(names: &'static [&'static str], config: u32) -> Entry {
    Entry { names, kind: abi::PERF_TYPE_SOFTWARE, config }
}

const fn hardware(names: &'static [&'static str], config: u32) -> Entry {
    Entry { names, kind: abi::PERF_TYPE_HARDWARE, config }
}

const EVENTS: &[Entry] = &[
    software(&["cpu-clock"], abi::PERF_COUNT_SW_CPU_CLOCK),
    software(&["task-clock"], abi::PERF_COUNT_SW_TASK_CLOCK),
    software(&["page-faults", "faults"], abi::PERF_COUNT_SW_PAGE_FAULTS),
    software(&["minor-faults"], abi::PERF_COUNT_SW_PAGE_FAULTS_MIN),
    software(&["major-faults"], abi::PERF_COUNT_SW_PAGE_FAULTS_MAJ),
    software(&["context-switches", "cs"], abi::PERF_COUNT_SW_CONTEXT_SWITCHES),
    software(&["cpu-migrations", "migrations"], abi::PERF_COUNT_SW_CPU_MIGRATIONS),
    software(&["alignment-faults"], abi::PERF_COUNT_SW_ALIGNMENT_FAULTS),
    software(&["emulation-faults"], abi::PERF_COUNT_SW_EMULATION_FAULTS),
    software(&["cgroup-switches"], abi::PERF_COUNT_SW_CGROUP_SWITCHES),
    hardware(&["cycles", "cpu-cycles"], abi::PERF_COUNT_HW_CPU_CYCLES),
    hardware(&["instructions"], abi::PERF_COUNT_HW_INSTRUCTIONS),
    hardware(&["cache-references"], abi::PERF_COUNT_HW_CACHE_REFERENCES),
    hardware(&["cache-misses"], abi::PERF_COUNT_HW_CACHE_MISSES),
    hardware(&["branches", "branch-instructions"], abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    hardware(&["branch-misses"], abi::PERF_COUNT_HW_BRANCH_MISSES),
    hardware(&["bus-cycles"], abi::PERF_COUNT_HW_BUS_CYCLES),
    hardware(
        &["stalled-cycles-frontend", "idle-cycles-frontend"],
        abi::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
    ),
    hardware(
        &["stalled-cycles-backend", "idle-cycles-backend"],
        abi::PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
    ),
    hardware(&["ref-cycles"], abi::PERF_COUNT_HW_REF_CPU_CYCLES),
];

/// How alike two names must be, out of 1, for one to be taken as a slip for the other.
const ALIKE: f64 = 0.6;

pub fn find(name: &str) -> Option<&'static Entry> {
    EVENTS.iter().find(|entry| entry.names.contains(&name))
}

pub fn names() -> Vec<&'static str> {
    EVENTS.iter().map(|entry| entry.names[0]).collect()
}

pub fn nearest(name: &str) -> Option<&'static str> {
    let known = EVENTS.iter().flat_map(|entry| entry.names);
    known
        .map(|known| (strsim::normalized_damerau_levenshtein(name, known), *known))
        .filter(|(likeness, _)| *likeness >= ALIKE)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, known)| known)
}
