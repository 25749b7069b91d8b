//! Puts a row of DWARF's into the few forms that a [`Rule`] has.

use gimli::{
    CfaRule, CommonInformationEntry, Operation as Op, Register, RegisterRule, UnwindExpression,
    UnwindSection, UnwindTableRow,
};
use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::{Rule, Saved, how, kind};

use super::cfi::Bytes;

/// No expression that has a form here is longer.
const LONGEST_EXPRESSION: usize = 32;

pub enum Translation {
    Plain(Rule),
    /// The entries of a PLT, each of which has one more word on the stack from `pushed_at` on.
    Stubs {
        rule: Rule,
        pushed_at: u64,
    },
}

pub struct Translator<'a, 'b, S> {
    pub section: &'b S,
    pub common: &'b CommonInformationEntry<Bytes<'a>>,
    pub architecture: &'static Architecture,
}

impl<'a, S: UnwindSection<Bytes<'a>>> Translator<'a, '_, S> {
    pub fn translate(&self, row: &UnwindTableRow<usize>) -> Translation {
        if row.register(self.common.return_address_register()) == Some(RegisterRule::Undefined) {
            return Translation::Plain(Rule::of_kind(kind::ENTRY));
        }
        self.try_translate(row).unwrap_or(Translation::Plain(Rule::of_kind(kind::UNSUPPORTED)))
    }

    fn try_translate(&self, row: &UnwindTableRow<usize>) -> Option<Translation> {
        let (frame, pushed_at) = self.frame_address(row.cfa())?;
        let of = |register: usize| {
            let dwarf = self.architecture.from_dwarf.iter().position(|&own| own == register as u8);
            row.register(Register(dwarf? as u16))
        };
        // The caller's stack pointer is the frame's address, except in the likes of `longjmp`.
        let (top, origin) = match of(self.architecture.sp) {
            None => (frame, None),
            Some(_) if frame.is_indirect != 0 => return None,
            Some(RegisterRule::Register(register)) => {
                (self.sum(register, 0)?, Some((frame.register, frame.offset)))
            }
            Some(RegisterRule::Offset(offset)) => {
                let offset = frame.offset.checked_add(offset.try_into().ok()?)?;
                (Rule { offset, is_indirect: 1, ..frame }, Some((frame.register, frame.offset)))
            }
            Some(_) => return None,
        };
        let link = self.common.return_address_register();
        let return_address = match row.register(link) {
            None | Some(RegisterRule::SameValue) => Saved::in_register(self.number(link)?),
            rule => self.saved(rule, origin)?,
        };
        // A return address that is in the instruction pointer is the function's own.
        if usize::from(return_address.register) == self.architecture.ip {
            return None;
        }
        let [fp, base] = [self.architecture.fp, self.architecture.base]
            .map(|register| self.saved(of(register), origin).unwrap_or(Saved::LOST));
        let rule = Rule { return_address, fp, base, ..top };
        Some(match pushed_at {
            None => Translation::Plain(rule),
            Some(pushed_at) => Translation::Stubs { rule, pushed_at },
        })
    }

    /// `origin` is the frame's address, where that is not the caller's stack pointer.
    fn saved(&self, rule: Option<RegisterRule<usize>>, origin: Option<(u8, i32)>) -> Option<Saved> {
        let at = |register: u8, offset: i32| Saved { how: how::AT_REGISTER, register, offset };
        Some(match (rule, origin) {
            (None | Some(RegisterRule::SameValue), _) => Saved::UNCHANGED,
            (Some(RegisterRule::Offset(offset)), None) => Saved::in_frame(offset.try_into().ok()?),
            (Some(RegisterRule::Offset(offset)), Some((register, from))) => {
                at(register, from.checked_add(offset.try_into().ok()?)?)
            }
            (Some(RegisterRule::Register(register)), _) => {
                Saved::in_register(self.number(register)?)
            }
            (Some(RegisterRule::Expression(expression)), _) => {
                let [Op::RegisterOffset { register, offset, .. }] = self.parse(expression)?[..]
                else {
                    return None;
                };
                at(self.number(register)?, offset.try_into().ok()?)
            }
            _ => return None,
        })
    }

    fn frame_address(&self, rule: &CfaRule<usize>) -> Option<(Rule, Option<u64>)> {
        let operations = match *rule {
            CfaRule::RegisterAndOffset { register, offset } => {
                return Some((self.sum(register, offset)?, None));
            }
            CfaRule::Expression(expression) => self.parse(expression)?,
        };
        let [Op::RegisterOffset { register, offset, .. }, ref rest @ ..] = operations[..] else {
            return None;
        };
        let mut rule = self.sum(register, offset)?;
        let rest = match *rest {
            [] => return Some((rule, None)),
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
                return Some((rule, Some(pushed_at)));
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
        rule.addend = match *rest {
            [Op::Deref { size: 8, .. }] => 0,
            [Op::Deref { size: 8, .. }, Op::PlusConstant { value }] => value.try_into().ok()?,
            _ => return None,
        };
        Some((Rule { is_indirect: 1, ..rule }, None))
    }

    fn sum(&self, register: Register, offset: i64) -> Option<Rule> {
        Some(Rule::frame(self.number(register)?, offset.try_into().ok()?, Saved::LOST))
    }

    fn number(&self, register: Register) -> Option<u8> {
        self.architecture.from_dwarf.get(usize::from(register.0)).copied()
    }

    fn parse(&self, expression: UnwindExpression<usize>) -> Option<Vec<Op<Bytes<'a>>>> {
        if expression.length > LONGEST_EXPRESSION {
            return None;
        }
        let operations = expression.get(self.section).ok()?.operations(self.common.encoding());
        operations.collect::<gimli::Result<_>>().ok()
    }
}
