//! Samples the pages that the kernel gives to the target, and sees when it gets them back.
//!
//! That follows every way in which a page comes or goes, with no system call traced.

use core::ffi::c_void;

use aya_ebpf::EbpfContext;
use aya_ebpf::macros::{btf_map, raw_tracepoint};
use aya_ebpf::programs::RawTracePointContext;
use rperf_common::hash::{mix, slot};
use rperf_common::trace::memory::{KeySet, WAYS, change};

use super::moves;
use super::samples::{self, own_cpu, random_below, set_at};
use crate::describe::Site;
use crate::helper::atomic::Atomic;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::{self, KernelTask};
use crate::maps::Shared;
use crate::runtime::handover::hand_over;
use crate::trace::{Handler, RAW_TWINS, plan, stacks};
use crate::{arch, target};

/// `__GFP_HIGHMEM` and `__GFP_MOVABLE`, which a process's pages have, and so do most files'.
const USER_PAGE: u32 = 0x02 | 0x08;

/// The task is making room, and allocates on the kernel's behalf.
const PF_MEMALLOC: u32 = 0x800;

/// No allocation of pages has a higher order.
const ORDER_BITS: u32 = 4;
const ORDER_MASK: u64 = (1 << ORDER_BITS) - 1;

const RECENT_BITS: u32 = 10;

#[btf_map]
static PAGES: Shared<KeySet> = Shared::new();

/// The first key and the order of recent allocations that have samples. The page cache does not tell the order.
#[btf_map]
static RECENT: Shared<u64, { 1 << RECENT_BITS }> = Shared::new();

#[raw_tracepoint(tracepoint = "mm_page_alloc")]
pub fn rperf_page(context: RawTracePointContext) -> i32 {
    if context.arg::<u32>(2) & USER_PAGE != USER_PAGE {
        return 0;
    }
    if order_of(&context) != 0 {
        moves::see_large_page(key_of(context.arg(0)), order_of(&context));
    }
    if target::includes_current() && has_sample(&context) {
        hand_over(context.as_ptr(), &RAW_TWINS, 3);
        on_allocation(&context, false);
    }
    0
}

#[raw_tracepoint(tracepoint = "mm_page_alloc")]
pub fn rperf_page_twin(context: RawTracePointContext) -> i32 {
    on_allocation(&context, true);
    0
}

#[raw_tracepoint(tracepoint = "mm_page_free")]
pub fn rperf_page_free(context: RawTracePointContext) -> i32 {
    release(context.as_ptr(), key_of(context.arg(0)), context.arg::<u32>(1).into());
    0
}

/// Only now is it known that the page is a file's, and not the process's.
#[raw_tracepoint(tracepoint = "mm_filemap_add_to_page_cache")]
pub fn rperf_page_cached(context: RawTracePointContext) -> i32 {
    let first = key_of(context.arg(0));
    let recent = recent(first).map(|it| it.load()).filter(|it| it >> ORDER_BITS == first);
    release(context.as_ptr(), first, recent.unwrap_or(0));
    0
}

/// It has room for an order below it.
fn key_of(page: u64) -> u64 {
    (page & u64::MAX >> 1) / u64::from(plan().memory.page_size).max(1)
}

fn recent(first: u64) -> Option<&'static mut u64> {
    // SAFETY: the word is in the map, and is read and written whole.
    RECENT.get_ptr_mut(slot(mix(0, first), RECENT_BITS) as u32).map(|it| unsafe { &mut *it })
}

fn order_of(context: &RawTracePointContext) -> u64 {
    u64::from(context.arg::<u32>(1)) & ORDER_MASK
}

/// Passes over the new pages, unless one is to be sampled.
#[inline(always)]
fn has_sample(context: &RawTracePointContext) -> bool {
    let Some(state) = own_cpu().filter(|_| context.arg::<u64>(0) != 0) else { return false };
    state.before.checked_sub(1 << order_of(context)).map(|left| state.before = left).is_none()
}

#[inline(always)]
fn on_allocation(context: &RawTracePointContext, has_runtimes: bool) -> Option<()> {
    let (page, order) = (context.arg::<u64>(0), order_of(context));
    let handler = &mut Handler::begin(context.as_ptr())?;
    [handler.work.arguments[0], handler.work.arguments[1]] = [key_of(page), order];
    // The stretch moves on even if this is no sample, or the next page would be one in its place.
    handler.work.state = (handler.counts() && is_for_process()).into();
    if handler.work.state.load() != 0 {
        stacks::take(handler, Site::User(task::user_register(arch::IP)), has_runtimes);
    }
    sample_range(handler)
}

#[inline(never)]
fn is_for_process() -> bool {
    let (task, plan) = (KernelTask::current(), &plan().memory);
    let call = task::system_call(plan.regs_call) as usize;
    let is_write = plan.writes.get(call / 64).is_some_and(|word| word >> (call % 64) & 1 != 0);
    task.has_user_stack() && task.flags() & PF_MEMALLOC == 0 && !is_write
}

/// The workspace has the first key and the order.
#[inline(never)]
fn sample_range(handler: &mut Handler) -> Option<()> {
    extern "C" fn next(_: u32, handler: &mut &mut Handler) -> u64 {
        let [first, order, ..] = handler.work.arguments;
        let Some(state) = own_cpu().filter(|it| it.before < 1 << (order & ORDER_MASK)) else {
            return STOP;
        };
        let (key, apart) = (first + state.before, u64::from(plan().memory.pages_apart));
        let drawn = random_below(apart);
        (state.before, state.after) = (state.before + state.after + 1 + drawn, apart - 1 - drawn);
        if handler.work.state != 0
            && let Some(set) = set_at(&PAGES, plan().memory.set_of_page(key))
        {
            samples::begin(handler, set, key, change::NEW_PAGE);
        }
        CONTINUE
    }
    let [first, order, ..] = handler.work.arguments;
    handler.work.acquisition.weight = u64::from(plan().memory.pages_apart) << config!(page_shift);
    recent(first)?.exchange(first << ORDER_BITS | order);
    repeat(1 << (order & ORDER_MASK), &mut *handler, next);
    let state = own_cpu()?;
    state.before = state.before.saturating_sub(1 << (order & ORDER_MASK));
    Some(())
}

struct Range {
    context: *mut c_void,
    first: u64,
    count: u64,
}

/// Ends the samples among those pages.
#[inline(always)]
fn release(context: *mut c_void, first: u64, order: u64) {
    extern "C" fn in_group(group: u32, range: &mut Range) -> u64 {
        let plan = &plan().memory;
        let index = plan.set_of_page(range.first + (u64::from(group) << plan.group_shift));
        let Some(set) = set_at(&PAGES, index) else { return STOP };
        #[expect(clippy::needless_range_loop, reason = "Linux 6.1 cannot compare the pointers")]
        for way in 0..WAYS {
            let key = set[way].load();
            if key.wrapping_sub(range.first) < range.count {
                end(range.context, &mut set[way], key);
            }
        }
        CONTINUE
    }
    let (count, shift) = (1 << (order & ORDER_MASK), plan().memory.group_shift);
    let groups = ((first + count - 1) >> shift) - (first >> shift) + 1;
    let is_sampled =
        || PAGES.get(plan().memory.set_of_page(first)).is_some_and(|set| set.contains(&first));
    if count > 1 || is_sampled() {
        repeat(groups as u32, Range { context, first, count }, in_group);
    }
}

#[inline(never)]
fn end(context: *mut c_void, place: &mut u64, key: u64) {
    if samples::has_ended() || place.compare_exchange(key, 0) != key {
        return;
    }
    if let Some(new_key) = moves::destination() {
        let set = set_at(&PAGES, plan().memory.set_of_page(new_key));
        let is_kept = new_key != 0 && set.is_some_and(|set| samples::replace(set, 0, new_key));
        return samples::tell(context, change::MOVED_PAGE, key, if is_kept { new_key } else { 0 });
    }
    let what =
        if samples::is_process_exiting() { change::PAGE_OF_EXIT } else { change::FREED_PAGE };
    samples::tell(context, what, key, 0);
}
