//! The programs on tracepoints, probes and the scheduler.
//!
//! They can interrupt or preempt one another, so each event has working space of its own.

#![expect(clippy::needless_borrows_for_generic_args, reason = "a copy would go on the small stack")]

mod arguments;
mod calls;
mod cells;
mod entries;
mod lines;
mod locks;
mod memory;
mod operand;
mod probe;
mod sched;
mod sleepers;
pub mod spans;
mod stacks;
mod values;
mod wakers;

use core::ffi::c_void;

use aya_ebpf::btf_maps::{Array, HashMap, LruHashMap};
use aya_ebpf::helpers::generated::bpf_get_smp_processor_id;
use aya_ebpf::macros::btf_map;
use rperf_common::trace::lock::{Locker, Queue};
use rperf_common::trace::memory::Acquisition;
use rperf_common::trace::plan::{GLOB_WORDS, Glob, TEXT_WORDS, TracePlan};
use rperf_common::trace::site::{MOST_ARGUMENTS, ProbeSite};
use rperf_common::trace::state::{
    Cell, ControlBlock, KeySlot, LEVELS, OpenCalls, Span, TraceCpu, TraceEvent, Waiter,
    WakeupRecord,
};

use crate::helper::atomic::Atomic;
use crate::maps::Shared;
use crate::runtime::handover::Twins;

#[unsafe(no_mangle)]
static PLAN: TracePlan = bytemuck::zeroed();

#[btf_map]
static CONTROL: Shared<ControlBlock> = Shared::new();

#[btf_map]
static TRACE_CPUS: Shared<TraceCpu> = Shared::new();

#[btf_map]
static CELLS: Shared<Cell> = Shared::new();

/// The indexes of the cells in use.
#[btf_map]
static USED: Shared<u64> = Shared::new();

#[btf_map]
static KEYS: Shared<KeySlot> = Shared::new();

/// The starts that wait for their ends.
#[btf_map]
static PENDING: HashMap<u64, TraceEvent, 1> = HashMap::new();

/// The starts of [`calls`].
#[btf_map]
static CALLS: Shared<OpenCalls> = Shared::new();

/// The target's threads, by the address of their `task_struct`.
#[btf_map]
static WAITERS: HashMap<u64, Waiter, 1> = HashMap::new();

/// The last wake-up of each of those threads.
#[btf_map]
static WAKERS: HashMap<u64, WakeupRecord, 1> = HashMap::new();

/// The span that each of those threads is in.
#[btf_map]
static SPANS: HashMap<u64, Span, 1> = HashMap::new();

#[btf_map]
static SITES: Shared<ProbeSite> = Shared::new();

#[btf_map]
static LOCKERS: HashMap<u64, Locker, 1> = HashMap::new();

/// Nothing tells when a futex is no more, so those that were used least recently make room.
#[btf_map]
static QUEUES: LruHashMap<u64, Queue, 1> = LruHashMap::new();

/// One for each CPU and nesting level.
#[btf_map]
static WORK: Array<Workspace, 1> = Array::new();

#[btf_map]
static POINT_TWINS: Twins = Twins::new();

#[btf_map]
static PROBE_TWINS: Twins = Twins::new();

#[btf_map]
static FAULT_TWINS: Twins = Twins::new();

#[btf_map]
static FENTRY_TWINS: Twins = Twins::new();

#[btf_map]
static FEXIT_TWINS: Twins = Twins::new();

#[btf_map]
static RAW_TWINS: Twins = Twins::new();

#[btf_map]
static FUTEX_TWINS: Twins = Twins::new();

/// One event's working space. It is in a map, where the verifier tracks no values.
#[repr(C)]
struct Workspace {
    event: TraceEvent,
    text: [u64; TEXT_WORDS],
    /// A string that is being matched, its pattern, and the states that it has reached.
    globbed: [u64; GLOB_WORDS],
    glob: Glob,
    glob_states: u64,
    /// The address of the tracepoint's record.
    record: u64,
    /// The address of the event's `task_struct`.
    task: u64,
    waiter: Waiter,
    /// The state in which a task leaves its CPU.
    state: u64,
    /// The index of the probe's site, and the number of its name.
    site: u64,
    name: u64,
    /// What a start and its end have in common.
    pair: u64,
    arguments: [u64; MOST_ARGUMENTS],
    registers: [u64; crate::arch::WORDS],
    wakeup: WakeupRecord,
    locker: Locker,
    acquisition: Acquisition,
    /// Keeps workspaces on separate cache lines.
    padding: [u64; 7],
}

fn plan() -> &'static TracePlan {
    let plan = &raw const PLAN;
    // SAFETY: the static is valid. The compiler must not see through to its zeros, since the loader
    // replaces them.
    unsafe { &*(&raw const plan).read_volatile() }
}

/// The handling of one event. User space waits for it to end before it drains a table.
struct Handler {
    context: *mut c_void,
    cpu: u32,
    level: u64,
    state: &'static mut TraceCpu,
    control: &'static mut ControlBlock,
    work: &'static mut Workspace,
}

impl Handler {
    #[inline(always)]
    fn begin(context: *mut c_void) -> Option<Self> {
        // SAFETY: the values are in their maps. What is shared is changed atomically, and the level
        // that is taken makes the working space this event's own.
        unsafe {
            let cpu = bpf_get_smp_processor_id();
            let (state, control) =
                (&mut *TRACE_CPUS.get_ptr_mut(cpu)?, &mut *CONTROL.get_ptr_mut(0)?);
            let level = take_level(state);
            let work =
                WORK.get_ptr_mut(cpu * LEVELS + level as u32).filter(|_| level < LEVELS.into());
            let Some(work) = work else {
                state.skipped.fetch_add(1);
                return None;
            };
            Some(Self { context, cpu, level, state, control, work: &mut *work })
        }
    }

    /// Whether what happens here and now is to be counted.
    fn counts(&self) -> bool {
        self.state.is_target != 0 && self.control.started.load() != 0
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        self.state.levels.fetch_and(!(1 << self.level));
    }
}

/// Takes the lowest free nesting level. The verifier cannot tell which, and so checks the code
/// after it only once.
#[inline(never)]
fn take_level(state: &mut TraceCpu) -> u64 {
    for _ in 0..LEVELS {
        let seen = state.levels.load();
        let lowest_free = !seen & seen.wrapping_add(1) & ((1 << LEVELS) - 1);
        if state.levels.fetch_or(lowest_free) & lowest_free == 0 {
            return lowest_free.wrapping_sub(1).count_ones().into();
        }
    }
    LEVELS.into()
}
