//! Takes the frames of a language's runtime.
//!
//! Only the programs of [`handover`] hold this code, so that a run with no runtime in it need not
//! have it verified.

mod frames;
pub mod handover;
pub mod jit;

use aya_ebpf::btf_maps::Array;
use aya_ebpf::macros::btf_map;
use rperf_common::counts::ACTIVITY_BITS;
use rperf_common::hash::{mix, slot};
use rperf_common::record::{AbsentRecord, PAGE_SIZE, TaskInfo, kind};
use rperf_common::runtime::{
    Ending, MOST_FRAMES, MOST_THREADS, Runtime, RuntimeWalker, ThreadInfo, slots_of,
};
use rperf_common::unwind::WalkEnd;

use self::frames::KernelFrames;
use crate::arch;
use crate::describe::Scratch;
use crate::helper::memory::UserMemory;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::KernelTask;
use crate::maps::{COPIES, Shared};
use crate::ring::{self, CpuRing};

/// A walk may make this many reads for each native frame that it could afford.
const READS_PER_FRAME: u64 = 2;

const PROCESS_BITS: u32 = 5;
const THREAD_BITS: u32 = 7;

/// The runtimes that user space has recognised.
#[btf_map]
static RUNTIMES: Shared<Runtime, { Runtime::ENTRIES as usize }> = Shared::new();

/// One for each CPU. Whoever has the CPU's [`Scratch`] has this too.
#[btf_map]
static RUNTIME_WALKS: Array<RuntimeScratch, 1> = Array::new();

#[repr(C)]
struct RuntimeScratch {
    /// A JIT's code can keep a native walk from reaching the runtime's file.
    processes: [KnownProcess; 1 << PROCESS_BITS],
    /// A hash of a thread and its runtime, and the runtime's record of that thread.
    threads: [[u64; 2]; 1 << THREAD_BITS],
    absent: AbsentRecord,
    walker: RuntimeWalker<UserMemory>,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct KnownProcess {
    program: u64,
    /// The key and the base of its runtime's file.
    key: u64,
    base: u64,
}

/// Adds the id of the current thread's runtime frames to the key of a sample that has been
/// described. Sends whichever of those frames and their functions are new.
#[inline(never)]
pub fn describe(cpu: u32, scratch: &mut Scratch, ring: &mut CpuRing) -> Option<()> {
    if scratch.sample.count.key.user_leaf == 0 {
        return None;
    }
    // SAFETY: the value is this CPU's own, as the caller's scratch space is.
    let own = unsafe { &mut *RUNTIME_WALKS.get_ptr_mut(cpu)? };
    prepare(own, scratch)?;
    let (walker, task) = (&mut own.walker, &scratch.task.task);
    let thread = mix(mix(task.program(), task.tid.into()), walker.runtime.key);
    let known = &mut own.threads[slot(thread, THREAD_BITS)];
    walker.state = if known[0] == thread { known[1] } else { 0 };
    repeat(MOST_THREADS, &mut *walker, search);
    *known = [thread, walker.state];

    // The native callers have been sent, so their record is free but for its ending.
    let stack = &mut scratch.walker.callers.stack;
    let native_ending = stack.head.ending;
    stack.begin(config!(seed), 0, walker.runtime.language, 0);
    if walker.has_thread() {
        let frames = KernelFrames { stack: &mut *stack, ring: &mut *ring };
        repeat(MOST_FRAMES.min(config!(unwinding.frames)), (&mut *walker, frames), advance);
    }
    (stack.head.kind, stack.head.ending) = (kind::RUNTIME_STACK, walker.ending as u16);
    stack.distinguish(walker.runtime.language ^ walker.ending << 32);
    stack.head.id &= !ACTIVITY_BITS;
    if stack.send(ring).is_ok() {
        scratch.sample.count.key.state |= stack.head.id;
    }
    stack.head.ending = native_ending;
    if walker.ending == Ending::Unreadable as u64 {
        report_absent(own, task, ring);
    }
    Some(())
}

/// Gets the walker ready, unless the thread is in no runtime.
#[inline(never)]
fn prepare(own: &mut RuntimeScratch, scratch: &Scratch) -> Option<()> {
    let (task, native) = (&scratch.task.task, &scratch.walker.callers);
    let program = task.program();
    let process = &mut own.processes[slot(program, PROCESS_BITS)];
    let mut is_seen = false;
    for mapping in native.mappings.all() {
        if mapping.end != mapping.start && find(mapping.file.key).is_some() {
            *process = KnownProcess { program, key: mapping.file.key, base: mapping.base };
            is_seen = true;
        }
    }
    let may_hide_it =
        native.stack.head.ending != WalkEnd::Whole as u16 || native.mappings.has_overflowed();
    if !is_seen && (process.program != program || !may_hide_it) {
        return None;
    }
    let (walker, current) = (&mut own.walker, KernelTask::current());
    if walker.runtime.key != process.key {
        walker.runtime = *find(process.key)?;
    }
    walker.thread = ThreadInfo {
        base: process.base,
        pointer: current.thread_pointer(),
        sp: scratch.registers[arch::SP],
        pinned: arch::PINNED.map(|index| scratch.registers[index]),
        is_leader: (task.tid == task.pid).into(),
        is_alone: (arch::SAVES_THREAD_POINTER_LATE && current.is_alone()).into(),
    };
    let reads = READS_PER_FRAME * u64::from(config!(unwinding.frames));
    walker.start(mix(config!(seed), program), scratch.sample.count.first, reads);
    Some(())
}

#[inline(never)]
fn find(key: u64) -> Option<&'static Runtime> {
    for index in slots_of(key) {
        let runtime = RUNTIMES.get(index)?;
        // SAFETY: the word is in the map. User space writes it last, and always whole.
        match unsafe { (&raw const runtime.key).read_volatile() } {
            0 => break,
            own if own == key => return Some(runtime),
            _ => {}
        }
    }
    None
}

extern "C" fn search(_: u32, walker: &mut &mut RuntimeWalker<UserMemory>) -> u64 {
    if walker.search() { STOP } else { CONTINUE }
}

extern "C" fn advance(
    _: u32,
    (walker, frames): &mut (&mut RuntimeWalker<UserMemory>, KernelFrames),
) -> u64 {
    if walker.advance(frames) { STOP } else { CONTINUE }
}

/// Asks user space, once for each page, to fault the memory in. The copy ring wakes it at once.
#[inline(never)]
fn report_absent(own: &mut RuntimeScratch, task: &TaskInfo, ring: &mut CpuRing) {
    let [address, length] = own.walker.attempts[0];
    own.absent = AbsentRecord { kind: kind::ABSENT, tid: task.tid.into(), address, length };
    let id = mix(task.program(), address / PAGE_SIZE as u64);
    let _ = ring::once(id, || {
        ring::output(ring.context, &COPIES, &own.absent, size_of::<AbsentRecord>())
    });
}
