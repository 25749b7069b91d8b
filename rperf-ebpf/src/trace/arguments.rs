//! Reads a probe's arguments into the working space, where they serve as the event's record.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::{bpf_copy_from_user, bpf_get_attach_cookie};
use rperf_common::trace::plan::{GLOB_WORDS, Probe};
use rperf_common::trace::site::{Argument, MOST_ARGUMENTS, ProbeSite, location};
use rperf_common::unwind::Memory;

use super::{Handler, SITES};
use crate::helper::memory::{UserMemory, read};
use crate::helper::repeat::{CONTINUE, repeat};
use crate::kernel::task::KernelTask;
use crate::target;

/// No key or filter reads past this byte of a string.
const LAST_BYTE: u64 = 8 * GLOB_WORDS as u64 - 1;

/// Finds the event's site, and reads the arguments that `probe` uses.
#[inline(never)]
pub fn load(handler: &mut Handler, probe: &Probe) -> Option<()> {
    // SAFETY: the helper gets the program's own context.
    let index = unsafe { bpf_get_attach_cookie(handler.context) };
    let (site, work) = (SITES.get(index as u32)?, &mut *handler.work);
    (work.site, work.name) = (index, site.name);
    for (index, (value, argument)) in work.arguments.iter_mut().zip(&site.arguments).enumerate() {
        if probe.arguments >> index == 0 {
            break;
        }
        if probe.arguments >> index & 1 != 0 {
            *value = value_of(argument, work.record);
        }
    }
    if probe.arguments != 0 {
        work.record = work.arguments.as_ptr() as u64;
    }
    Some(())
}

#[inline(never)]
fn value_of(argument: &Argument, context: u64) -> u64 {
    if argument.kind == location::CONSTANT {
        return argument.extend(argument.offset);
    }
    let word: u64 = read(context, argument.base);
    argument.extend(match argument.kind {
        location::MEMORY => {
            let scaled = read::<u64>(context, argument.index).wrapping_mul(argument.scale.into());
            let address = word.wrapping_add(scaled).wrapping_add(argument.offset);
            // A whole word could reach into a page that is not mapped.
            let (mut value, size) = ([0; 8], 8 - argument.unused_bits as usize / 8 % 8);
            UserMemory.read(address, &mut value[..size]);
            u64::from_ne_bytes(value)
        }
        location::INLINE => context + u64::from(argument.base),
        location::LOCATED => context + argument.offset + (word & 0xFFFF),
        _ => word,
    })
}

/// Faults in the pages of a probe's strings, which its process may not have touched yet. It runs just
/// before the probe's own program, which may not sleep.
#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe.s")]
extern "C" fn rperf_touch(context: *mut c_void) -> i32 {
    extern "C" fn touch(index: u32, (site, context): &mut (&ProbeSite, u64)) -> u64 {
        let Some(argument) = site.arguments.get(index as usize) else { return CONTINUE };
        if site.strings >> (index % 32) & 1 != 0 {
            let (start, mut byte) = (value_of(argument, *context), 0u8);
            for address in [start, start.wrapping_add(LAST_BYTE)] {
                // SAFETY: the helper checks the address, and the buffer has one byte.
                unsafe { bpf_copy_from_user((&raw mut byte).cast(), 1, address as _) };
            }
        }
        CONTINUE
    }
    // SAFETY: the helper gets the program's own context.
    if let Some(site) = SITES.get(unsafe { bpf_get_attach_cookie(context) } as u32)
        && target::may_include(KernelTask::current())
    {
        // Through a helper, since the verifier allows no sums with what it knows to be the context.
        let address = read((&raw const context) as u64, 0);
        repeat(MOST_ARGUMENTS as u32, (site, address), touch);
    }
    0
}
