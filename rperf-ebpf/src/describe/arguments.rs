//! Sends a program's command line, since a short process exits before user space can read it.

use core::mem::offset_of;

use rperf_common::hash::mix;
use rperf_common::record::{ArgumentsRecord, MOST_ARGUMENTS, TaskInfo, kind};
use rperf_common::unwind::Memory;

use crate::helper::memory::{UserMemory, read};
use crate::kernel::task::KernelTask;
use crate::ring::{self, CpuRing};

/// A failed read or write is retried at the next sample.
#[inline(never)]
pub fn send(task: &TaskInfo, record: &mut ArgumentsRecord, ring: &mut CpuRing) {
    let id = mix(!config!(seed), task.program());
    if ring::is_known(id) {
        return;
    }
    let mm = KernelTask::current().mm();
    let start: u64 = read(mm, config!(offsets.mm_arg_start));
    let length = read::<u64>(mm, config!(offsets.mm_arg_end)).wrapping_sub(start);
    let length = (length as usize).min(MOST_ARGUMENTS);
    (record.kind, record.program, record.length) = (kind::ARGUMENTS, task.program(), length as u64);
    if UserMemory.read(start, &mut record.bytes[..length]).is_some() {
        let _ = ring.define(id, record, offset_of!(ArgumentsRecord, bytes) + length);
    }
}
