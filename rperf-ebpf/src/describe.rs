//! Turns the current task and its stacks into the key that they are counted by.

use rperf_common::counts::{CpuState, FROM_CALLERS};
use rperf_common::record::{SpillRecord, TaskRecord, kind};

use crate::maps::Scratch;
use crate::ring::{Full, Ring};
use crate::task::{self, KernelTask};
use crate::{arch, arguments, table};

/// Where the event came.
#[derive(Clone, Copy)]
pub enum Place {
    User(u64),
    Kernel(u64),
    /// A tracepoint has no registers of its own. Without a value here, the compiler would pass an
    /// unset register, which the verifier refuses.
    Tracepoint(u64),
}

impl Place {
    pub const TRACEPOINT: Self = Self::Tracepoint(FROM_CALLERS);

    /// By the registers that a program's context starts with.
    pub fn of(context: *const u64) -> Self {
        // SAFETY: they are there. The verifier wants each read whole.
        let register = |index: usize| unsafe { context.add(index).read_volatile() };
        let address = register(arch::IP);
        if arch::in_user_mode(register) { Self::User(address) } else { Self::Kernel(address) }
    }
}

/// Fills in the key of `scratch.sample`, and sends whichever of its task and stacks are new.
#[inline(never)]
pub fn describe(place: Place, scratch: &mut Scratch, ring: &mut Ring) -> Result<(), Full> {
    let Scratch { task, sample, registers, walker, arguments, .. } = scratch;
    let now = sample.count.first;
    sample.count.key = bytemuck::zeroed();
    let key = &mut sample.count.key;

    task::describe_current(&mut task.task);
    key.task = define_task(task, ring)?;

    match place {
        Place::User(address) => key.user_leaf = address,
        Place::Kernel(address) | Place::Tracepoint(address) => {
            key.kernel_leaf = address;
            let has_leaf = matches!(place, Place::Kernel(_));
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
        walker.walk(&task.task, now);
        // A precise event tells of an earlier instruction than the one that was interrupted.
        if key.user_leaf == 0 {
            key.user_leaf = registers[arch::IP];
        }
        key.user_callers = walker.callers.stack.define(ring)?;
    }
    Ok(())
}

/// Sends it unless user space has it, and gives its id.
#[inline(always)]
pub fn define_task(record: &mut TaskRecord, ring: &mut Ring) -> Result<u64, Full> {
    (record.kind, record.id) = (kind::TASK, record.task.id(config!(seed)));
    ring.define(record.id, record, size_of::<TaskRecord>()).map(|()| record.id)
}

/// Whether user space has been left to finish the walk of what was just described. Without room for
/// that, the sample stays with the callers found so far.
pub fn hand_over(state: &mut CpuState, scratch: &mut Scratch, ring: &mut Ring) -> bool {
    let Scratch { sample, walker, handover, .. } = scratch;
    if sample.count.key.user_leaf == 0 {
        return false;
    }
    state.walked += 1;
    if !walker.is_waiting() {
        return false;
    }
    state.unfinished += 1;
    ring.used = true;
    handover.send(ring.context, walker, &sample.count).is_ok()
}

/// Adds the sample to its CPU's table, or else sends it.
pub fn count(
    cpu: u32,
    state: &mut CpuState,
    sample: &mut SpillRecord,
    ring: &mut Ring,
) -> Result<(), Full> {
    if !table::add(cpu, state, &sample.count) {
        sample.kind = kind::SPILL;
        ring.send(sample, size_of::<SpillRecord>())?;
        state.spilled += 1;
    }
    Ok(())
}
