//! arm64. Only the few encodings that move the stack or the program counter are told apart.

use rperf_common::unwind::architecture::{AARCH64, Architecture};
use rperf_common::unwind::rule::{Rule, Saved};

use super::TableBuilder;
use super::instruction::{ControlFlow, Decoded, Effect, InstructionDecoder};
use super::state::FrameState;
use crate::binary::arm64::ArmWord;
use crate::binary::unwind::error::TableError;

/// `stp x16, x30, [sp, #-16]!`, with which the first PLT entry calls the loader.
const PUSH: [u8; 4] = [0xF0, 0x7B, 0xBF, 0xA9];
const FIRST_STUB: usize = 32;

const NOP: u32 = 0xD503_201F;
const SVC: u32 = 0xD400_0001;

const LINK: usize = 30;

pub struct Arm;

impl InstructionDecoder for Arm {
    const ARCHITECTURE: &'static Architecture = &AARCH64;
    const CALL: (i32, Saved) = (0, Saved::in_register(LINK as u8));
    /// `mov x8, #__NR_rt_sigreturn; svc #0`
    const TRAMPOLINE: &'static [u8] = &[0x68, 0x11, 0x80, 0xD2, 0x01, 0x00, 0x00, 0xD4];

    /// `add x29, sp, #OFFSET`
    fn first_link(code: &[u8]) -> Option<usize> {
        let mut words = code.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        words.position(|word| word & 0xFFC0_03FF == 0x9100_03FD).map(|index| index * 4)
    }

    fn decode(bytes: &[u8], address: u64) -> Option<Decoded> {
        let it = ArmWord(u32::from_le_bytes(
            *bytes.first_chunk().filter(|_| address.is_multiple_of(4))?,
        ));
        let target = it.target(address);
        let kind = match it.0 {
            NOP | 0 => ControlFlow::Padding,
            SVC => ControlFlow::SystemCall,
            _ if it.is(0xFC00_0000, 0x1400_0000) => ControlFlow::Jump(target),
            _ if it.is(0xFC00_0000, 0x9400_0000) => ControlFlow::Call(target),
            _ if let Some(target) = target => ControlFlow::Branch(target),
            // br, blr and ret, with a signature or without
            _ if it.is(0xFE7F_0000, 0xD61F_0000) => ControlFlow::Jump(None),
            _ if it.is(0xFE7F_0000, 0xD63F_0000) => ControlFlow::Call(None),
            _ if it.is(0xFE7F_0000, 0xD65F_0000) => ControlFlow::Return,
            // brk
            _ if it.is(0xFFE0_001F, 0xD420_0000) => ControlFlow::Trap,
            _ => ControlFlow::Plain,
        };
        Some(Decoded { address, length: 4, kind })
    }

    fn effects(&mut self, bytes: &[u8], mut apply: impl FnMut(Effect)) {
        let it = ArmWord(bytes.first_chunk().copied().map_or(NOP, u32::from_le_bytes));
        let (sp, to, from) = (AARCH64.sp, it.register(0), it.register(5));
        if matches!(Self::decode(bytes, 0), Some(Decoded { kind: ControlFlow::Call(_), .. })) {
            apply(Effect::Overwrite(LINK));
        } else if it.is(0xBF80_0000, 0x9100_0000) {
            // add or sub, of a constant
            let amount = (it.field(10, 12) << (12 * it.field(22, 1))).cast_signed();
            apply(Effect::Move(to, from, if it.field(30, 1) == 0 { amount } else { -amount }));
        } else if it.is(0x7FFF_FFE0, 0x5280_0000) {
            apply(Effect::Clear(to));
        } else if it.is(0x0A00_0000, 0x0800_0000) {
            transfer(it, apply);
        } else if it.is(0x1C00_0000, 0x1000_0000) || it.is(0x0E00_0000, 0x0A00_0000) {
            // In other arithmetic, 31 is the stack pointer only to `add` and `sub` of an extended
            // register, and to `and` of a constant.
            let can_be_sp = it.is(0xBFE0_0000, 0x8B20_0000) || it.is(0xFF80_0000, 0x9200_0000);
            (to != sp || can_be_sp).then_some(Effect::Overwrite(to)).map(apply);
        }
    }
}

/// A load or a store. Only those by the stack pointer save and restore registers.
fn transfer(it: ArmWord, mut apply: impl FnMut(Effect)) {
    const AFTER: u32 = 1;
    const BEFORE: u32 = 3;
    let (sp, is_vector, size) = (AARCH64.sp, it.field(26, 1) == 1, it.field(30, 2));
    let (registers, offset, moves, is_whole) = if it.is(0x3800_0000, 0x2800_0000) {
        let bytes = 4 << if is_vector { size } else { size / 2 };
        (&[0, 10][..], it.signed(15, 7) * bytes, it.field(23, 2), size == 2)
    } else if it.is(0x3B00_0000, 0x3900_0000) {
        (&[0][..], it.field(10, 12).cast_signed() * 8, 0, size == 3)
    } else if it.is(0x3B20_0000, 0x3800_0000) {
        (&[0][..], it.signed(12, 9), it.field(10, 2), size == 3)
    } else {
        return;
    };
    if it.register(5) != sp {
        return;
    }
    if moves == BEFORE {
        apply(Effect::Move(sp, sp, offset));
    }
    let first = if moves == BEFORE || moves == AFTER { 0 } else { offset };
    for (place, &lowest) in (first..).step_by(8).zip(registers) {
        let access = if it.field(22, 1) == 1 { Effect::Load } else { Effect::Store };
        if is_whole && !is_vector && it.register(lowest) != sp {
            apply(access(it.register(lowest), place));
        }
    }
    if moves == AFTER {
        apply(Effect::Move(sp, sp, offset));
    }
}

/// Whether `code` calls `clone`. glibc's rules there are the parent's, though the child starts
/// there too.
pub fn calls_clone(code: &[u8]) -> bool {
    // `mov x8, #__NR_clone`, and the same for `clone3`
    code.as_chunks()
        .0
        .iter()
        .any(|&word| matches!(u32::from_le_bytes(word), 0xD280_1B88 | 0xD280_3668))
}

/// Only the first stub has anything on the stack.
pub fn add_stubs(address: u64, code: &[u8], builder: &mut TableBuilder) -> Result<(), TableError> {
    let called = FrameState::called::<Arm>().rule(&AARCH64);
    builder.set(address, called)?;
    let first = code.as_chunks().0.iter().take(FIRST_STUB / 4).position(|code| *code == PUSH);
    if let Some(at) = first {
        builder.set(address + 4 * (at as u64 + 1), Rule { offset: 16, ..called })?;
        builder.set(address.saturating_add(FIRST_STUB as u64), called)?;
    }
    Ok(())
}
