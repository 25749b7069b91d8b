//! What each instruction does to a function's frame.

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use rperf_common::unwind::architecture::X86_64;
use rperf_common::unwind::rule::{Rule, Saved, how, kind};

/// A frame before one of its instructions. Distances are down from the caller's stack pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    /// Whether this is entry code. Nothing else matters then.
    pub is_entry: bool,
    /// The distance of rsp, unless it has moved by an amount that only the running code knows.
    pub sp: Option<i32>,
    /// The distance of rbp, while it is a frame pointer.
    fp: Option<i32>,
    /// Where the caller's rbp and rbx are.
    saved: [Saved; 2],
}

impl State {
    pub const CALLED: Self =
        Self { is_entry: false, sp: Some(8), fp: None, saved: [Saved::UNCHANGED; 2] };

    pub const ENTRY: Self = Self { is_entry: true, ..Self::CALLED };

    pub fn rule(&self) -> Rule {
        let (register, offset) = match (self.sp, self.fp) {
            _ if self.is_entry => return Rule::of_kind(kind::ENTRY),
            (Some(sp), _) => (X86_64.sp, sp),
            (None, Some(fp)) => (X86_64.fp, fp),
            (None, None) => return Rule::of_kind(kind::UNSUPPORTED),
        };
        let [fp, base] = self.saved;
        Rule {
            saves_others: 1,
            fp,
            base,
            ..Rule::frame(register as u8, offset, Saved::in_frame(-8))
        }
    }

    /// Whether it is as it must be to return.
    pub fn is_unwound(&self) -> bool {
        self.sp == Self::CALLED.sp
    }

    /// What holds on both of two ways to an instruction, if they can be ways of one function.
    pub fn meet(&self, other: &Self) -> Option<Self> {
        let fp = self.fp.filter(|_| self.fp == other.fp);
        let sp = self.sp.filter(|_| self.sp == other.sp);
        let agrees = self.is_entry == other.is_entry && (sp.is_some() || fp.is_some());
        let saved = [0, 1]
            .map(|at| if self.saved[at] == other.saved[at] { self.saved[at] } else { Saved::LOST });
        agrees.then_some(Self { sp, fp, saved, ..*self })
    }

    /// The state after `instruction`, or `None` if the frame is lost sight of.
    pub fn after(
        mut self,
        instruction: &Instruction,
        factory: &mut InstructionInfoFactory,
    ) -> Option<Self> {
        let register = |operand: u32| {
            (operand < instruction.op_count()).then(|| instruction.op_register(operand))
        };
        let operands = (register(0).unwrap_or_default(), register(1).unwrap_or_default());
        let clears_fp = instruction.mnemonic() == Mnemonic::Xor
            && operands.0 == operands.1
            && operands.0.full_register() == Register::RBP;
        // The ABI has the outermost frame clear rbp, which any other would have to save first.
        if self.is_entry || (clears_fp && self.saved[0] == Saved::UNCHANGED) {
            return Some(Self::ENTRY);
        }
        let amount = || instruction.try_immediate(1).ok().map(|amount| amount as i32);
        match (instruction.mnemonic(), operands) {
            (Mnemonic::Call | Mnemonic::Ret, _) => {}
            (Mnemonic::Push | Mnemonic::Pushfq, (pushed, _)) => self.push(pushed),
            (Mnemonic::Pop | Mnemonic::Popfq, (popped, _)) => self.pop(popped),
            (Mnemonic::Leave, _) => {
                self.sp = self.fp;
                self.pop(Register::RBP);
            }
            (Mnemonic::Sub, (Register::RSP, Register::None)) => self.grow(amount()),
            (Mnemonic::Add, (Register::RSP, Register::None)) => {
                self.grow(amount().and_then(i32::checked_neg));
            }
            (Mnemonic::Mov, (Register::RSP, Register::RBP)) => self.sp = self.fp,
            (Mnemonic::Mov, (Register::RBP, Register::RSP)) => {
                self.overwrite(Register::RBP);
                self.fp = self.sp;
            }
            (Mnemonic::Lea, (Register::RSP, _)) if instruction.memory_index() == Register::None => {
                self.sp = match instruction.memory_base() {
                    Register::RSP => self.sp,
                    Register::RBP => self.fp,
                    _ => None,
                };
                self.grow((instruction.memory_displacement64() as i32).checked_neg());
            }
            _ => {
                for used in factory.info(instruction).used_registers() {
                    if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                        self.overwrite(used.register().full_register());
                    }
                }
            }
        }
        self.sp.or(self.fp).is_some_and(|distance| distance >= 8).then_some(self)
    }

    fn grow(&mut self, bytes: Option<i32>) {
        self.sp = self.sp.zip(bytes).and_then(|(sp, bytes)| sp.checked_add(bytes));
    }

    fn push(&mut self, register: Register) {
        self.grow(Some(8));
        if let (Some(saved), Some(sp)) = (place_of(register), self.sp)
            && self.saved[saved] == Saved::UNCHANGED
        {
            self.saved[saved] = Saved::in_frame(sp.wrapping_neg());
        }
    }

    fn pop(&mut self, register: Register) {
        let from = self.sp.map(|sp| Saved::in_frame(sp.wrapping_neg()));
        self.grow(Some(-8));
        self.overwrite(register);
        if let Some(saved) = place_of(register).filter(|&at| Some(self.saved[at]) == from) {
            self.saved[saved] = Saved::UNCHANGED;
        }
    }

    fn overwrite(&mut self, register: Register) {
        match register {
            Register::RSP => self.sp = None,
            Register::RBP => self.fp = None,
            _ => {}
        }
        if let Some(at) = place_of(register).filter(|&at| self.saved[at].how == how::UNCHANGED) {
            self.saved[at] = Saved::LOST;
        }
    }
}

/// The index of a register in [`State::saved`].
fn place_of(register: Register) -> Option<usize> {
    [Register::RBP, Register::RBX].iter().position(|&followed| followed == register)
}
