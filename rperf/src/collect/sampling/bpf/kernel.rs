//! What the programs need of the running kernel.

use std::os::unix::fs::MetadataExt;

use log::debug;
use rperf_common::config::{Offsets, ROOT_PID_NAMESPACE, VMA_BYTES, maple};

use super::usercopy::KernelIdentity;
use crate::base::error::{Error, Result};
use crate::collect::sampling::refusal::NEWER_KERNEL;
use crate::os::btf::{self, Btf};

/// The newest helper that the programs call. It came with Linux 5.17.
const NEWEST_HELPER: &str = "bpf_loop";

pub struct KernelFeatures {
    pub offsets: Offsets,
    /// Whether a program can read user memory from any context without a deadlock.
    pub has_safe_reads: bool,
    /// The BTF id of the requested function, if the kernel has it.
    pub function_id: Option<u32>,
}

pub fn examine(function: Option<&str>) -> Result<KernelFeatures> {
    let no_btf = |cause: &dyn std::fmt::Display| {
        Error::new(format!("cannot read the kernel's BTF from {}: {cause}", btf::PATH)).hint(
            "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, as those of most distributions \
             are; in a container, mount the host's /sys/kernel/btf",
        )
    };
    let data = btf::read().map_err(|cause| no_btf(&cause))?;
    let btf = Btf::parse((*data).as_ref()).ok_or_else(|| no_btf(&"it is not BTF"))?;
    if !btf.has_function(NEWEST_HELPER) {
        let message = format!("this kernel is too old: it lacks the eBPF helper `{NEWEST_HELPER}`");
        return Err(Error::new(message).hint(NEWER_KERNEL));
    }
    // `__check_object_size` exists only with `CONFIG_HARDENED_USERCOPY`.
    let has_safe_reads = KernelIdentity::of_running().is_free_of_deadlock()
        || !btf.has_function("__check_object_size");
    Ok(KernelFeatures {
        offsets: offsets(&btf)?,
        has_safe_reads,
        function_id: function.and_then(|name| btf.function_id(name)),
    })
}

fn offsets(btf: &Btf) -> Result<Offsets> {
    let bits = |structure: &str, field: &str| btf.required_bits(structure, field);
    let bytes = |structure: &str, field: &str| bits(structure, field).map(|bits| bits / 8);
    // A kernel may be built without cgroups.
    let optional = |structure: &str, field: &str| bytes(structure, field).unwrap_or(0);
    // The offsets of an inode time's seconds and nanoseconds, whose names vary between versions.
    let time = |name: &str| -> Result<(u32, u32)> {
        let seconds = (bytes("inode", &format!("{name}_sec")))
            .or_else(|_| bytes("inode", &format!("__{name}")))
            .or_else(|_| bytes("inode", name))?;
        Ok((seconds, bytes("inode", &format!("{name}_nsec")).unwrap_or(seconds + 8)))
    };
    let (modified, changed) = (time("i_mtime")?, time("i_ctime")?);
    // The programs can use the tree only if all these fields are within `VMA_BYTES`.
    let vma = ["vm_start", "vm_end", "vm_mm", "vm_flags", "vm_pgoff", "vm_file", "vm_private_data"]
        .map(|field| bytes("vm_area_struct", field).ok().filter(|&at| (at as usize) < VMA_BYTES));
    let mm_root = tree_of_mappings(btf).filter(|_| !vma.contains(&None));
    if mm_root.is_none() {
        debug!("this kernel's tree of mappings is unknown, so stacks are walked in user space");
    }
    let [vma_start, vma_end, vma_mm, vma_flags, vma_pgoff, vma_file, vma_private_data] =
        vma.map(Option::unwrap_or_default);
    Ok(Offsets {
        task_flags: bytes("task_struct", "flags")?,
        task_state: bytes("task_struct", "__state")?,
        task_comm: bytes("task_struct", "comm")?,
        task_cgroups: optional("task_struct", "cgroups"),
        task_pid: bytes("task_struct", "pid")?,
        task_tgid: bytes("task_struct", "tgid")?,
        task_mm: bytes("task_struct", "mm")?,
        task_group_leader: bytes("task_struct", "group_leader")?,
        task_thread_pid: bytes("task_struct", "thread_pid")?,
        task_start_time: bytes("task_struct", "start_time")?,
        task_self_exec_id: bytes("task_struct", "self_exec_id")?,
        task_last_ran: bytes("task_struct", "se")? + bytes("sched_entity", "exec_start")?,
        task_runtime: bytes("task_struct", "se")? + bytes("sched_entity", "sum_exec_runtime")?,
        task_earlier_runtime: bytes("task_struct", "se")?
            + bytes("sched_entity", "prev_sum_exec_runtime")?,
        task_in_execve: bits("task_struct", "in_execve")?,
        task_status: optional("task_struct", "thread_info") + optional("thread_info", "status"),
        task_thread_pointer: bytes("task_struct", "thread")?
            + bytes("thread_struct", if cfg!(target_arch = "aarch64") { "uw" } else { "fsbase" })?,
        task_nvcsw: bytes("task_struct", "nvcsw")?,
        task_signal: bytes("task_struct", "signal")?,
        signal_nr_threads: bytes("signal_struct", "nr_threads")?,
        mm_start_code: bytes("mm_struct", "start_code")?,
        mm_end_code: bytes("mm_struct", "end_code")?,
        mm_start_stack: bytes("mm_struct", "start_stack")?,
        mm_arg_start: bytes("mm_struct", "arg_start")?,
        mm_arg_end: bytes("mm_struct", "arg_end")?,
        mm_root: mm_root.unwrap_or(0),
        mm_lock_seq: optional("mm_struct", "mm_lock_seq"),
        vma_start,
        vma_end,
        vma_mm,
        vma_flags,
        vma_pgoff,
        vma_file,
        vma_private_data,
        file_inode: bytes("file", "f_inode")?,
        inode_ino: bytes("inode", "i_ino")?,
        inode_size: bytes("inode", "i_size")?,
        inode_mtime_sec: modified.0,
        inode_mtime_nsec: modified.1,
        inode_ctime_sec: changed.0,
        inode_ctime_nsec: changed.1,
        css_set_dfl_cgrp: optional("css_set", "dfl_cgrp"),
        cgroup_parent: optional("cgroup", "self") + optional("cgroup_subsys_state", "parent"),
        cgroup_kn: optional("cgroup", "kn"),
        kernfs_node_id: optional("kernfs_node", "id"),
        pid_level: bytes("pid", "level")?,
        pid_numbers: bytes("pid", "numbers")?,
        upid_nr: bytes("upid", "nr")?,
        upid_ns: bytes("upid", "ns")?,
        pid_namespace_inum: bytes("pid_namespace", "ns")? + bytes("ns_common", "inum")?,
    })
}

/// The offset of the maple tree's root in `mm_struct`, if the tree has the layout that the programs
/// expect.
fn tree_of_mappings(btf: &Btf) -> Option<u32> {
    let has_pivots = |node: &str, pivots: u32| {
        ["pivot", "slot"].map(|field| btf.bit_offset(node, field))
            == [1, 1 + pivots].map(|words| Some(words * 64))
    };
    let bits = btf.bit_offset("mm_struct", "mm_mt")? + btf.bit_offset("maple_tree", "ma_root")?;
    (has_pivots("maple_range_64", maple::RANGE_PIVOTS)
        && has_pivots("maple_arange_64", maple::ARANGE_PIVOTS))
    .then_some(bits / 8)
}

/// The inode number of rperf's pid namespace. A kernel built without them has no file for it.
pub fn pid_namespace() -> u32 {
    std::fs::metadata("/proc/self/ns/pid").map_or(ROOT_PID_NAMESPACE, |file| file.ino() as u32)
}
