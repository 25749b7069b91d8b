//! What each instruction does to a function's frame.

use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::{Rule, Saved, how, kind};

use super::instruction::{Effect, InstructionDecoder};

/// A frame before one of its instructions. Distances are down from the caller's stack pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FrameState {
    /// Whether this is entry code. If so, the other fields are unused.
    pub is_entry: bool,
    /// The distance of the stack pointer. `None` if it is known only at run time.
    sp: Option<i32>,
    /// The distance of the frame pointer, while the register holds one.
    fp: Option<i32>,
    /// Where the return address is, and the caller's frame pointer and base register.
    saved: [Saved; 3],
}

impl FrameState {
    /// At a function's first instruction.
    pub fn called<S: InstructionDecoder>() -> Self {
        let [fp, base] = [S::ARCHITECTURE.fp, S::ARCHITECTURE.base].map(held_in);
        Self { is_entry: false, sp: Some(S::CALL.0), fp: None, saved: [S::CALL.1, fp, base] }
    }

    pub fn entry() -> Self {
        Self { is_entry: true, sp: Some(0), fp: None, saved: [Saved::LOST; 3] }
    }

    pub fn rule(&self, architecture: &Architecture) -> Rule {
        let (register, offset) = match (self.sp, self.fp) {
            _ if self.is_entry => return Rule::of_kind(kind::ENTRY),
            (Some(sp), _) => (architecture.sp, sp),
            (None, Some(fp)) => (architecture.fp, fp),
            (None, None) => return Rule::of_kind(kind::UNSUPPORTED),
        };
        let [fp, base] = [(self.saved[1], architecture.fp), (self.saved[2], architecture.base)]
            .map(|(saved, own)| if saved == held_in(own) { Saved::UNCHANGED } else { saved });
        Rule { saves_others: 1, fp, base, ..Rule::frame(register as u8, offset, self.saved[0]) }
    }

    /// Whether the frame can no longer be found, as after the stack is realigned or switched.
    pub fn is_lost(&self) -> bool {
        self.sp.is_none() && self.fp.is_none()
    }

    /// Whether the frame is aligned, and its return address saved, as the ABI demands at a call.
    pub fn can_call(&self) -> bool {
        self.sp.is_some_and(|sp| sp % 16 == 0) && self.saved[0].how == how::IN_FRAME
    }

    pub fn can_return<S: InstructionDecoder>(&self) -> bool {
        !self.is_entry && (self.sp, self.saved[0]) == (Some(S::CALL.0), S::CALL.1)
    }

    /// Merges the states of two paths to one instruction. `None` if they cannot be paths of one
    /// function.
    pub fn meet(&self, other: &Self) -> Option<Self> {
        let fp = self.fp.filter(|_| self.fp == other.fp);
        let sp = self.sp.filter(|_| self.sp == other.sp);
        let agrees = self.is_entry == other.is_entry
            && (sp.is_some() || fp.is_some() || self.is_lost() || other.is_lost());
        let saved = [0, 1, 2]
            .map(|at| if self.saved[at] == other.saved[at] { self.saved[at] } else { Saved::LOST });
        agrees.then_some(Self { sp, fp, saved, ..*self })
    }

    /// Whether the function has popped no more than its own frame.
    pub fn is_possible(&self) -> bool {
        self.sp.is_none_or(|distance| distance >= 0)
    }

    pub fn apply(&mut self, effect: Effect, architecture: &Architecture) {
        let (sp, fp) = (architecture.sp, architecture.fp);
        let place = |offset: i32| Some(Saved::in_frame(offset.checked_sub(self.sp?)?));
        match effect {
            _ if self.is_entry => {}
            // The ABI has the outermost frame clear the frame pointer. Any other function would
            // save it first.
            Effect::Clear(register) if register == fp && self.saved[1] == held_in(fp) => {
                *self = Self::entry();
            }
            Effect::Move(to, from, offset) => {
                let distance = if from == sp { self.sp } else { self.fp.filter(|_| from == fp) };
                let distance = distance.and_then(|distance| distance.checked_sub(offset));
                self.overwrite(to, architecture);
                if to == sp {
                    self.sp = distance;
                } else if to == fp {
                    self.fp = distance;
                }
            }
            Effect::Store(register, offset) => {
                if let Some(place) = place(offset) {
                    self.replace(held_in(register), place);
                }
            }
            Effect::Load(register, offset) => {
                let place = place(offset);
                self.overwrite(register, architecture);
                if let Some(place) = place {
                    self.replace(place, held_in(register));
                }
            }
            Effect::Overwrite(register) | Effect::Clear(register) => {
                self.overwrite(register, architecture);
            }
        }
    }

    fn overwrite(&mut self, register: usize, architecture: &Architecture) {
        self.sp = self.sp.filter(|_| register != architecture.sp);
        self.fp = self.fp.filter(|_| register != architecture.fp);
        self.replace(held_in(register), Saved::LOST);
    }

    fn replace(&mut self, old: Saved, new: Saved) {
        self.saved = self.saved.map(|saved| if saved == old { new } else { saved });
    }
}

fn held_in(register: usize) -> Saved {
    Saved::in_register(register as u8)
}
