//! Machine instructions, once they have been decoded.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    X86_64,
    I386,
    Aarch64,
}

#[derive(Clone)]
pub struct Instruction {
    pub address: u64,
    pub length: usize,
    /// Without the address that it branches to.
    pub text: String,
    pub target: Option<InstructionTarget>,
    pub flow: Flow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Execution continues with the next instruction. That includes calls.
    Onward,
    /// With or without a condition.
    Jump,
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionTarget {
    /// Where it jumps or calls.
    Branch(u64),
    /// What it reads, writes or takes the address of.
    Operand(u64),
}

impl InstructionTarget {
    pub fn address(self) -> u64 {
        let (Self::Branch(address) | Self::Operand(address)) = self;
        address
    }
}

impl InstructionSet {
    pub const ALL: [Self; 3] = [Self::X86_64, Self::I386, Self::Aarch64];

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::I386 => "i386",
            Self::Aarch64 => "aarch64",
        }
    }
}
