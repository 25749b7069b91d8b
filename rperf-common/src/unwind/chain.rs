//! Steps up a stack by frame pointers, through code that has no rule.

use super::architecture::Architecture;
use super::end::WalkEnd;
use super::frame::{Frame, origin};
use super::memory::{Memory, read_word};

/// The usual limit of a whole stack. A frame pointer that is further away is some other pointer.
const LARGEST_FRAME: u64 = 8 << 20;

/// A JIT keeps its code within reach of a direct call.
const WIDEST_JIT: u64 = 1 << 31;

/// Code without frame pointers keeps anything in that register, so a step must move up the stack.
#[inline(always)]
pub fn by_chain(
    frame: &mut Frame,
    memory: &impl Memory,
    architecture: &Architecture,
) -> Result<(), WalkEnd> {
    let &Architecture { sp, fp, .. } = architecture;
    let link = frame.get(fp, memory).map_err(|_| WalkEnd::NoTable)?;
    let word = u64::from(frame.word);
    if link & word.wrapping_sub(1) != 0 {
        return Err(WalkEnd::NoTable);
    }
    let mut record = [0u64; 2];
    if word == 8 {
        memory.read(link, bytemuck::bytes_of_mut(&mut record)).ok_or(WalkEnd::NoTable)?;
    } else {
        let both = read_word(link, memory).map_err(|_| WalkEnd::NoTable)?;
        record = [both & u64::from(u32::MAX), both >> 32];
    }
    if link.wrapping_sub(frame.values[sp]) > LARGEST_FRAME
        && !is_on_own_stack(frame, link, record, architecture)
    {
        return Err(WalkEnd::NoTable);
    }
    frame.follow_chain([record[1], link.wrapping_add(2 * word), record[0]], architecture);
    Ok(())
}

/// Whether JIT code with a stack of its own, as in Erlang, has called native code on the thread's
/// stack. The frame record must then lead up the JIT's stack, and into the same JIT's code.
#[inline(always)]
fn is_on_own_stack(
    frame: &Frame,
    link: u64,
    [next, caller]: [u64; 2],
    architecture: &Architecture,
) -> bool {
    frame.origin == origin::RULE
        && frame.word == 8
        && (next == 0 || next.wrapping_sub(link).wrapping_sub(16) < LARGEST_FRAME)
        && caller.abs_diff(frame.values[architecture.ip]) < WIDEST_JIT
}

/// Whether the chain has ended in a record that a runtime made up to start a fiber: it links to
/// nothing, and no call leads to its return address.
#[inline(always)]
pub fn is_fiber_root(frame: &Frame, memory: &impl Memory, architecture: &Architecture) -> bool {
    let &Architecture { ip, fp, links_at_top, .. } = architecture;
    frame.origin == origin::CHAIN
        && frame.values[fp] == 0
        && frame.word == 8
        && read_word(frame.values[ip].wrapping_sub(8), memory)
            .is_ok_and(|before| !may_end_in_call(before, links_at_top))
}

/// `code` is the eight bytes before a return address.
#[inline(always)]
fn may_end_in_call(code: u64, is_x86: bool) -> bool {
    const ONES: u64 = u64::MAX / 0xFF;
    if is_x86 {
        // `call REL32`, or any byte that could be the opcode of an indirect call.
        let has_opcode = (!code).wrapping_sub(ONES) & code & ONES << 7 != 0;
        code >> 24 & 0xFF == 0xE8 || has_opcode
    } else {
        // `bl`, or any branch to a register.
        code >> 58 == 0b10_0101 || code >> 57 == 0b110_1011
    }
}

/// Whether the code after the call is just `add $8, %rsp; ret`. Python makes such a trampoline,
/// with no frame pointer, for each of its functions.
#[inline(always)]
pub fn is_trampoline(frame: &Frame, memory: &impl Memory, architecture: &Architecture) -> bool {
    architecture.links_at_top
        && frame.origin == origin::RULE
        && read_word(frame.values[architecture.ip], memory)
            .is_ok_and(|code| code & 0xFF_FFFF_FFFF == 0xC3_08C4_8348)
}
