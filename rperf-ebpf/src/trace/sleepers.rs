//! Reports the target's threads that are already asleep, and so may never hit a tracepoint.

use core::ffi::c_void;

use aya_ebpf::bindings::BPF_NOEXIST;
use aya_ebpf::btf_maps::Array;
use aya_ebpf::helpers::generated::{bpf_get_task_stack, bpf_seq_write, bpf_task_pt_regs};
use aya_ebpf::macros::btf_map;
use rperf_common::counts::{CountKey, activity};
use rperf_common::hash::pair;
use rperf_common::trace::state::{Sleeper, Waiter};

use super::{WAITERS, sched};
use crate::arch;
use crate::helper::clock::now;
use crate::helper::fault::is_injected;
use crate::helper::memory::read_into;
use crate::kernel::task::KernelTask;
use crate::target;
use rperf_common::config::fault;

#[repr(C)]
struct SleeperScratch {
    sleeper: Sleeper,
    waiter: Waiter,
    registers: [u64; arch::WORDS],
}

#[btf_map]
static SLEEPER: Array<SleeperScratch, 1> = Array::new();

/// `struct bpf_iter__task`. The first word of `meta` is the file to write to.
#[repr(C)]
pub struct IteratorContext {
    meta: *const *mut c_void,
    task: *mut c_void,
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "iter/task")]
extern "C" fn rperf_sleepers(context: &IteratorContext) -> i32 {
    let _ = describe(context);
    0
}

fn describe(context: &IteratorContext) -> Option<()> {
    let (pointer, task) = (context.task, KernelTask(context.task as u64));
    // Zombies are listed too.
    let is_asleep = || task.state() != 0 && task.state() & sched::TASK_DEAD == 0;
    if pointer.is_null() || !target::may_include(task) || !is_asleep() {
        return None;
    }
    // SAFETY: the value is in the map, and only this program has it.
    let SleeperScratch { sleeper, waiter, registers } = unsafe { &mut *SLEEPER.get_ptr_mut(0)? };
    sleeper.sleep = task.sleep();
    sleeper.deferred_id =
        pair(pair(task.start_time(), task.tid().into()), sleeper.sleep.blocks) | 1;
    let (since, stack) = (now(), CountKey::of_deferred_id(sleeper.deferred_id));
    let blocked = if sched::is_wanted(task.state()) { since } else { 0 };
    *waiter = Waiter { state: activity::BLOCKED, tid: task.tid().into(), since, blocked, stack };
    // The insert fails for a thread that the scheduler's programs have seen, and for one that the
    // iterator visits again because its buffer was full.
    if is_injected(fault::MAP) || WAITERS.insert(task.0, &*waiter, BPF_NOEXIST.into()).is_err() {
        // SAFETY: the value is in the map.
        let known = unsafe { &mut *WAITERS.get_ptr_mut(task.0)? };
        // A stack that the kernel took before it had the tables may be cut short.
        if known.stack.is_taken() && known.stack.deferred_id().is_none() {
            known.stack = stack;
        }
        known.stack.deferred_id().filter(|&deferred_id| deferred_id == sleeper.deferred_id)?;
    }
    task.describe(&mut sleeper.task);
    // SAFETY: the helpers get the task and the file that the kernel gave, and buffers of those sizes.
    unsafe {
        read_into(bpf_task_pt_regs(pointer.cast()).cast_unsigned(), registers);
        if !task.has_user_stack() {
            registers[arch::IP] = 0;
        }
        arch::begin(&mut sleeper.frame, registers);
        let size = size_of_val(&sleeper.kernel) as u32;
        bpf_get_task_stack(pointer.cast(), sleeper.kernel.as_mut_ptr().cast(), size, 0);
        bpf_seq_write(
            (*context.meta).cast(),
            core::ptr::from_ref(sleeper).cast(),
            size_of::<Sleeper>() as u32,
        );
    }
    Some(())
}
