//! Finds the caller where the size of a frame does not tell: in a stub, or in code that was interrupted while
//! it built its frame or took it down.

use super::super::reader::SampledThread;
use super::super::stepper::{Step, Stepper};
use super::layout::{BLOB_CODE, BLOB_FRAME_COMPLETE, BLOB_NAME, LAST_SP, address, address_in};
use super::regular::{by_chain, by_size, called_before, is_in_code, is_within};

/// Registers of x86-64, by their numbers in [`crate::unwind::architecture::X86_64`].
const R13: usize = 5;
const RBX: usize = 11;
const RAX: usize = 13;

/// So many bytes before an instruction are read. A prologue ends within them of making its frame.
const BEFORE: u64 = 48;

/// The most bytes of a method's locals, and of what an adapter adds to its caller's frame.
const MOST_LOCALS: u64 = 64 << 10;

/// A stub that saves every register takes three quarters of this.
const LARGEST_STUB_FRAME: u64 = 4096;

/// A stub that has no frame pushes no more words, with the return address.
const MOST_PUSHES: u64 = 6;

/// The words of [`super::super::Reader::found`] for a blob: the addresses of its name and of its code.
const NAME: usize = 0;
const START: usize = 1;

/// How much of its frame a function has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Built {
    Nothing,
    /// Only the return address and the caller's frame pointer.
    Link,
    /// All of its size, but the caller's frame pointer is still in its register.
    Unsaved,
    Whole,
    /// Whatever lies below the frame pointer.
    Chain,
    /// Nothing, but for a few words that have been pushed.
    Pushed,
}

pub const fn bytecode_register<T: SampledThread>() -> usize {
    if T::ARCHITECTURE.link.is_some() { 22 } else { R13 }
}

/// The step, if the interpreter has yet to link its frame or has unlinked it.
#[inline(never)]
pub fn between_frames<T: SampledThread>(stepper: &mut Stepper, target: T) -> Option<Step> {
    let (sp, fp) = (stepper.at.sp, stepper.at.fp);
    if let Some(link) = T::ARCHITECTURE.link {
        // The frame is making a call, and what returns to it is not what was interrupted.
        let link = stepper.registers[link];
        let is_calling = !stepper.cover(target, fp.wrapping_add_signed(8 * LAST_SP), fp)
            || stepper.frame_slot(LAST_SP) != 0;
        return (is_calling && !is_within(stepper, address::INTERPRETER, link))
            .then_some(Step::Lost);
    }
    if !stepper.cover(target, sp, sp.wrapping_add(32)) {
        return Some(Step::Lost);
    }
    // In a call r13 has no bytecode, but the caller's stack pointer.
    let held = stepper.registers[R13];
    if held.wrapping_sub(sp) < MOST_LOCALS {
        let (ip, fp) = if fp.wrapping_sub(sp) <= 16 {
            (stepper.frame_slot(1), stepper.frame_slot(0))
        } else if is_in_code(stepper, stepper.slot(sp)) {
            (stepper.slot(sp), fp)
        } else if stepper.slot(sp) == fp && is_in_code(stepper, stepper.slot(sp.wrapping_add(8))) {
            (stepper.slot(sp.wrapping_add(8)), fp)
        } else {
            (stepper.registers[RAX], fp)
        };
        // It still has that when a compiled callee returns.
        is_in_code(stepper, ip).then(|| stepper.up(ip, held, fp))
    } else {
        // A return is `leave; pop r13; mov rsp, rbx; jmp r13`.
        let ip = match stepper.reader.word(target, stepper.at.ip) as u32 {
            0x8B48_5D41 => stepper.slot(sp),
            code if code == 0x41E3_8B48 || code << 8 == 0xE5FF_4100 => held,
            _ => return None,
        };
        Some(to_code(stepper, ip, stepper.registers[RBX], fp))
    }
}

#[inline(always)]
fn to_code(stepper: &mut Stepper, ip: u64, sp: u64, fp: u64) -> Step {
    if is_in_code(stepper, ip) && sp >= stepper.at.sp { stepper.up(ip, sp, fp) } else { Step::Lost }
}

/// The header of the blob in `block` must be loaded. It says that a whole frame has `size` bytes.
#[inline(always)]
pub fn in_blob<T: SampledThread>(stepper: &mut Stepper, target: T, block: u64, size: u64) -> Step {
    let size = match how_built(stepper, target, block, size) {
        Built::Nothing => return without_frame(stepper, target, 0),
        Built::Unsaved => return without_frame(stepper, target, size),
        Built::Pushed => return above_pushes(stepper, target),
        Built::Chain => return by_chain(stepper, target),
        Built::Link => 16,
        Built::Whole => size,
    };
    by_size(stepper, target, size)
}

#[inline(never)]
fn how_built<T: SampledThread>(stepper: &mut Stepper, target: T, block: u64, size: u64) -> Built {
    let reader = &mut stepper.reader;
    let offset = (stepper.at.ip as u32).wrapping_sub(address_in(reader, block, BLOB_CODE));
    let complete = i64::from((reader.get(BLOB_FRAME_COMPLETE) as u16).cast_signed());
    let is_in_prologue = i64::from(offset) < complete;
    // A method's own frame has a size, and a stub of C2's says where its prologue ends.
    let is_stub = size == 0 || complete < 0;
    reader.found[NAME] = reader.get(BLOB_NAME);
    reader.found[START] = stepper.at.ip.wrapping_sub(offset.into());
    reader.load(target, stepper.at.ip.wrapping_sub(BEFORE), BEFORE + 8);
    match (T::ARCHITECTURE.link, is_in_prologue) {
        _ if is_stub => stub(stepper, target, size),
        (None, true) => x86_prologue(stepper),
        (None, false) => x86_body(stepper),
        (Some(_), true) => arm64_prologue(stepper),
        (Some(_), false) => arm64_body(stepper),
    }
}

/// The frame pointer is the caller's, and the frame has `size` bytes with the return address, or none.
#[inline(never)]
fn without_frame<T: SampledThread>(stepper: &mut Stepper, target: T, size: u64) -> Step {
    if let Some(link) = T::ARCHITECTURE.link {
        let sp = stepper.at.sp.wrapping_add(size);
        return to_code(stepper, stepper.registers[link], sp, stepper.at.fp);
    }
    let top = stepper.at.sp.wrapping_add(size.max(8));
    if !stepper.cover(target, top.wrapping_sub(8), top) {
        return Step::Lost;
    }
    to_code(stepper, stepper.slot(top.wrapping_sub(8)), top, stepper.at.fp)
}

/// The return address is on top, or else above some words, where it must follow a call of this stub. The stub that
/// unwinds an exception has that of a method.
#[inline(never)]
fn above_pushes<T: SampledThread>(stepper: &mut Stepper, target: T) -> Step {
    let (sp, start) = (stepper.at.sp, stepper.reader.found[START]);
    if !stepper.cover(target, sp, sp.wrapping_add(8 * MOST_PUSHES)) {
        return Step::Lost;
    }
    let mut place = sp;
    for _ in 0..MOST_PUSHES {
        if is_in_code(stepper, stepper.slot(place)) {
            break;
        }
        place = place.wrapping_add(8);
    }
    if place != sp {
        let called = called_before(stepper, target, stepper.slot(place));
        if called == 0 || stepper.at.is_interrupted != 0 && called != start {
            // Native code may have called it.
            place = sp;
        }
    }
    stepper.up(stepper.slot(place), place.wrapping_add(8), stepper.at.fp)
}

/// A stub links a frame if its blob starts that way, or is one of those that hold many routines.
#[inline(never)]
fn stub<T: SampledThread>(stepper: &mut Stepper, target: T, size: u64) -> Built {
    let (reader, is_x86) = (&mut stepper.reader, T::ARCHITECTURE.link.is_none());
    let is_linked = reader.word(target, reader.found[NAME]) as u32 == u32::from_le_bytes(*b"Stub")
        || reader.word(target, reader.found[START]) as u32
            == if is_x86 { 0xEC8B_4855 } else { PUSH_LINK };
    let (next, is_interrupted) = (reader.loaded(BEFORE), stepper.at.is_interrupted != 0);
    let (is_outside, is_linking) = if is_x86 {
        // `push rbp` or `ret`; `mov rbp, rsp`
        (next as u8 == 0x55 || next as u8 == 0xC3, next & 0xFF_FFFF == 0xEC_8B48)
    } else {
        // The last is `mov x29, sp`.
        (next as u32 == PUSH_LINK || next as u32 == RETURN, next as u32 == 0x9100_03FD)
    };
    if is_interrupted && is_outside {
        Built::Nothing
    } else if is_interrupted && is_linking {
        Built::Link
    } else if is_linked && stepper.at.fp.wrapping_sub(stepper.at.sp) < LARGEST_STUB_FRAME {
        Built::Chain
    } else if size != 0 {
        Built::Whole
    } else if is_x86 || !is_interrupted {
        Built::Pushed
    } else {
        Built::Nothing
    }
}

/// A prologue is `push rbp; sub rsp, N`, or `sub rsp, N; mov [rsp + N - 8], rbp`, between checks.
#[inline(never)]
fn x86_prologue(stepper: &Stepper) -> Built {
    let (last, next) = (stepper.reader.loaded(BEFORE - 8), stepper.reader.loaded(BEFORE));
    let is_subtraction = |code: u64| code & 0xFF_FDFF == 0xEC_8148;
    if next as u32 & !0xC0_0000 == 0x242C_8948 {
        return Built::Unsaved;
    } else if is_subtraction(next) || next & 0xFF_FFFF == 0xEC_8B48 {
        let has_pushed = last >> 56 == 0x55 || last >> 40 == 0xEC_8B48;
        return if has_pushed { Built::Link } else { Built::Nothing };
    }
    let mut code = 0;
    for &byte in bytemuck::bytes_of(&stepper.reader.words)[..BEFORE as usize].iter().rev() {
        code = code << 8 | u64::from(byte);
        if is_subtraction(code) {
            return Built::Whole;
        }
    }
    Built::Nothing
}

/// An epilogue is `add rsp, N; pop rbp`, a poll for a safepoint, and `ret`.
#[inline(never)]
fn x86_body(stepper: &Stepper) -> Built {
    let (last, next) = (stepper.reader.loaded(BEFORE - 8), stepper.reader.loaded(BEFORE));
    let has_popped = last >> 56 == 0x5D
        && (last >> 24 & 0xFF_FFFF == 0xC4_8348 || last & 0xFF_FFFF == 0xC4_8148);
    // `ret`, alone or after `ja` or `test`.
    let is_returning = next as u8 == 0xC3
        || next & 0xFF_0000_0000_FFFF == 0xC3_0000_0000_870F
        || next as u32 == 0xC302_8541;
    if has_popped || is_returning {
        Built::Nothing
    } else if next as u8 == 0x5D {
        Built::Link
    } else {
        Built::Whole
    }
}

/// `stp x29, x30, [sp, #-16]!`, `ldp x29, x30, [sp], #16` and `ret`.
const PUSH_LINK: u32 = 0xA9BF_7BFD;
const POP_LINK: u32 = 0xA8C1_7BFD;
const RETURN: u32 = 0xD65F_03C0;

/// The instruction that lies `back` before the next.
#[inline(always)]
fn instruction(stepper: &Stepper, back: u64) -> u32 {
    stepper.reader.loaded(BEFORE - 4 * back) as u32
}

/// A prologue is `sub sp, sp, N; stp x29, x30, [sp, N - 16]`, or for a large frame the reverse.
#[inline(never)]
fn arm64_prologue(stepper: &Stepper) -> Built {
    let is_store = |code: u32| code & 0xFFC0_7FFF == 0xA900_7BFD;
    if is_store(instruction(stepper, 0)) {
        return Built::Unsaved;
    }
    for back in 1..=BEFORE / 4 {
        let code = instruction(stepper, back);
        if is_store(code) || code & 0xFF00_03FF == 0xD100_03FF {
            return Built::Whole;
        } else if code == PUSH_LINK {
            return Built::Link;
        }
    }
    Built::Nothing
}

/// An epilogue is `ldp x29, x30, [sp, N - 16]; add sp, sp, N` or the reverse, a poll, and `ret`.
#[inline(never)]
fn arm64_body(stepper: &Stepper) -> Built {
    if instruction(stepper, 0) == POP_LINK {
        return Built::Link;
    }
    for back in 1..=4 {
        let (code, before) = (instruction(stepper, back), instruction(stepper, back + 1));
        if code == POP_LINK
            || code & 0xFF00_03FF == 0x9100_03FF && before & 0xFFC0_7FFF == 0xA940_7BFD
        {
            return Built::Nothing;
        } else if code == RETURN || code >> 26 == 0b101 {
            break;
        }
    }
    Built::Whole
}
