//! A function's instructions, each with its share of the function's samples.

mod choice;
mod hot_source;
mod script;
mod sources;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use self::choice::{HotFunction, choose};
pub use self::hot_source::HotSource;
pub use self::script::ScriptAnnotation;
pub use self::sources::SourceFiles;
use super::instruction::{Instruction, InstructionTarget};
use super::profile::embedded_code::{EmbeddedCode, SourceLine, SourceOrigin};
use super::profile::{Location, Profile};
use super::query::summary::Amount;

/// A function's code, and what is needed to show it.
pub struct Listing {
    pub embedded: EmbeddedCode,
    pub sources: SourceFiles,
    /// They cover all of the function's code.
    pub instructions: Vec<Instruction>,
}

pub struct Annotation<'a> {
    pub name: &'a str,
    pub embedded: &'a EmbeddedCode,
    /// The function's own samples, which are 100%.
    pub amount: Amount,
    pub rows: Vec<InstructionRow>,
    pub sources: &'a SourceFiles,
}

/// A function in either form.
pub enum Annotated<'a> {
    Code(Annotation<'a>),
    Script(ScriptAnnotation<'a>),
}

pub struct InstructionRow {
    pub instruction: Instruction,
    /// The index of its first byte in the embedded code.
    pub index: usize,
    pub amount: Amount,
}

impl<'a> Annotation<'a> {
    /// Leaves outside the listing are ignored.
    pub fn new<'p>(
        profile: &Profile,
        name: &'a str,
        leaves: impl IntoIterator<Item = (&'p Location, Amount)>,
        Listing { embedded, sources, instructions }: &'a Listing,
    ) -> Self {
        let mut next = 0;
        let mut rows: Vec<InstructionRow> = (instructions.iter().cloned())
            .map(|instruction| {
                let index = next;
                next += instruction.length;
                InstructionRow { instruction, index, amount: Amount::default() }
            })
            .collect();
        let mut amount = Amount::default();
        for (location, of_location) in leaves {
            if let Some(index) = profile.index_in(embedded, location) {
                let holder = rows.partition_point(|row| row.index <= index) - 1;
                rows[holder].amount += of_location;
                amount += of_location;
            }
        }
        Self { name, embedded, amount, rows, sources }
    }

    pub fn origin(&self, line: SourceLine) -> &SourceOrigin {
        &self.embedded.origins[line.origin as usize]
    }

    /// The row's source lines, from the function itself to the innermost inlined call.
    pub fn lines(&self, row: &InstructionRow) -> &[SourceLine] {
        self.embedded.lines_at(row.index)
    }

    pub fn code(&self, row: &InstructionRow) -> &[u8] {
        &self.embedded.code[row.index..][..row.instruction.length]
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

    pub fn name_of(&self, target: InstructionTarget) -> Option<String> {
        match target.address().checked_sub(self.embedded.address) {
            Some(0) => Some(self.name.to_owned()),
            Some(within) if within < self.embedded.code.len() as u64 => {
                Some(format!("{}+{within:#x}", self.name))
            }
            _ => self.embedded.targets.get(&target.address()).cloned(),
        }
    }

    /// The whole instruction, with the name of its target.
    pub fn text(&self, row: &InstructionRow) -> String {
        let Instruction { text, target, .. } = &row.instruction;
        let name = target.and_then(|it| self.name_of(it)).map(|name| format!(" <{name}>"));
        match (target, name) {
            (Some(InstructionTarget::Branch(to)), name) => {
                format!("{text}{to:x}{}", name.unwrap_or_default())
            }
            (Some(InstructionTarget::Operand(at)), Some(name)) => format!("{text}  # {at:x}{name}"),
            _ => text.clone(),
        }
    }
}
