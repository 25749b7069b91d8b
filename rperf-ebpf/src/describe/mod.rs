//! Turns the current task and its stacks into the key that they are counted by.

mod arguments;
mod scratch;

use rperf_common::counts::{CpuState, FROM_CALLERS};
use rperf_common::record::{SpillRecord, TaskRecord, kind};

pub use self::scratch::{SCRATCH, Scratch};
use crate::arch;
use crate::kernel::task::{self, KernelTask};
use crate::ring::{CpuRing, Full};
use crate::table;

/// Where the event fired.
#[derive(Clone, Copy)]
pub enum Site {
    User(u64),
    Kernel(u64),
    /// A tracepoint has no registers of its own. Without a value here, the compiler would pass an
    /// unset register, which the verifier refuses.
    Tracepoint(u64),
}

impl Site {
    pub const TRACEPOINT: Self = Self::Tracepoint(FROM_CALLERS);

    /// From the registers that a program's context starts with.
    pub fn of(context: *const u64) -> Self {
        // SAFETY: the context starts with `pt_regs`. The verifier wants each word read whole.
        let register = |index: usize| unsafe { context.add(index).read_volatile() };
        let address = register(arch::IP);
        if arch::in_user_mode(register) { Self::User(address) } else { Self::Kernel(address) }
    }
}

/// Fills in the key of `scratch.sample`, and sends whichever of its task and stacks are new. With
/// `HAS_RUNTIMES` it only begins the walk of the user stack.
#[inline(never)]
pub fn describe<const HAS_RUNTIMES: bool>(
    site: Site,
    scratch: &mut Scratch,
    ring: &mut CpuRing,
) -> Result<(), Full> {
    let Scratch { task, sample, registers, walker, arguments, .. } = scratch;
    let now = sample.count.first;
    sample.count.key = bytemuck::zeroed();
    let key = &mut sample.count.key;

    task::describe_current(&mut task.task);
    key.task = define_task(task, ring)?;

    match site {
        Site::User(address) => key.user_leaf = address,
        Site::Kernel(address) | Site::Tracepoint(address) => {
            key.kernel_leaf = address;
            let has_leaf = matches!(site, Site::Kernel(_));
            key.kernel_callers = walker.callers.stack.kernel(has_leaf, ring)?;
            if !KernelTask::current().has_user_stack() {
                return Ok(());
            }
        }
    }
    if config!(keeps_arguments) != 0 && config!(reads_stacks) != 0 {
        arguments::send(&task.task, arguments, ring);
    }
    task::read_user_registers(registers);
    arch::begin(&mut walker.frame, registers);
    // The kernel's workers within a process, such as io_uring's, have no user address.
    if registers[arch::IP] != 0 {
        walker.begin(&task.task, now);
        // A precise event has already set an earlier instruction than the interrupted one.
        if key.user_leaf == 0 {
            key.user_leaf = registers[arch::IP];
        }
        if !HAS_RUNTIMES {
            walker.walk();
            key.user_callers = walker.callers.stack.define(ring)?;
        }
    }
    Ok(())
}

/// Sends the task if it is new, and gives its id.
#[inline(always)]
pub fn define_task(record: &mut TaskRecord, ring: &mut CpuRing) -> Result<u64, Full> {
    (record.kind, record.id) = (kind::TASK, record.task.id(config!(seed)));
    ring.define(record.id, record, size_of::<TaskRecord>()).map(|()| record.id)
}

/// Sends an unfinished walk for a user-space unwind, and says whether it did. If the ring is full,
/// the sample keeps the callers found so far.
pub fn defer_to_user_space(
    state: &mut CpuState,
    scratch: &mut Scratch,
    ring: &mut CpuRing,
) -> bool {
    let Scratch { sample, walker, copier, .. } = scratch;
    if sample.count.key.user_leaf == 0 {
        return false;
    }
    state.walked += 1;
    if !walker.is_waiting() {
        return false;
    }
    state.unfinished += 1;
    ring.used = true;
    let is_sent = copier.send(ring.context, walker, &sample.count).is_ok();
    state.uncopied += u64::from(!is_sent);
    is_sent
}

/// Adds the sample to its CPU's table, or spills it to the ring. A timeline tries the ring first, so
/// a full ring costs a sample only its time.
pub fn count(
    cpu: u32,
    state: &mut CpuState,
    sample: &mut SpillRecord,
    ring: &mut CpuRing,
) -> Result<(), Full> {
    if config!(keeps_times) != 0 {
        sample.kind = kind::SPILL;
        let is_kept = ring.send(sample, size_of::<SpillRecord>()).is_ok()
            || table::add(cpu, state, &sample.count);
        return if is_kept { Ok(()) } else { Err(Full) };
    }
    if !table::add(cpu, state, &sample.count) {
        sample.kind = kind::SPILL;
        ring.send(sample, size_of::<SpillRecord>())?;
        state.spilled += 1;
    }
    Ok(())
}
