//! One step up a stack.

use super::architecture::Architecture;
use super::chain::{by_chain, is_trampoline};
use super::end::WalkEnd;
use super::frame::{Frame, origin};
use super::go;
use super::memory::{Memory, read_word};
use super::rule::{Rule, Saved, how, kind};

/// Turns `frame` into its caller, without checking that the caller lies in code.
///
/// # Errors
///
/// With the reason that there is no caller.
#[inline(always)]
pub fn step(
    frame: &mut Frame,
    rule: &Rule,
    memory: &impl Memory,
    architecture: &Architecture,
    address_mask: u64,
) -> Result<(), WalkEnd> {
    match rule.kind {
        kind::ENTRY | kind::FIBER_EXIT => Err(WalkEnd::Whole),
        kind::CLONE if frame.depth <= 1 && frame.values[architecture.result] == 0 => {
            Err(WalkEnd::Whole)
        }
        kind::FRAME | kind::CLONE | kind::GO_SYSTEM..=kind::GO_CGO => {
            if rule.kind >= kind::GO_SYSTEM {
                go::switch_back(frame, rule, memory, architecture)?;
            }
            if rule.kind == kind::GO_GROWTH {
                Ok(())
            } else {
                by_rule(frame, rule, memory, architecture)
            }
        }
        kind::NONE if is_trampoline(frame, memory, architecture) => {
            let rule = Rule::frame(architecture.sp as u8, 16, Saved::in_frame(-8));
            by_rule(frame, &rule, memory, architecture)
        }
        kind::NONE | kind::BUILTIN => by_chain(frame, memory, architecture),
        kind::UNLINKED => Err(WalkEnd::NoTable),
        kind::SIGNAL => through_signal(frame, memory, architecture),
        _ => Err(WalkEnd::UnsupportedRule),
    }?;
    frame.values[architecture.ip] &= address_mask;
    Ok(())
}

#[inline(always)]
fn by_rule(
    frame: &mut Frame,
    rule: &Rule,
    memory: &impl Memory,
    architecture: &Architecture,
) -> Result<(), WalkEnd> {
    let &Architecture { ip, sp, fp, base, .. } = architecture;
    let top = top_of(frame, rule, memory, architecture)?;
    // Only an interrupted function can be without a frame. Any other would be its own caller.
    if top == frame.values[sp] && frame.origin != origin::INTERRUPT {
        return Err(WalkEnd::UnreadableMemory);
    }
    let return_address = match rule.return_address.how {
        how::IN_FRAME => memory
            .next_word(beside(top, rule.return_address.offset))
            .ok_or(WalkEnd::UnreadableMemory)?,
        // A call overwrites the link register.
        how::IN_REGISTER if frame.origin == origin::INTERRUPT => {
            frame.get(rule.return_address.register.into(), memory)?
        }
        how::AT_REGISTER => {
            let place = locate(frame, rule.return_address, top);
            read_word(place.ok_or(WalkEnd::UnsupportedRule)?, memory)?
        }
        _ => return Err(WalkEnd::UnsupportedRule),
    };
    // Locate both before changing either, since one's place can depend on the other.
    let (saved_fp, saved_base) = (locate(frame, rule.fp, top), locate(frame, rule.base, top));
    restore(frame, fp, rule.fp, saved_fp);
    restore(frame, base, rule.base, saved_base);
    frame.values[ip] = return_address;
    // Assembly may address its frame by any register that it knows its callees to leave alone.
    let kept = if rule.saves_others == 0 { u64::MAX } else { 1 << fp | 1 << base };
    frame.known = frame.known & kept | 1 << sp;
    (frame.values[sp], frame.origin) = (top, origin::RULE);
    Ok(())
}

/// The caller's stack pointer.
#[inline(always)]
fn top_of(
    frame: &mut Frame,
    rule: &Rule,
    memory: &impl Memory,
    architecture: &Architecture,
) -> Result<u64, WalkEnd> {
    let &Architecture { sp, fp, links_at_top, .. } = architecture;
    if !links_at_top && frame.origin == origin::CHAIN && usize::from(rule.register) == sp {
        // The stack pointer is not known, but the frame pointer points to where it was saved.
        let is_linked = rule.fp.how == how::IN_FRAME
            && rule.return_address.offset.wrapping_sub(rule.fp.offset) == 8;
        let top = beside(frame.values[fp], rule.fp.offset.wrapping_neg());
        return if is_linked && top > frame.values[sp] { Ok(top) } else { Err(WalkEnd::NoTable) };
    }
    if rule.fp.how == how::AT_REGISTER {
        frame.settle(memory, architecture);
    }
    let mut top = beside(frame.get(rule.register.into(), memory)?, rule.offset);
    if rule.is_indirect != 0 {
        if rule.scale != 0 {
            let index = frame.get(rule.index.into(), memory)?;
            top = top.wrapping_add(index.wrapping_mul(rule.scale.into()));
        }
        top = beside(read_word(top, memory)?, rule.addend);
    }
    Ok(top)
}

/// The value of a saved register, or its address if it is in memory.
#[inline(always)]
fn locate(frame: &Frame, saved: Saved, top: u64) -> Option<u64> {
    if saved.how <= how::IN_FRAME {
        return Some(beside(top, saved.offset));
    }
    let value = frame.values.get(usize::from(saved.register))?;
    let is_at_hand = (frame.known & !frame.unread) >> saved.register & 1 != 0;
    (is_at_hand && saved.how != how::LOST).then_some(beside(*value, saved.offset))
}

#[inline(always)]
fn restore(frame: &mut Frame, register: usize, saved: Saved, found: Option<u64>) {
    let bit = 1 << register;
    match found {
        _ if saved.how == how::UNCHANGED => {}
        None => frame.known &= !bit,
        Some(value) => {
            frame.values[register] = value;
            frame.known |= bit;
            frame.unread = if saved.how == how::IN_REGISTER {
                frame.unread & !bit
            } else {
                frame.unread | bit
            };
        }
    }
}

#[inline(always)]
fn through_signal(
    frame: &mut Frame,
    memory: &impl Memory,
    architecture: &Architecture,
) -> Result<(), WalkEnd> {
    let &Architecture { ip, sp, links_at_top, signal_context, .. } = architecture;
    if !links_at_top && frame.origin == origin::CHAIN {
        // The stack pointer is not known, and the chain would skip the interrupted function.
        return Err(WalkEnd::NoTable);
    }
    let context = frame.values[sp].wrapping_add(signal_context);
    let registers = bytemuck::cast_slice_mut(&mut frame.values[..=ip]);
    memory.read(context, registers).ok_or(WalkEnd::UnreadableMemory)?;
    frame.interrupt();
    Ok(())
}

#[inline(always)]
fn beside(address: u64, offset: i32) -> u64 {
    address.wrapping_add_signed(offset.into())
}
