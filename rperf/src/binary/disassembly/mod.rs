//! Machine code as text, spelt nearly as `objdump` spells it.

mod aarch64;
pub mod probes;
mod x86;

use object::elf;

pub use self::x86::Syntax;
use crate::model::instruction::{Instruction, InstructionSet};

/// That of this machine.
pub const NATIVE_SET: InstructionSet =
    if cfg!(target_arch = "aarch64") { InstructionSet::Aarch64 } else { InstructionSet::X86_64 };

/// `machine` is an ELF header's.
pub fn instruction_set(machine: u16) -> Option<InstructionSet> {
    match machine {
        elf::EM_X86_64 => Some(InstructionSet::X86_64),
        elf::EM_386 => Some(InstructionSet::I386),
        elf::EM_AARCH64 => Some(InstructionSet::Aarch64),
        _ => None,
    }
}

/// Decodes all of `code`, invalid bytes included. Without a `syntax` the instructions get no text,
/// which is much quicker.
pub fn decode(
    set: InstructionSet,
    code: &[u8],
    address: u64,
    syntax: Option<Syntax>,
) -> Vec<Instruction> {
    match set {
        InstructionSet::X86_64 => x86::decode(64, code, address, syntax),
        InstructionSet::I386 => x86::decode(32, code, address, syntax),
        InstructionSet::Aarch64 => aarch64::decode(code, address, syntax.is_some()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..Default::default() })]

        #[test]
        fn any_bytes_are_covered_once(
            code in prop::collection::vec(any::<u8>(), 0..200),
            set in prop::sample::select(&InstructionSet::ALL),
        ) {
            let mut next = 0x1000;
            for instruction in decode(set, &code, next, Some(Syntax::Att)) {
                prop_assert!(instruction.address == next && !instruction.text.is_empty());
                next += instruction.length as u64;
            }
            prop_assert_eq!(next, 0x1000 + code.len() as u64);
        }
    }
}
