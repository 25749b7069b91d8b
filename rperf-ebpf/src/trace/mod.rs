//! The programs on tracepoints, probes and the scheduler.
//!
//! They can interrupt or preempt one another, so each event has working space of its own.

#![expect(clippy::needless_borrows_for_generic_args, reason = "a copy would go on the small stack")]

mod cells;
mod entries;
mod operand;
mod probe;
mod sched;
mod sleepers;
mod stacks;

use core::ffi::c_void;

use aya_ebpf::btf_maps::{Array, HashMap};
use aya_ebpf::helpers::generated::bpf_get_smp_processor_id;
use aya_ebpf::macros::btf_map;
use rperf_common::trace::plan::{Plan, TEXT_WORDS};
use rperf_common::trace::state::{Cell, Control, KeySlot, LEVELS, Occurrence, TraceCpu, Waiter};

use crate::atomic::Atomic;
use crate::maps::Shared;

#[unsafe(no_mangle)]
static PLAN: Plan = bytemuck::zeroed();

#[btf_map]
static CONTROL: Shared<Control> = Shared::new();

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
static PENDING: HashMap<u64, Occurrence, 1> = HashMap::new();

/// By the address of the task.
#[btf_map]
static WAITERS: HashMap<u64, Waiter, 1> = HashMap::new();

/// For each CPU and level.
#[btf_map]
static WORK: Array<Work, 1> = Array::new();

/// In a map, where the verifier tracks no values, and not on the small stack.
#[repr(C)]
struct Work {
    event: Occurrence,
    text: [u64; TEXT_WORDS],
    /// The address of the tracepoint's record.
    record: u64,
    /// That of the task that the event is of.
    task: u64,
    waiter: Waiter,
    /// Keeps each on cache lines of its own.
    padding: [u64; 8],
}

fn plan() -> &'static Plan {
    let plan = &raw const PLAN;
    // SAFETY: the static is valid. The compiler must not see through to its zeros, since the loader
    // replaces them.
    unsafe { &*(&raw const plan).read_volatile() }
}

/// The handling of one event. User space waits for its end before it empties a table.
struct Turn {
    context: *mut c_void,
    cpu: u32,
    level: u64,
    state: &'static mut TraceCpu,
    control: &'static mut Control,
    work: &'static mut Work,
}

impl Turn {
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

impl Drop for Turn {
    fn drop(&mut self) {
        self.state.levels.fetch_and(!(1 << self.level));
    }
}

/// The lowest that is free. The verifier cannot tell which, and so checks what follows only once.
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
