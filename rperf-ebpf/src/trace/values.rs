//! The quick way to count a probe's argument, when there is no key, filter or stack.
//!
//! Where the kernel guards each return against speculation, the calls within a program are most of its
//! cost. So this makes none, and leaves to the usual way whatever is not the common case.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::{bpf_get_attach_cookie, bpf_get_smp_processor_id};
use rperf_common::trace::bucket;
use rperf_common::trace::plan::source;
use rperf_common::trace::site::{MOST_ARGUMENTS, location};
use rperf_common::trace::state::tag;

use super::{CONTROL, SITES, TRACE_CPUS, cells, plan};
use crate::helper::atomic::Atomic;
use crate::{arch, target};

/// Succeeds if nothing more is to be done.
#[inline(never)]
pub fn count(context: *mut c_void) -> Option<()> {
    let operand = &plan().probes[0].value;
    // SAFETY: the helpers get the program's own context or nothing, and the state is in its map.
    let (site, cpu, state) = unsafe {
        let cpu = bpf_get_smp_processor_id();
        (SITES.get(bpf_get_attach_cookie(context) as u32)?, cpu, &mut *TRACE_CPUS.get_ptr_mut(cpu)?)
    };
    if state.is_target == 0 || !target::is_everything() && !target::includes_current() {
        return Some(());
    }
    let argument = &site.arguments[operand.offset as usize / 8 % MOST_ARGUMENTS];
    // The context can be read only at fixed offsets.
    let mut registers = [0; arch::WORDS];
    for (index, register) in registers.iter_mut().enumerate() {
        // SAFETY: the context is `pt_regs`.
        *register = unsafe { context.cast::<u64>().add(index).read_volatile() };
    }
    let value = argument.extend(match argument.kind {
        location::CONSTANT => argument.offset,
        location::CONTEXT => registers.get(argument.base as usize / 8)? >> (argument.base % 8 * 8),
        _ => return None,
    });
    let (control, is_negative) =
        (CONTROL.get(0)?, operand.source == source::SIGNED && value.cast_signed() < 0);
    let (value, sign) =
        if is_negative { (value.wrapping_neg(), tag::NEGATIVE) } else { (value, 0) };
    // The first level makes the CPU's shard this event's own.
    if state.levels.compare_exchange(0, 1) != 0 {
        return None;
    }
    let tag = u64::from(bucket::index(value)) | sign | u64::from(cpu) << tag::SHARD_SHIFT;
    let cell =
        cells::known_without_key(control.epoch.load(), tag).filter(|_| control.started.load() != 0);
    let counted = cell.and_then(|cell| {
        cell.sum = cell.sum.checked_add(value)?;
        cell.count += 1;
        (cell.greatest, cell.inverted_least) =
            (cell.greatest.max(value), cell.inverted_least.max(!value));
        Some(())
    });
    state.levels.fetch_and(!1);
    counted
}
