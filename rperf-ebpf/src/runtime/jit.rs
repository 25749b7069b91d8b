//! Walks a user stack through native code and a JIT's in turn.

use aya_ebpf::btf_maps::Array;
use aya_ebpf::macros::btf_map;
use rperf_common::record::MAX_FRAMES;
use rperf_common::runtime::ProcessMemory;
use rperf_common::runtime::jit::unit::UnitRecord;
use rperf_common::runtime::jit::{Callers, JitEntry, JitRuntime, SampledThread, Stepper, slots_of};
use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::{Walk, WalkEnd};

use crate::arch::{self, ARCHITECTURE};
use crate::describe::Scratch;
use crate::helper::memory::UserMemory;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::maps::Shared;
use crate::ring::{CpuRing, Full};
use crate::stack::record::StackRecord;
use crate::stack::walk::{self, KernelWalker};

/// The steps may make this many reads for each native frame that the walk could afford.
const READS_PER_FRAME: u32 = 2;

/// The runtimes of the processes that user space has described.
#[btf_map]
static JIT_RUNTIMES: Shared<JitRuntime, { JitRuntime::ENTRIES as usize }> = Shared::new();

/// One for each CPU. Whoever has the CPU's [`Scratch`] has this too.
#[btf_map]
static JIT_WALKS: Array<JitScratch, 1> = Array::new();

#[repr(C)]
struct JitScratch {
    program: u64,
    /// The stack's id before the native walk's last step.
    id: u64,
    stepper: Stepper,
}

#[derive(Clone, Copy)]
struct Current;

impl SampledThread for Current {
    const ARCHITECTURE: &Architecture = &ARCHITECTURE;
    const IS_LATE: bool = false;

    #[inline(always)]
    fn fill(self, address: u64, into: &mut [u8]) -> i64 {
        UserMemory.fill(address, into)
    }
}

struct KernelCallers<'a> {
    stack: &'a mut StackRecord,
    ring: &'a mut CpuRing,
}

impl Callers for KernelCallers<'_> {
    #[inline(always)]
    fn define(&mut self, record: &UnitRecord) {
        // The frame then has no name, and the record is tried again within a moment.
        let _ = self.ring.define(record.id, record, size_of::<UnitRecord>());
    }

    #[inline(always)]
    fn push_address(&mut self, address: u64) {
        self.stack.push(address);
    }

    #[inline(always)]
    fn push_unit(&mut self, id: u64, position: u64) {
        self.stack.push(id);
        self.stack.push(position);
    }
}

/// Does the walk that the sample's description has begun, and sends the stack if it is new.
#[inline(never)]
pub fn walk(cpu: u32, scratch: &mut Scratch, ring: &mut CpuRing) -> Result<(), Full> {
    if scratch.sample.count.key.user_leaf == 0 || scratch.registers[arch::IP] == 0 {
        return Ok(());
    }
    // SAFETY: the value is this CPU's own, as the caller's scratch space is.
    let own = unsafe { &mut *JIT_WALKS.get_ptr_mut(cpu).ok_or(Full)? };
    let (walker, reads) = (&mut scratch.walker, READS_PER_FRAME * config!(unwinding.frames));
    own.program = scratch.task.task.program();
    let (seed, time) = (walker.callers.tree.process, scratch.sample.count.first);
    own.stepper.start(seed, scratch.task.task.tid, time, reads.into());
    // It stays so if the loop runs out.
    (walker.callers.stack.head.ending, walker.callers.jit_entry) = (WalkEnd::TooDeep as u16, 0);
    repeat(2 * reads, (&mut *walker, own, &mut *ring), alternate);
    scratch.sample.count.key.user_callers = walker.callers.stack.define(ring)?;
    Ok(())
}

extern "C" fn alternate(
    _: u32,
    (walker, own, ring): &mut (&mut KernelWalker, &mut JitScratch, &mut CpuRing),
) -> u64 {
    if own.stepper.is_on() {
        return advance(walker, &mut own.stepper, ring);
    }
    own.id = walker.callers.stack.head.id;
    if walk::advance(0, walker) == CONTINUE { CONTINUE } else { hand_over(walker, own) }
}

#[inline(never)]
fn advance(walker: &mut KernelWalker, stepper: &mut Stepper, ring: &mut CpuRing) -> u64 {
    let mut callers = KernelCallers { stack: &mut walker.callers.stack, ring };
    match stepper.advance(Current, &mut walker.frame, &mut callers, &walk::options()) {
        Ok(()) => {
            if stepper.is_between_frames() {
                repeat(MAX_FRAMES as u32, (walker, stepper, ring), hurry);
            }
            CONTINUE
        }
        Err(ending) => {
            walker.callers.stack.head.ending = ending as u16;
            STOP
        }
    }
}

/// Walks on for as long as the frames' units are cached.
extern "C" fn hurry(
    _: u32,
    (walker, stepper, ring): &mut (&mut KernelWalker, &mut Stepper, &mut CpuRing),
) -> u64 {
    let mut callers = KernelCallers { stack: &mut walker.callers.stack, ring };
    let is_passed = stepper.hurry(Current, &mut walker.frame, &mut callers, &walk::options());
    if is_passed { CONTINUE } else { STOP }
}

/// Without the process's runtime, the walk stays unfinished, and so user space hears of the process.
#[inline(never)]
fn hand_over(walker: &mut KernelWalker, own: &mut JitScratch) -> u64 {
    let entry = match core::mem::take(&mut walker.callers.jit_entry) {
        0 => return STOP,
        entry if entry == JitEntry::Builtin as u64 => JitEntry::Builtin,
        _ => JitEntry::Generated,
    };
    if !find(own) {
        return STOP;
    }
    let KernelWalker { frame, window, callers } = walker;
    let caller = Stepper::frameless_caller::<Current>(frame, window, entry);
    let is_code = caller
        .is_some_and(|address| callers.enter(address & config!(unwinding.address_mask)).is_ok());
    own.stepper.enter::<Current>(frame, window, entry, is_code);
    // Which mappings the walk has looked at depends on what is cached, and the stack's id must not.
    callers.stack.head.id = own.id;
    (callers.mapping.end, callers.stack.head.ending) =
        (callers.mapping.start, WalkEnd::TooDeep as u16);
    CONTINUE
}

#[inline(never)]
fn find(own: &mut JitScratch) -> bool {
    for index in slots_of(own.program) {
        let Some(runtime) = JIT_RUNTIMES.get(index) else { break };
        // SAFETY: the word is in the map. User space writes it last, and always whole.
        if unsafe { (&raw const runtime.program).read_volatile() } == own.program {
            if own.stepper.reader.runtime.program != own.program {
                own.stepper.reader.runtime = *runtime;
            }
            return true;
        }
    }
    false
}
