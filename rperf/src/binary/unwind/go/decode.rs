//! Decodes what the assembly of Go's runtime does with stacks.

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};
use rperf_common::unwind::architecture::Architecture;

#[derive(Clone, Copy)]
pub enum StackAction {
    /// Sets the stack pointer to a value that is not a fixed distance from its old one.
    SetsSp,
    /// Writes to this offset from the stack pointer.
    Stores(i32),
    /// Reads this offset from another register.
    Read(i32),
    /// Writes the caller's link register, which `morestack` gets in x3, to this offset in the
    /// goroutine.
    SavesLink(i32),
}

/// The actions in `code`, each with the address after its instruction.
pub fn decode(code: &[u8], address: u64, architecture: &Architecture) -> Vec<(u64, StackAction)> {
    if architecture.link.is_some() {
        let words = code.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let words = words.zip((address.wrapping_add(4)..).step_by(4));
        return words.filter_map(|(word, after)| Some((after, of_arm(word)?))).collect();
    }
    let instructions = Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
    instructions.filter_map(|it| Some((it.next_ip(), of_x86(&it)?))).collect()
}

fn of_x86(it: &iced_x86::Instruction) -> Option<StackAction> {
    let offset = it.memory_displacement64() as i32;
    match (it.mnemonic(), [it.op0_kind(), it.op1_kind()], it.memory_base()) {
        (Mnemonic::Mov | Mnemonic::And, ..) if it.op0_register() == Register::RSP => {
            Some(StackAction::SetsSp)
        }
        (Mnemonic::Mov, [OpKind::Memory, _], Register::RSP) => Some(StackAction::Stores(offset)),
        (_, _, Register::None | Register::RSP | Register::RIP) => None,
        (Mnemonic::Mov, [_, OpKind::Memory], _) => Some(StackAction::Read(offset)),
        _ => None,
    }
}

fn of_arm(word: u32) -> Option<StackAction> {
    const SP: u32 = 31;
    const GOROUTINE: u32 = 28;
    // `add`, `str` and `ldr` of 64 bits, each with an unsigned immediate.
    const ADD: u32 = 0x244;
    const STORE: u32 = 0x3E4;
    const LOAD: u32 = 0x3E5;
    let offset = ((word >> 10 & 0xFFF) * 8).cast_signed();
    match (word >> 22, word & 31, word >> 5 & 31) {
        (ADD, SP, from) if from != SP => Some(StackAction::SetsSp),
        (STORE, _, SP) => Some(StackAction::Stores(offset)),
        (STORE, 3, GOROUTINE) => Some(StackAction::SavesLink(offset)),
        (LOAD, _, from) if from != SP => Some(StackAction::Read(offset)),
        _ => None,
    }
}
