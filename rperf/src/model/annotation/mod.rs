//! A function's instructions, each with its share of the function's samples.

mod choice;
mod sources;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use self::choice::choose;
pub use self::sources::Sources;
use super::instruction::{Instruction, Target};
use super::profile::embedded_code::{Excerpt, Origin, SourceLine};
use super::profile::{Location, Profile};
use super::query::summary::Amount;

/// A function's code, and what is needed to show it.
pub struct Listing {
    pub excerpt: Excerpt,
    pub sources: Sources,
    /// They cover all of the code.
    pub instructions: Vec<Instruction>,
}

pub struct Annotation<'a> {
    pub name: &'a str,
    pub excerpt: &'a Excerpt,
    /// The function's own, which is 100%.
    pub amount: Amount,
    pub rows: Vec<Row>,
    pub sources: &'a Sources,
}

pub struct Row {
    pub instruction: Instruction,
    /// That of its first byte in the excerpt's code.
    pub index: usize,
    pub amount: Amount,
}

impl<'a> Annotation<'a> {
    /// Those of `leaves` that are not in the listing are left out.
    pub fn new<'p>(
        profile: &Profile,
        name: &'a str,
        leaves: impl IntoIterator<Item = (&'p Location, Amount)>,
        Listing { excerpt, sources, instructions }: &'a Listing,
    ) -> Self {
        let mut next = 0;
        let mut rows: Vec<Row> = (instructions.iter().cloned())
            .map(|instruction| {
                let index = next;
                next += instruction.length;
                Row { instruction, index, amount: Amount::default() }
            })
            .collect();
        let mut amount = Amount::default();
        for (location, of_location) in leaves {
            if let Some(index) = profile.index_in(excerpt, location) {
                let holder = rows.partition_point(|row| row.index <= index) - 1;
                rows[holder].amount += of_location;
                amount += of_location;
            }
        }
        Self { name, excerpt, amount, rows, sources }
    }

    pub fn origin(&self, line: SourceLine) -> &Origin {
        &self.excerpt.origins[line.origin as usize]
    }

    /// From the function itself to the innermost one inlined.
    pub fn lines(&self, row: &Row) -> &[SourceLine] {
        self.excerpt.lines_at(row.index)
    }

    pub fn code(&self, row: &Row) -> &[u8] {
        &self.excerpt.code[row.index..][..row.instruction.length]
    }

    /// The innermost lines that have samples, the heaviest first, each with whether it is inlined.
    pub fn hottest_lines(&self) -> Vec<(SourceLine, bool, Amount)> {
        let mut lines: BTreeMap<(SourceLine, bool), Amount> = BTreeMap::new();
        for row in self.rows.iter().filter(|row| !row.amount.is_empty()) {
            if let [outer @ .., line] = self.lines(row) {
                *lines.entry((*line, !outer.is_empty())).or_default() += row.amount;
            }
        }
        let mut lines: Vec<_> =
            lines.into_iter().map(|((line, is_inlined), it)| (line, is_inlined, it)).collect();
        lines.sort_by_key(|(.., amount)| Reverse(amount.weight));
        lines
    }

    pub fn name_of(&self, target: Target) -> Option<String> {
        match target.address().checked_sub(self.excerpt.address) {
            Some(0) => Some(self.name.to_owned()),
            Some(within) if within < self.excerpt.code.len() as u64 => {
                Some(format!("{}+{within:#x}", self.name))
            }
            _ => self.excerpt.targets.get(&target.address()).cloned(),
        }
    }

    /// The whole instruction, with the name of its target.
    pub fn text(&self, row: &Row) -> String {
        let Instruction { text, target, .. } = &row.instruction;
        let name = target.and_then(|it| self.name_of(it)).map(|name| format!(" <{name}>"));
        match (target, name) {
            (Some(Target::Branch(to)), name) => format!("{text}{to:x}{}", name.unwrap_or_default()),
            (Some(Target::Operand(at)), Some(name)) => format!("{text}  # {at:x}{name}"),
            _ => text.clone(),
        }
    }
}
