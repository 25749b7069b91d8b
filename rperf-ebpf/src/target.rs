//! Decides whether a task belongs to the target.

use aya_ebpf::helpers::generated::bpf_current_task_under_cgroup;
use rperf_common::config::{MAX_CGROUPS, follow};
use rperf_common::members::position;

use crate::helper::atomic::Atomic;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::{KernelCgroup, KernelTask, PF_FORKNOEXEC};
use crate::maps::{CGROUPS, MEMBERS};

/// Cgroups nest no deeper in any real use.
const DEEPEST_CGROUP: u32 = 64;

pub fn includes_current() -> bool {
    let task = KernelTask::current();
    match config!(follow) {
        follow::PROCESSES => {
            let (pid, flags) = KernelTask::current_pid_and_flags();
            is_member(pid) && (flags & PF_FORKNOEXEC == 0 || !is_launching(task))
        }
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

pub fn is_everything() -> bool {
    config!(follow) == follow::EVERYTHING
}

/// Whether `task` is in the target, or will be once the launched command calls `exec`.
pub fn may_include(task: KernelTask) -> bool {
    match config!(follow) {
        follow::PROCESSES => is_member(task.pid()),
        follow::THREADS => is_member(task.tid()),
        follow::CGROUPS => is_in_cgroups(task),
        _ => true,
    }
}

/// The same as [`may_include`] for the current task, but quicker.
pub fn may_include_current() -> bool {
    if config!(follow) == follow::CGROUPS {
        includes_current()
    } else {
        may_include(KernelTask::current())
    }
}

/// Whether a task that has passed [`may_include`] is in the target now.
pub fn still_includes(task: KernelTask) -> bool {
    if config!(follow) == follow::CGROUPS { is_in_cgroups(task) } else { !is_launching(task) }
}

/// The kernel's helper answers only for the current task.
#[inline(never)]
fn is_in_cgroups(task: KernelTask) -> bool {
    /// Stops at the first followed cgroup.
    extern "C" fn climb(_: u32, cgroup: &mut &mut KernelCgroup) -> u64 {
        let id = cgroup.id();
        for index in 0..config!(cgroups).min(MAX_CGROUPS as u32) as usize {
            // SAFETY: as in `config!`.
            if unsafe { (&raw const crate::config::CONFIG.cgroup_ids[index]).read_volatile() } == id
            {
                return STOP;
            }
        }
        **cgroup = cgroup.parent();
        if cgroup.0 == 0 { STOP } else { CONTINUE }
    }
    let mut cgroup = task.cgroup();
    repeat(DEEPEST_CGROUP, &mut cgroup, climb);
    cgroup.0 != 0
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
    // SAFETY: the word is in the map. Other CPUs and user space change its other bits.
    let Some(word) = MEMBERS.get_ptr_mut(index).map(|word| unsafe { &mut *word }) else { return };
    if member {
        word.fetch_or(mask);
    } else if *word & mask != 0 {
        word.fetch_and(!mask);
    }
}
