//! Translates DWARF expressions into the few forms that a [`Rule`] can hold.

use gimli::{Encoding, EndianSlice, Expression, LittleEndian, Operation as Op, Register};
use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::{Rule, Saved, how};

/// The longest expression that can be translated.
const LONGEST: usize = 32;

/// The canonical frame address (CFA).
#[derive(Clone, Copy)]
pub struct FrameAddress {
    /// Only its fields for the caller's stack pointer are set.
    pub rule: Rule,
    /// In a PLT: each entry has one more word on the stack from this byte on.
    pub pushed_at: Option<u8>,
}

#[derive(Clone, Copy)]
pub struct Translator {
    pub architecture: &'static Architecture,
    pub encoding: Encoding,
}

impl Translator {
    pub fn number(self, register: Register) -> Option<u8> {
        self.architecture.from_dwarf.get(usize::from(register.0)).copied()
    }

    pub fn sum(self, register: Register, offset: i64) -> Option<FrameAddress> {
        let rule = Rule::frame(self.number(register)?, offset.try_into().ok()?, Saved::LOST);
        Some(FrameAddress { rule, pushed_at: None })
    }

    pub fn saved(self, expression: Expression<Bytes>) -> Option<Saved> {
        let [Op::RegisterOffset { register, offset, .. }] = self.parse(expression)?[..] else {
            return None;
        };
        let (register, offset) = (self.number(register)?, offset.try_into().ok()?);
        Some(Saved { how: how::AT_REGISTER, register, offset })
    }

    pub fn frame_address(self, expression: Expression<Bytes>) -> Option<FrameAddress> {
        let operations = self.parse(expression)?;
        let [Op::RegisterOffset { register, offset, .. }, ref rest @ ..] = operations[..] else {
            return None;
        };
        let mut address = self.sum(register, offset)?;
        let rule = &mut address.rule;
        let rest = match *rest {
            [] => return Some(address),
            [
                Op::RegisterOffset { register, offset: 0, .. },
                Op::UnsignedConstant { value: 15 },
                Op::And,
                Op::UnsignedConstant { value: pushed_at @ 1..16 },
                Op::Ge,
                Op::UnsignedConstant { value: 3 },
                Op::Shl,
                Op::Plus,
            ] if usize::from(self.number(register)?) == self.architecture.ip => {
                return Some(FrameAddress { pushed_at: Some(pushed_at as u8), ..address });
            }
            // OpenSSL keeps the stack pointer above a buffer whose length is in a register.
            [
                Op::RegisterOffset { register, offset: 0, .. },
                Op::UnsignedConstant { value },
                Op::Mul,
                Op::Plus,
                ref rest @ ..,
            ] => {
                (rule.index, rule.scale) = (self.number(register)?, value.try_into().ok()?);
                rest
            }
            ref rest => rest,
        };
        rule.is_indirect = 1;
        rule.addend = match *rest {
            [Op::Deref { size: 8, .. }] => 0,
            [Op::Deref { size: 8, .. }, Op::PlusConstant { value }] => value.try_into().ok()?,
            _ => return None,
        };
        Some(address)
    }

    fn parse(self, expression: Expression<Bytes>) -> Option<Vec<Op<Bytes>>> {
        let is_short = expression.0.len() <= LONGEST;
        is_short.then(|| expression.operations(self.encoding).collect::<Result<_, _>>().ok())?
    }
}

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;
