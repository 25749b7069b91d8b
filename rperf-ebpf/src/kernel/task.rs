//! Reads `task_struct`, by the offsets of the running kernel.

use core::ops::Range;

use aya_ebpf::helpers::generated::{
    bpf_get_current_cgroup_id, bpf_get_current_task_btf, bpf_task_pt_regs,
};
use rperf_common::config::ROOT_PID_NAMESPACE;
use rperf_common::hash::mix;
use rperf_common::record::{Sleep, TaskInfo};

use crate::arch;
use crate::helper::memory::{read, read_into};

pub const PF_FORKNOEXEC: u32 = 0x40;
pub const PF_KTHREAD: u32 = 0x20_0000;

/// `MAX_PID_NS_LEVEL`.
const DEEPEST_NAMESPACE: u32 = 32;

/// The size of `struct upid`: a number and a pointer.
const UPID_SIZE: u32 = 16;

/// The address of a `task_struct`.
#[derive(Clone, Copy)]
pub struct KernelTask(pub u64);

impl KernelTask {
    pub fn current() -> Self {
        // SAFETY: the helper takes nothing.
        Self(unsafe { bpf_get_current_task_btf() } as u64)
    }

    /// The thread's id in rperf's pid namespace, or zero if it is outside.
    ///
    /// This is the one place that translates ids.
    #[inline(never)]
    pub fn tid(self) -> u32 {
        let namespace = config!(pid_namespace);
        if namespace == ROOT_PID_NAMESPACE {
            return read(self.0, config!(offsets.task_pid));
        }
        let pid: u64 = read(self.0, config!(offsets.task_thread_pid));
        let deepest: u32 = read(pid, config!(offsets.pid_level));
        let numbers = pid + u64::from(config!(offsets.pid_numbers));
        for level in 1..=DEEPEST_NAMESPACE {
            if level > deepest {
                break;
            }
            let upid = numbers + u64::from(level * UPID_SIZE);
            let owner: u64 = read(upid, config!(offsets.upid_ns));
            if read::<u32>(owner, config!(offsets.pid_namespace_inum)) == namespace {
                return read(upid, config!(offsets.upid_nr));
            }
        }
        0
    }

    pub fn pid(self) -> u32 {
        if config!(pid_namespace) == ROOT_PID_NAMESPACE {
            return read(self.0, config!(offsets.task_tgid));
        }
        self.leader().tid()
    }

    pub fn is_leader(self) -> bool {
        read::<u32>(self.0, config!(offsets.task_pid))
            == read::<u32>(self.0, config!(offsets.task_tgid))
    }

    pub fn is_idle(self) -> bool {
        read::<u32>(self.0, config!(offsets.task_pid)) == 0
    }

    /// The same as [`Self::pid`] and [`Self::flags`] of the current task, but quicker.
    #[inline(always)]
    pub fn current_pid_and_flags() -> (u32, u32) {
        let task = Self::current();
        let is_root = config!(pid_namespace) == ROOT_PID_NAMESPACE;
        let pid = if is_root { load(task, config!(offsets.task_tgid)) } else { task.pid() };
        (pid, load(task, config!(offsets.task_flags)))
    }

    pub fn has_called_exec(self) -> bool {
        self.flags() & PF_FORKNOEXEC == 0
    }

    /// Whether the task's saved user registers match its memory. They do not in a kernel thread, at
    /// the end of an exit, or while `execve` has replaced only one of them.
    pub fn has_user_stack(self) -> bool {
        let bit = config!(offsets.task_in_execve);
        let in_execve = read::<u8>(self.0, bit / 8) >> (bit % 8) & 1 != 0;
        self.mm() != 0 && self.flags() & PF_KTHREAD == 0 && !in_execve
    }

    /// Whether the task's current system call uses the 32-bit numbers.
    pub fn is_in_32_bit_call(self) -> bool {
        arch::is_in_32_bit_call(user_register, || read(self.0, config!(offsets.task_status)))
    }

    /// Zero while the task is running or runnable.
    pub fn state(self) -> u32 {
        read(self.0, config!(offsets.task_state))
    }

    pub fn start_time(self) -> u64 {
        read(self.0, config!(offsets.task_start_time))
    }

    /// The task's last interval on a CPU, on the scheduler's clock. A running task's ends at the
    /// last tick.
    pub fn last_run(self) -> Range<u64> {
        let end: u64 = read(self.0, config!(offsets.task_last_ran));
        let length = read::<u64>(self.0, config!(offsets.task_runtime))
            .wrapping_sub(read(self.0, config!(offsets.task_earlier_runtime)));
        end.saturating_sub(length)..end
    }

    pub fn thread_pointer(self) -> u64 {
        read(self.0, config!(offsets.task_thread_pointer))
    }

    /// Whether it is its process's only thread.
    pub fn is_alone(self) -> bool {
        let signal = read(self.0, config!(offsets.task_signal));
        read::<u32>(signal, config!(offsets.signal_nr_threads)) == 1
    }

    #[inline(always)]
    pub fn sleep(self) -> Sleep {
        let blocks = read(self.0, config!(offsets.task_nvcsw));
        Sleep { thread_pointer: self.thread_pointer(), blocks }
    }

    /// The address of its `comm`.
    pub fn name(self) -> u64 {
        self.0 + u64::from(config!(offsets.task_comm))
    }

    /// The task's cgroup in the unified hierarchy.
    pub fn cgroup(self) -> KernelCgroup {
        KernelCgroup(read(
            read(self.0, config!(offsets.task_cgroups)),
            config!(offsets.css_set_dfl_cgrp),
        ))
    }

    pub fn describe(self, task: &mut TaskInfo) {
        (task.pid, task.tid, task.idle) = (self.pid(), self.tid(), self.is_idle().into());
        let executions = read(self.0, config!(offsets.task_self_exec_id));
        task.generation = mix(self.leader().start_time(), executions);
        read_into(self.name(), &mut task.comm);
        task.cgroup = self.cgroup().id();
    }

    fn leader(self) -> Self {
        Self(read(self.0, config!(offsets.task_group_leader)))
    }

    pub fn flags(self) -> u32 {
        read(self.0, config!(offsets.task_flags))
    }

    pub fn mm(self) -> u64 {
        read(self.0, config!(offsets.task_mm))
    }
}

/// The address of a `cgroup`.
#[derive(Clone, Copy)]
pub struct KernelCgroup(pub u64);

impl KernelCgroup {
    pub fn id(self) -> u64 {
        read(read(self.0, config!(offsets.cgroup_kn)), config!(offsets.kernfs_node_id))
    }

    /// The field points to the parent's first member.
    pub fn parent(self) -> Self {
        Self(read(self.0, config!(offsets.cgroup_parent)))
    }
}

/// Loads a field with no call. The verifier allows that for the current task and what it points to,
/// since it knows their types and the offset.
fn load<T>(task: KernelTask, offset: u32) -> T {
    // SAFETY: the verifier checks the access against the kernel's BTF.
    unsafe { ((task.0 + u64::from(offset)) as *const T).read_volatile() }
}

/// The same as [`KernelTask::is_idle`], but quicker.
pub fn is_current_idle() -> bool {
    load::<u32>(KernelTask::current(), config!(offsets.task_pid)) == 0
}

/// The same as [`KernelTask::describe`], but quicker.
pub fn describe_current(task: &mut TaskInfo) {
    let current = KernelTask::current();
    let tid: u32 = load(current, config!(offsets.task_pid));
    (task.pid, task.tid) = if config!(pid_namespace) == ROOT_PID_NAMESPACE {
        (load(current, config!(offsets.task_tgid)), tid)
    } else {
        (current.pid(), current.tid())
    };
    let leader = KernelTask(load(current, config!(offsets.task_group_leader)));
    let executions = load(current, config!(offsets.task_self_exec_id));
    task.generation = mix(load(leader, config!(offsets.task_start_time)), executions);
    task.comm =
        bytemuck::must_cast([0, 8].map(|at| load::<u64>(current, config!(offsets.task_comm) + at)));
    // SAFETY: the helper takes nothing.
    (task.idle, task.cgroup) = ((tid == 0).into(), unsafe { bpf_get_current_cgroup_id() });
}

/// The address of the registers with which the current task left user space.
fn user_registers() -> u64 {
    // SAFETY: `bpf_task_pt_regs` takes the pointer that `bpf_get_current_task_btf` returns.
    unsafe { bpf_task_pt_regs(bpf_get_current_task_btf()) }.cast_unsigned()
}

pub fn read_user_registers(into: &mut [u64; arch::WORDS]) {
    read_into(user_registers(), into);
}

pub fn user_register(index: usize) -> u64 {
    read(user_registers(), index as u32 * 8)
}

/// The number of the current system call, which is at `offset` among those registers. Outside one it is all ones.
pub fn system_call(offset: u32) -> u32 {
    read(user_registers(), offset)
}
