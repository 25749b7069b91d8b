//! Decides whether a task belongs to the target.

use core::intrinsics::{AtomicOrdering, atomic_and, atomic_or};

use aya_ebpf::helpers::generated::bpf_current_task_under_cgroup;
use rperf_common::config::{MAX_CGROUPS, follow};
use rperf_common::members::position;

use crate::maps::{CGROUPS, MEMBERS};
use crate::task::KernelTask;

pub fn includes_current() -> bool {
    let task = KernelTask::current();
    match config!(follow) {
        follow::PROCESSES => is_member(task.pid()) && !is_launching(task),
        follow::THREADS => is_member(task.tid()) && !is_launching(task),
        follow::CGROUPS => (0..config!(cgroups).min(MAX_CGROUPS as u32)).any(|index| {
            // SAFETY: the helper takes the address of a cgroup array, and checks the index.
            unsafe {
                bpf_current_task_under_cgroup((&raw const CGROUPS).cast_mut().cast(), index) == 1
            }
        }),
        _ => true,
    }
}

fn is_launching(task: KernelTask) -> bool {
    config!(launched) != 0 && !task.has_called_exec() && task.tid() == config!(launched)
}

pub fn is_member(id: u32) -> bool {
    let (index, mask) = position(id);
    MEMBERS.get(index).is_some_and(|word| word & mask != 0)
}

pub fn set_member(id: u32, member: bool) {
    let (index, mask) = position(id);
    let Some(word) = MEMBERS.get_ptr_mut(index) else { return };
    // SAFETY: the word is in the map. Other CPUs and user space change its other bits.
    unsafe {
        if member {
            atomic_or::<u64, u64, { AtomicOrdering::SeqCst }>(word, mask);
        } else if *word & mask != 0 {
            atomic_and::<u64, u64, { AtomicOrdering::SeqCst }>(word, !mask);
        }
    }
}
