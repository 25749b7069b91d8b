//! Interprets call frame instructions, for the few registers that a [`Rule`] follows.
//!
//! gimli's interpreter follows them all and takes three times as long. Meanwhile, all of a large
//! program's samples would need user-space unwinds.

use gimli::{CallFrameInstruction as Instruction, CommonInformationEntry, Register, UnwindSection};
use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::{Rule, Saved, how, kind};

use super::expression::{Bytes, FrameAddress, Translator};

/// Compilers remember one state at a time.
const MOST_REMEMBERED: usize = 16;

/// The indices of [`CfiState::saved`].
const LINK: usize = 0;
const SP: usize = 1;
const FP: usize = 2;
const BASE: usize = 3;

/// A return address that is said to be undefined marks the outermost frame.
const UNDEFINED: Saved = Saved { offset: 1, ..Saved::LOST };

#[derive(Clone, Copy)]
struct CfiState {
    /// `None` if a rule cannot hold it.
    frame: Option<FrameAddress>,
    saved: [Saved; 4],
    /// A bit for each other register that has been saved.
    others: u64,
}

#[derive(Clone)]
pub struct CfiInterpreter {
    translator: Translator,
    link: Register,
    data_factor: i64,
    state: CfiState,
    /// The state after the CIE's instructions.
    initial: CfiState,
    remembered: Vec<CfiState>,
}

impl CfiInterpreter {
    pub fn new(
        common: &CommonInformationEntry<Bytes>,
        architecture: &'static Architecture,
    ) -> Self {
        let state = CfiState { frame: None, saved: [Saved::UNCHANGED; 4], others: 0 };
        Self {
            translator: Translator { architecture, encoding: common.encoding() },
            link: common.return_address_register(),
            data_factor: common.data_alignment_factor(),
            state,
            initial: state,
            remembered: Vec::new(),
        }
    }

    /// Marks the end of the CIE's instructions.
    pub fn begin_function(&mut self) {
        self.initial = self.state;
    }

    /// Runs any instruction that does not advance the address. Gives `None` if it is invalid.
    #[inline]
    pub fn run<'a>(
        &mut self,
        instruction: &Instruction<usize>,
        section: &impl UnwindSection<Bytes<'a>>,
    ) -> Option<()> {
        let (translator, factor) = (self.translator, self.data_factor);
        let scaled = |offset: i64| offset.saturating_mul(factor);
        let in_frame = |offset: i64| scaled(offset).try_into().ok().map(Saved::in_frame);
        match *instruction {
            Instruction::DefCfaOffset { offset } => self.move_frame(offset.cast_signed()),
            Instruction::DefCfaOffsetSf { factored_offset } => {
                self.move_frame(scaled(factored_offset));
            }
            Instruction::DefCfa { register, offset } => {
                self.state.frame = translator.sum(register, offset.cast_signed());
            }
            Instruction::DefCfaSf { register, factored_offset } => {
                self.state.frame = translator.sum(register, scaled(factored_offset));
            }
            Instruction::DefCfaRegister { register } => {
                let offset = self.plain_frame().map(|frame| frame.offset.into());
                self.state.frame = offset.and_then(|offset| translator.sum(register, offset));
            }
            Instruction::DefCfaExpression { expression } => {
                self.state.frame = translator.frame_address(expression.get(section).ok()?);
            }
            Instruction::Offset { register, factored_offset } => {
                self.save(register, in_frame(factored_offset.cast_signed()));
            }
            Instruction::OffsetExtendedSf { register, factored_offset } => {
                self.save(register, in_frame(factored_offset));
            }
            Instruction::Register { dest_register, src_register } => {
                self.save(dest_register, translator.number(src_register).map(Saved::in_register));
            }
            Instruction::Expression { register, expression } => {
                self.save(register, translator.saved(expression.get(section).ok()?));
            }
            // Some compilers spell out what holds anyway.
            Instruction::ValOffset { register, factored_offset: 0 }
                if self.index_of(register) == Some(SP) => {}
            Instruction::ValOffset { register, .. }
            | Instruction::ValOffsetSf { register, .. }
            | Instruction::ValExpression { register, .. } => self.save(register, None),
            Instruction::Undefined { register } => self.save(register, Some(UNDEFINED)),
            Instruction::SameValue { register } => self.save(register, Some(Saved::UNCHANGED)),
            Instruction::Restore { register } => {
                let initial = self.index_of(register).map(|index| self.initial.saved[index]);
                self.save(register, Some(initial.unwrap_or(Saved::UNCHANGED)));
            }
            Instruction::RememberState if self.remembered.len() < MOST_REMEMBERED => {
                self.remembered.push(self.state);
            }
            Instruction::RestoreState => self.state = self.remembered.pop()?,
            // Every return address is stripped of its signature, whether it has one or not.
            Instruction::NegateRaState | Instruction::ArgsSize { .. } | Instruction::Nop => {}
            _ => return None,
        }
        Some(())
    }

    /// The rule that holds now, and [`FrameAddress::pushed_at`].
    #[inline]
    pub fn rule(&self) -> (Rule, Option<u8>) {
        if self.state.saved[LINK] == UNDEFINED {
            return (Rule::of_kind(kind::ENTRY), None);
        }
        self.frame_rule().unwrap_or((Rule::of_kind(kind::UNSUPPORTED), None))
    }

    #[inline]
    fn frame_rule(&self) -> Option<(Rule, Option<u8>)> {
        let FrameAddress { mut rule, pushed_at } = self.state.frame?;
        [rule.return_address, _, rule.fp, rule.base] = self.state.saved;
        rule.saves_others = (self.state.others != 0).into();
        if rule.return_address == Saved::UNCHANGED {
            rule.return_address = Saved::in_register(self.translator.number(self.link)?);
        }
        // A return address that is in the instruction pointer is the function's own.
        let Saved { how, register, .. } = rule.return_address;
        if how == how::LOST || usize::from(register) == self.translator.architecture.ip {
            return None;
        }
        // glibc's resolver on arm64 forgets the two words that the PLT has pushed, and so claims that
        // its return address lies in its caller's frame.
        if !self.translator.architecture.links_at_top && rule.return_address == Saved::in_frame(8) {
            (rule.offset, rule.return_address) =
                (rule.offset.checked_add(16)?, Saved::in_frame(-8));
        }
        if self.state.saved[SP] != Saved::UNCHANGED {
            rule = with_stack_pointer(rule, self.state.saved[SP])?;
        }
        Some((rule, pushed_at))
    }

    fn plain_frame(&self) -> Option<Rule> {
        let FrameAddress { rule, pushed_at } = self.state.frame?;
        (rule.is_indirect == 0 && pushed_at.is_none()).then_some(rule)
    }

    fn move_frame(&mut self, offset: i64) {
        let moved = self.plain_frame().zip(offset.try_into().ok());
        self.state.frame = moved
            .map(|(rule, offset)| FrameAddress { rule: Rule { offset, ..rule }, pushed_at: None });
    }

    fn save(&mut self, register: Register, saved: Option<Saved>) {
        let saved = saved.unwrap_or(Saved::LOST);
        if let Some(index) = self.index_of(register) {
            self.state.saved[index] = saved;
        } else if let Some(number) = self.translator.number(register) {
            self.state.others &= !(1 << number);
            self.state.others |= u64::from(saved != Saved::UNCHANGED) << number;
        }
    }

    fn index_of(&self, register: Register) -> Option<usize> {
        let architecture = self.translator.architecture;
        match self.translator.number(register).map(usize::from) {
            _ if register == self.link => Some(LINK),
            Some(own) if own == architecture.sp => Some(SP),
            Some(own) if own == architecture.fp => Some(FP),
            Some(own) if own == architecture.base => Some(BASE),
            _ => None,
        }
    }
}

/// In the likes of `longjmp`, the caller's stack pointer is not the frame's address.
fn with_stack_pointer(mut rule: Rule, sp: Saved) -> Option<Rule> {
    let (register, offset) = (rule.register, rule.offset);
    for saved in [&mut rule.return_address, &mut rule.fp, &mut rule.base] {
        if saved.how == how::IN_FRAME {
            *saved = Saved {
                how: how::AT_REGISTER,
                register,
                offset: offset.checked_add(saved.offset)?,
            };
        }
    }
    match sp.how {
        _ if rule.is_indirect != 0 => None,
        how::IN_REGISTER => Some(Rule { register: sp.register, offset: 0, ..rule }),
        how::IN_FRAME => {
            Some(Rule { offset: offset.checked_add(sp.offset)?, is_indirect: 1, ..rule })
        }
        _ => None,
    }
}
