//! Unwinds from a Go thread's system stack back to its goroutine's stack.

use super::architecture::Architecture;
use super::end::WalkEnd;
use super::frame::{Frame, origin};
use super::memory::{Memory, read_word};
use super::rule::{Rule, kind};

/// Offsets in the runtime's `g`, which every version since Go 1.5 has kept.
const STACK_TOP: u64 = 8;
const THREAD: u64 = 48;
const SAVED_SP: u64 = 56;
const SAVED_IP: u64 = 64;

/// Puts the stack pointer back to where `rule` applies as a [`kind::FRAME`]. For [`kind::GO_GROWTH`],
/// it turns `frame` into its caller.
#[inline(always)]
pub fn switch_back(
    frame: &mut Frame,
    rule: &Rule,
    memory: &impl Memory,
    architecture: &Architecture,
) -> Result<(), WalkEnd> {
    let &Architecture { ip, sp, link, .. } = architecture;
    let field = |base: u64, offset: u64| read_word(base.wrapping_add(offset), memory);
    if rule.kind == kind::GO_CGO {
        // Go saves a depth and not an address, since a callback may move the goroutine's stack.
        let goroutine = field(frame.values[sp], rule.index.into())?;
        let depth = field(frame.values[sp], rule.scale.into())?;
        frame.values[sp] =
            if goroutine == 0 { depth } else { field(goroutine, STACK_TOP)?.wrapping_sub(depth) };
        return Ok(());
    }
    // C code may have overwritten the register. The thread then does not point back to `running`.
    let running = frame.values[architecture.goroutine];
    let thread = field(running, THREAD)?;
    let goroutine = field(thread, rule.addend.cast_unsigned().into())?;
    if running != goroutine && running != field(thread, 0)? {
        return Err(WalkEnd::UnsupportedRule);
    }
    if goroutine == 0 {
        // The goroutine was preempted, and the thread is scheduling another.
        return Err(WalkEnd::Whole);
    }
    frame.values[sp] = field(goroutine, SAVED_SP)?;
    if rule.kind == kind::GO_GROWTH {
        // The caller has no frame yet, like a function that is interrupted at its start.
        frame.values[ip] = field(goroutine, SAVED_IP)?.wrapping_sub(1);
        (frame.known, frame.unread, frame.origin) = (1 << sp, 0, origin::INTERRUPT);
        if let Some(link) = link {
            frame.values[link] = field(goroutine, rule.index.into())?;
            frame.known |= 1 << link;
        }
    }
    Ok(())
}
