//! A rule in eight bytes, for the frames that nearly all callers have.
//!
//! A step by one has the same result as [`super::step`], with no call and hardly a branch.

use bytemuck::{Pod, Zeroable};

use super::architecture::Architecture;
use super::frame::Frame;
use super::rule::{Rule, Saved, how, kind};

/// The positions of the bits of [`ShortRule::flags`].
const SAVES_FP: u8 = 0;
const SAVES_BASE: u8 = 1;
const KEEPS_OTHERS: u8 = 2;
const IS_BY_FP: u8 = 3;

/// A frame that ends at a fixed distance from the stack pointer or the frame pointer, and holds all
/// that it has saved. Distances are in words, and places are below the frame's end.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ShortRule {
    size: u16,
    return_address: u16,
    fp: u16,
    base: u8,
    flags: u8,
}

/// Why a step by a [`ShortRule`] was not taken.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The word at this address is not at hand.
    Unread(u64),
    /// The frame needs the full rule.
    Unusual,
}

impl ShortRule {
    /// The short form of `rule`, if it has one.
    #[inline(always)]
    #[must_use]
    pub fn of(rule: &Rule, architecture: &Architecture) -> Option<Self> {
        let below = |saved: Saved| saved.offset.wrapping_neg().cast_unsigned();
        let (size, return_address) = (rule.offset.cast_unsigned(), below(rule.return_address));
        let (fp, base) = (below(rule.fp), below(rule.base));
        let register = usize::from(rule.register);
        // One test for each group, since the verifier follows every branch.
        let odd_fields = rule.kind ^ kind::FRAME
            | rule.return_address.how ^ how::IN_FRAME
            | rule.is_indirect
            | (rule.fp.how | rule.base.how) & !how::IN_FRAME;
        let odd_bits = (size | return_address | fp) & !(0xFFFF * 8) | base & !(0xFF * 8);
        let is_short = u32::from(odd_fields) | odd_bits == 0
            && (register == architecture.sp || register == architecture.fp);
        is_short.then(|| Self {
            size: (size / 8) as u16,
            return_address: (return_address / 8) as u16,
            fp: (fp / 8) as u16,
            base: (base / 8) as u8,
            flags: rule.fp.how << SAVES_FP
                | rule.base.how << SAVES_BASE
                | (rule.saves_others ^ 1) << KEEPS_OTHERS
                | u8::from(register != architecture.sp) << IS_BY_FP,
        })
    }

    /// Turns a frame that a rule has led to into its caller. `word` gives the words of the stack
    /// that are at hand.
    ///
    /// # Errors
    ///
    /// If it has not. The step can then be tried again.
    #[inline(always)]
    pub fn step(
        self,
        frame: &mut Frame,
        word: impl Fn(u64) -> Option<u64>,
        architecture: &Architecture,
        address_mask: u64,
    ) -> Result<(), Obstacle> {
        let &Architecture { ip, sp, fp, base, .. } = architecture;
        let read = |address: u64| word(address).ok_or(Obstacle::Unread(address));
        let mut start = frame.values[sp];
        if self.flags & 1 << IS_BY_FP != 0 {
            if frame.known & 1 << fp == 0 {
                return Err(Obstacle::Unusual);
            } else if frame.unread & 1 << fp != 0 {
                frame.values[fp] = read(frame.values[fp])?;
                frame.unread &= !(1 << fp);
            }
            start = frame.values[fp];
        }
        let top = start.wrapping_add(u64::from(self.size) * 8);
        if top == frame.values[sp] {
            return Err(Obstacle::Unusual);
        }
        let below = |words: u16| top.wrapping_sub(u64::from(words) * 8);
        frame.values[ip] = read(below(self.return_address))? & address_mask;
        frame.values[sp] = top;

        // Masks in place of branches, which would be mispredicted at every other frame.
        let mask = |flag: u8| u64::from(self.flags >> flag & 1).wrapping_neg();
        frame.values[fp] ^= (frame.values[fp] ^ below(self.fp)) & mask(SAVES_FP);
        frame.values[base] ^= (frame.values[base] ^ below(self.base.into())) & mask(SAVES_BASE);
        let saved = mask(SAVES_FP) & 1 << fp | mask(SAVES_BASE) & 1 << base;
        frame.unread |= saved;
        frame.known = frame.known & (mask(KEEPS_OTHERS) | 1 << fp | 1 << base) | saved | 1 << sp;
        frame.depth += 1;
        Ok(())
    }
}
