//! The letters after an event, with the meanings that `man perf-list` gives them.

use super::syntax::{SyntaxError, Token};
use crate::os::perf_event::Attributes;

const LETTERS: &str = "ukhIGHpPSDWeb";
pub const HIGHEST_PRECISION: u64 = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// The event's own modifiers, then its group's.
    letters: String,
    /// Whether the event has some of its own.
    has_own: bool,
}

impl Modifiers {
    pub fn parse(own: Option<Token>, of_group: Option<Token>) -> Result<Self, SyntaxError> {
        let mut letters = String::new();
        for word in own.into_iter().chain(of_group) {
            if word.text.is_empty() {
                return Err(word.mistake("modifiers are missing after `:`"));
            }
            for (at, letter) in word.text.char_indices() {
                let place = word.slice(at..at + letter.len_utf8());
                letters.push(letter);
                if !LETTERS.contains(letter) {
                    return Err(place.mistake(format!("`{letter}` is not a modifier")).hint(
                        format!(
                            "`:u` counts user space only and `:k` the kernel only; the modifiers \
                             are {LETTERS}"
                        ),
                    ));
                } else if letters.matches('p').count() as u64 > HIGHEST_PRECISION {
                    return Err(place.mistake("the highest precision is `ppp`"));
                }
            }
        }
        Ok(Self { letters, has_own: own.is_some() })
    }

    /// Adds those that were written after these.
    pub fn extend(&mut self, later: &Self) {
        self.letters += &later.letters;
        self.has_own |= later.has_own;
    }

    pub fn could_be(text: &str) -> bool {
        text.chars().all(|letter| LETTERS.contains(letter))
    }

    pub fn counts_user(&self) -> bool {
        self.includes('u', "ukh")
    }

    pub fn counts_kernel(&self) -> bool {
        self.includes('k', "ukh")
    }

    /// Restricts counting to the mode `letter`, `u` or `k`.
    pub fn restrict_to(&mut self, letter: char) {
        self.letters.retain(|other| !"ukh".contains(other));
        self.letters.push(letter);
    }

    /// Whether two events count in the same circumstances, so that their ratio means something.
    pub fn is_comparable_to(&self, other: &Self) -> bool {
        let modes = |of: &Self| {
            [
                of.counts_user(),
                of.counts_kernel(),
                of.has('I'),
                of.includes('G', "GH"),
                of.includes('H', "GH"),
            ]
        };
        modes(self) == modes(other)
    }

    /// Whether its group may be split up if the PMU cannot hold it.
    pub fn is_weak(&self) -> bool {
        self.has('W')
    }

    pub fn precision(&self) -> u64 {
        self.letters.matches('p').count() as u64
    }

    pub fn wants_highest_precision(&self) -> bool {
        self.has('P')
    }

    pub fn has_guest_modifier(&self) -> bool {
        self.has('G') || self.has('H')
    }

    pub fn apply(&self, attributes: &mut Attributes) {
        attributes.set_exclude_user((!self.counts_user()).into());
        attributes.set_exclude_kernel((!self.counts_kernel()).into());
        attributes.set_exclude_hv((!self.includes('h', "ukh")).into());
        attributes.set_exclude_idle(self.has('I').into());
        attributes.set_exclude_host((!self.includes('H', "GH")).into());
        // `perf` leaves guests out unless told, or unless it is given modifiers without `u` or `p`.
        let by_default = !self.has_own || self.has('u') || self.has('p');
        attributes.set_exclude_guest((!self.has('G') && (self.has('H') || by_default)).into());
        attributes.set_precise_ip(self.precision());
        attributes.set_pinned(self.has('D').into());
        attributes.set_exclusive(self.has('e').into());
    }

    fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }

    /// Naming some of a `family` leaves the others out.
    fn includes(&self, letter: char, family: &str) -> bool {
        self.has(letter) || !family.chars().any(|member| self.has(member))
    }
}
