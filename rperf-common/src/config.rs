//! Constants that user space sets before it loads the programs.
//!
//! The verifier sees their values, and removes the code that they rule out.

use bytemuck::{Pod, Zeroable};

use crate::unwind::WalkOptions;

/// The most cgroups that one capture can follow.
pub const MAX_CGROUPS: usize = 32;

/// The inode number of the initial pid namespace (`PROC_PID_INIT_INO`).
pub const ROOT_PID_NAMESPACE: u32 = 0xEFFF_FFFC;

/// The values of [`Config::follow`].
pub mod follow {
    /// Every task.
    pub const EVERYTHING: u32 = 0;
    /// The processes in the member set, and those that they start.
    pub const PROCESSES: u32 = 1;
    /// The threads in the member set.
    pub const THREADS: u32 = 2;
    /// The tasks in or below the first [`super::Config::cgroups`] cgroups of the cgroup map.
    pub const CGROUPS: u32 = 3;
}

/// The bits of [`Config::modes`].
pub mod mode {
    /// Keep samples taken in user space.
    pub const USER: u32 = 1;
    /// Keep samples taken in the kernel.
    pub const KERNEL: u32 = 2;
}

/// The bits of [`Config::faults`]: the calls that are made to fail now and then.
pub mod fault {
    /// Writing to a ring.
    pub const RING: u64 = 1;
    /// Finding room in a table of counts.
    pub const TABLE: u64 = 2;
    /// Adding to a hash map.
    pub const MAP: u64 = 4;
    /// Reading the kernel's stack.
    pub const KERNEL_STACK: u64 = 8;
    /// Reading a process's memory.
    pub const USER_MEMORY: u64 = 16;
    /// Being told of a switch to a thread.
    pub const ARRIVAL: u64 = 32;

    /// Each fault's name in `RPERF_FAULTS`.
    pub const NAMES: [(&str, u64); 6] = [
        ("ring", RING),
        ("table", TABLE),
        ("map", MAP),
        ("kernel-stack", KERNEL_STACK),
        ("user-memory", USER_MEMORY),
        ("arrival", ARRIVAL),
    ];
}

/// What to sample, and where the running kernel keeps things.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Config {
    /// A random start for every hash, so that no program can be built to collide.
    pub seed: u64,
    /// The weight of each sample of a clock event, whichever timer takes it. Zero for other events.
    pub clock_period: u64,
    /// The period of the timers that follow a sleeping target's threads. No CPU's timer has it.
    pub standby_period: u64,
    /// One if the event is precise. Its kernel stack is then perf's own call chain, which starts
    /// with a context marker.
    pub is_precise: u32,
    /// `kernel.perf_event_max_stack`. Skipped frames count towards this limit.
    pub kernel_frames: u32,
    /// For tests: bits of [`fault`].
    pub faults: u64,
    /// The ids of the cgroups that are followed.
    pub cgroup_ids: [u64; MAX_CGROUPS],
    /// How to walk user stacks.
    pub unwinding: WalkOptions,
    /// Which tasks are the target: one of [`follow`].
    pub follow: u32,
    /// How many entries of the cgroup map are in use.
    pub cgroups: u32,
    /// The launched command, which is rperf's own code until its first `exec`. Zero for none.
    pub launched: u32,
    /// The inode number of rperf's pid namespace. All pids and tids are translated into it.
    pub pid_namespace: u32,
    /// Which samples to keep: bits of [`mode`].
    pub modes: u32,
    /// The slots of one table of counts. A power of two.
    pub slots: u32,
    /// The entries of the cache of ids that user space knows. A power of two.
    pub known: u32,
    /// The most stack pages that are copied for a user-space unwind.
    pub copied_pages: u32,
    /// The kernel's `PAGE_SHIFT`.
    pub page_shift: u32,
    /// Where the running kernel keeps the fields that the programs read.
    pub offsets: Offsets,
    /// One if each program's command line is sent.
    pub keeps_arguments: u32,
    /// Zero on kernels where reading user memory could deadlock. perf's own code then copies each
    /// stack, after a [`crate::record::UserUnwindRecord`].
    pub reads_stacks: u32,
    /// Always [`crate::unwind::table::PAGE_BITS`].
    pub search_steps: u32,
    /// One if the programs that walk runtimes' frames may take over from the plain ones.
    pub allows_runtimes: u32,
    /// One for a timeline: each sample goes through the ring, and so keeps its time.
    pub keeps_times: u32,
}

/// Byte offsets of fields in kernel structures. Each is named `structure_field`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[expect(missing_docs, reason = "the names are the kernel's")]
pub struct Offsets {
    pub task_flags: u32,
    pub task_state: u32,
    pub task_comm: u32,
    pub task_cgroups: u32,
    pub task_pid: u32,
    pub task_tgid: u32,
    pub task_mm: u32,
    pub task_group_leader: u32,
    pub task_thread_pid: u32,
    pub task_start_time: u32,
    pub task_self_exec_id: u32,
    /// `se.exec_start`. The next two are `se.sum_exec_runtime` and `se.prev_sum_exec_runtime`.
    pub task_last_ran: u32,
    pub task_runtime: u32,
    pub task_earlier_runtime: u32,
    /// In bits, since it is a bit field.
    pub task_in_execve: u32,
    /// `thread_info.status`, on x86-64.
    pub task_status: u32,
    /// `thread.fsbase`, or on arm64 `thread.uw.tp_value`.
    pub task_thread_pointer: u32,
    pub task_nvcsw: u32,
    pub task_signal: u32,
    pub signal_nr_threads: u32,
    pub mm_start_code: u32,
    pub mm_end_code: u32,
    pub mm_start_stack: u32,
    pub mm_arg_start: u32,
    pub mm_arg_end: u32,
    /// `mm_mt.ma_root`. Zero if the kernel keeps its mappings in no tree that rperf knows.
    pub mm_root: u32,
    /// A count of the changes to a process's mappings, since Linux 6.4. Zero if there is none.
    pub mm_lock_seq: u32,
    pub vma_start: u32,
    pub vma_end: u32,
    pub vma_mm: u32,
    pub vma_flags: u32,
    pub vma_pgoff: u32,
    pub vma_file: u32,
    pub vma_private_data: u32,
    pub file_inode: u32,
    pub inode_ino: u32,
    pub inode_size: u32,
    pub inode_mtime_sec: u32,
    pub inode_mtime_nsec: u32,
    pub inode_ctime_sec: u32,
    pub inode_ctime_nsec: u32,
    pub css_set_dfl_cgrp: u32,
    /// `self.parent`.
    pub cgroup_parent: u32,
    pub cgroup_kn: u32,
    pub kernfs_node_id: u32,
    pub pid_level: u32,
    pub pid_numbers: u32,
    pub upid_nr: u32,
    pub upid_ns: u32,
    pub pid_namespace_inum: u32,
}

/// The nodes of the maple tree that holds a process's mappings, since Linux 6.1.
pub mod maple {
    /// The pivots of a `maple_range_64`. They follow one word, and its slots follow them.
    pub const RANGE_PIVOTS: u32 = 15;
    /// The pivots of a `maple_arange_64`.
    pub const ARANGE_PIVOTS: u32 = 9;
}

/// How much of the start of a `vm_area_struct` is read. It must hold the fields above.
pub const VMA_BYTES: usize = 192;
