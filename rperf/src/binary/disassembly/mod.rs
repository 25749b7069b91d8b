//! Machine code as text, spelt nearly as `objdump` spells it.

mod aarch64;
mod x86;

use object::elf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    X86_64,
    I386,
    Aarch64,
}

/// Only x86 has a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Syntax {
    Att,
    Intel,
}

pub struct Instruction {
    pub address: u64,
    pub length: usize,
    /// Without the address that it branches to.
    pub text: String,
    pub target: Option<Target>,
    pub flow: Flow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// A call comes back, so it is one of these.
    Onward,
    /// With or without a condition.
    Jump,
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Where it jumps or calls.
    Branch(u64),
    /// What it reads, writes or takes the address of.
    Operand(u64),
}

impl Target {
    pub fn address(self) -> u64 {
        let (Self::Branch(address) | Self::Operand(address)) = self;
        address
    }
}

impl InstructionSet {
    pub const ALL: [Self; 3] = [Self::X86_64, Self::I386, Self::Aarch64];

    /// `machine` is an ELF header's.
    pub fn of(machine: u16) -> Option<Self> {
        match machine {
            elf::EM_X86_64 => Some(Self::X86_64),
            elf::EM_386 => Some(Self::I386),
            elf::EM_AARCH64 => Some(Self::Aarch64),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::I386 => "i386",
            Self::Aarch64 => "aarch64",
        }
    }

    /// The instructions cover all of `code`, bytes that are none too. Without a syntax they have
    /// no text, which is much quicker.
    pub fn decode(self, code: &[u8], address: u64, syntax: Option<Syntax>) -> Vec<Instruction> {
        match self {
            Self::X86_64 => x86::decode(64, code, address, syntax),
            Self::I386 => x86::decode(32, code, address, syntax),
            Self::Aarch64 => aarch64::decode(code, address, syntax.is_some()),
        }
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
            for instruction in set.decode(&code, next, Some(Syntax::Att)) {
                prop_assert!(instruction.address == next && !instruction.text.is_empty());
                next += instruction.length as u64;
            }
            prop_assert_eq!(next, 0x1000 + code.len() as u64);
        }
    }
}
