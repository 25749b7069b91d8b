//! Keeps the keys of the samples that live, and tells user space when one comes or goes.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::{bpf_get_prandom_u32, bpf_get_smp_processor_id};
use aya_ebpf::macros::btf_map;
use rperf_common::config::fault;
use rperf_common::record::kind;
use rperf_common::trace::memory::{Acquisition, KeySet, MemoryChange, MemoryCpu, change, stream};

use crate::helper::atomic::Atomic;
use crate::helper::clock::now;
use crate::helper::fault::is_injected;
use crate::helper::memory::read;
use crate::kernel::task::KernelTask;
use crate::maps::{RINGS, Shared};
use crate::ring;
use crate::trace::{CONTROL, Handler, plan};

const PF_EXITING: u32 = 4;

/// The indexes of the kernel's counts of a process's pages.
const FILE_PAGES: u32 = 0;
const ANONYMOUS_PAGES: u32 = 1;
const SHARED_PAGES: u32 = 3;

#[btf_map]
static MEMORY_CPUS: Shared<MemoryCpu> = Shared::new();

pub fn own_cpu() -> Option<&'static mut MemoryCpu> {
    // SAFETY: the value is in the map. What programs may change at once is changed atomically.
    unsafe { MEMORY_CPUS.get_ptr_mut(bpf_get_smp_processor_id()).map(|state| &mut *state) }
}

/// A random number below `limit`, which must fit 32 bits.
pub fn random_below(limit: u64) -> u64 {
    // SAFETY: the helper takes nothing.
    (u64::from(unsafe { bpf_get_prandom_u32() }) * limit) >> 32
}

pub fn set_at(table: &Shared<KeySet>, index: u32) -> Option<&'static mut KeySet> {
    // SAFETY: the value is in the map, and is changed only atomically.
    table.get_ptr_mut(index).map(|set| unsafe { &mut *set })
}

/// Whether the last thread of the current process is on its way out.
pub fn is_process_exiting() -> bool {
    let task = KernelTask::current();
    let signal = || read(task.0, config!(offsets.task_signal));
    task.flags() & PF_EXITING != 0 && read::<u32>(signal(), plan().memory.signal_live) == 0
}

/// Makes `key` a sample with the event's stack and the workspace's weight, or counts it as lost.
#[inline(never)]
pub fn begin(handler: &mut Handler, set: &mut KeySet, key: u64, what: u32) -> Option<()> {
    let index = if what == change::NEW_BLOCK { stream::HEAP } else { stream::PAGES };
    let (state, record) = (own_cpu()?, &mut handler.work.acquisition);
    if is_injected(fault::TABLE) || !(replace(set, key, key) || replace(set, 0, key)) {
        state.full[index].fetch_add(1);
        return None;
    }
    describe(&mut record.change, what, key);
    record.stack = handler.work.event.stack;
    if !record.stack.is_taken()
        || ring::output(handler.context, &RINGS, record, size_of::<Acquisition>()).is_err()
    {
        replace(set, key, 0);
        state.unsent[index].fetch_add(1);
    }
    Some(())
}

/// Replaces a key of the set, and says whether it had that key.
#[inline(never)]
pub fn replace(set: &mut KeySet, old: u64, new: u64) -> bool {
    set.iter_mut().any(|place| place.load() == old && place.compare_exchange(old, new) == old)
}

/// After the run, the tables stay as they were at its end.
pub fn has_ended() -> bool {
    CONTROL.get(0).is_none_or(|control| control.has_ended.load() != 0)
}

/// Sends a change that is no new sample.
#[inline(never)]
pub fn tell(context: *mut c_void, what: u32, key: u64, new_key: u64) {
    let mut record = MemoryChange { new_key, ..bytemuck::zeroed() };
    describe(&mut record, what, key);
    if ring::output(context, &RINGS, &record, size_of::<MemoryChange>()).is_err()
        && let Some(state) = own_cpu()
    {
        state.lost_ends.fetch_add(1);
    }
}

#[inline(never)]
fn describe(record: &mut MemoryChange, what: u32, key: u64) {
    let (task, plan) = (KernelTask::current(), &plan().memory);
    (record.kind, record.what, record.key) = (kind::MEMORY, what, key);
    (record.pid, record.time) = (task.pid(), now());
    // A count lags by what each CPU has yet to add, and so may be below zero.
    let mm = task.mm();
    let count = |index: u32| {
        read::<i64>(mm, plan.mm_rss + index * plan.rss_stride).max(0).cast_unsigned() as u32
    };
    (record.anonymous, record.files) =
        (count(ANONYMOUS_PAGES) + count(SHARED_PAGES), count(FILE_PAGES));
}
