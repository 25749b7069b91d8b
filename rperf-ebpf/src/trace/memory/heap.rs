//! The probes on the preloaded library, or on an allocator itself.

use core::ffi::c_void;

use aya_ebpf::bindings::BPF_ANY;
use aya_ebpf::btf_maps::HashMap;
use aya_ebpf::helpers::generated::{bpf_get_attach_cookie, bpf_get_current_pid_tgid};
use aya_ebpf::macros::btf_map;
use rperf_common::hash::pair;
use rperf_common::trace::memory::{KeySet, OpenAllocation, change, role, set_of_block, stream};
use rperf_common::unwind::Memory;

use super::samples::{self, own_cpu, random_below, set_at};
use crate::describe::Site;
use crate::helper::atomic::Atomic;
use crate::helper::memory::{UserMemory, read};
use crate::kernel::task::KernelTask;
use crate::maps::Shared;
use crate::runtime::handover::hand_over;
use crate::trace::{Handler, PROBE_TWINS, plan, stacks};
use crate::{arch, target};

#[btf_map]
static BLOCKS: Shared<KeySet> = Shared::new();

/// By thread. A call replaces the one that it is nested in, so a block is counted once.
#[btf_map]
static ALLOCATING: HashMap<u64, OpenAllocation, 1> = HashMap::new();

#[unsafe(no_mangle)]
#[unsafe(link_section = "kprobe")]
extern "C" fn rperf_heap(context: *mut c_void) -> i32 {
    hand_over(context, &PROBE_TWINS, 2);
    on_hit(context, false);
    0
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "kprobe")]
extern "C" fn rperf_heap_twin(context: *mut c_void) -> i32 {
    on_hit(context, true);
    0
}

#[inline(always)]
fn on_hit(context: *mut c_void, has_runtimes: bool) -> Option<()> {
    // SAFETY: a probe's context is `pt_regs`, and the helper takes it.
    let register = |index: usize| unsafe { context.cast::<u64>().add(index).read_volatile() };
    // SAFETY: as above.
    let cookie = unsafe { bpf_get_attach_cookie(context) };
    let [first, second, third] = arch::ARGUMENTS;
    own_cpu()?.hits[usize::from(cookie & role::IS_STEPPED != 0)].fetch_add(1);
    // This needs no workspace, and so cannot fail for want of one.
    if [role::FREE, role::REALLOC].contains(&(cookie & role::MASK)) {
        release(context, register(first));
    }
    if cookie & role::MASK == role::FREE {
        return None;
    }
    let handler = &mut Handler::begin(context)?;
    let values = &mut handler.work.arguments;
    [values[0], values[1], values[2]] = [register(first), register(second), register(third)];
    [values[3], values[4]] = [register(arch::RESULT), register(arch::SP)];
    find_sample(handler, cookie & role::MASK)?;
    stacks::take(handler, Site::User(register(arch::IP)), has_runtimes);
    let key = handler.work.pair;
    samples::begin(handler, set_at(&BLOCKS, set_of_block(key))?, key, change::NEW_BLOCK)
}

/// Succeeds if the hit brings a sampled block. The workspace then has its key and its weight.
#[inline(never)]
fn find_sample(handler: &mut Handler, role: u64) -> Option<()> {
    let [first, second, third, result, sp, ..] = handler.work.arguments;
    let (address, weight) = match role {
        role::SAMPLED if handler.counts() && target::includes_current() => {
            own_cpu()?.full[stream::HEAP].fetch_add((first == 0).into());
            (first, second)
        }
        role::RETURN => close(result, sp)?,
        role::CLEAR if second as u32 == 0 => close(first, sp)?,
        role::MALLOC => return open(handler, first, 0),
        role::CALLOC => return open(handler, first.wrapping_mul(second), 0),
        role::REALLOC | role::ALIGNED => return open(handler, second, 0),
        role::POSIX => return open(handler, third, first),
        _ => return None,
    };
    (handler.work.pair, handler.work.acquisition.weight) = (key_of(address), weight);
    (address != 0).then_some(())
}

fn thread() -> u64 {
    // SAFETY: the helper takes nothing.
    unsafe { bpf_get_current_pid_tgid() }
}

/// Decides whether the call's block is to be a sample. It always gives `None`.
#[inline(never)]
fn open(handler: &mut Handler, size: u64, result: u64) -> Option<()> {
    let distance = plan().memory.distance;
    if random_below(distance) >= size || !handler.counts() || !target::includes_current() {
        let _ = ALLOCATING.remove(thread());
        return None;
    }
    let call = OpenAllocation { sp: handler.work.arguments[4], weight: size.max(distance), result };
    if ALLOCATING.insert(thread(), call, BPF_ANY.into()).is_err() {
        own_cpu()?.full[stream::HEAP].fetch_add(1);
    }
    None
}

/// The address and the weight of the block, if this return ends a call that was chosen.
#[inline(always)]
fn close(result: u64, sp: u64) -> Option<(u64, u64)> {
    // SAFETY: the value is in the map, and only its own thread changes it.
    let call = unsafe { *ALLOCATING.get_ptr(thread())? };
    if sp != call.sp {
        return None;
    }
    let _ = ALLOCATING.remove(thread());
    if call.result == 0 {
        return Some((result, call.weight));
    }
    let mut address = [0; 8];
    UserMemory.read(call.result, &mut address).filter(|()| result as u32 == 0)?;
    Some((u64::from_ne_bytes(address), call.weight))
}

/// The child of a fork has keys of its own, so its frees leave its parent's blocks alone.
#[inline(never)]
fn key_of(address: u64) -> u64 {
    let executions: u64 = read(KernelTask::current().0, config!(offsets.task_self_exec_id));
    pair(pair(config!(seed), thread() >> 32 | executions << 32), address) | 1
}

#[inline(never)]
fn release(context: *mut c_void, address: u64) -> Option<()> {
    let key = key_of(address);
    let set = set_at(&BLOCKS, set_of_block(key)).filter(|_| !samples::has_ended())?;
    samples::replace(set, key, 0).then(|| samples::tell(context, change::FREED_BLOCK, key, 0))
}
