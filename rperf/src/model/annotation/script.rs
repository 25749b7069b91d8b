//! A script's function by its lines, each with its share of the function's samples.

use std::collections::{BTreeMap, BTreeSet};

use super::sources::SourceFiles;
use crate::model::profile::{Function, LocationId, Module};
use crate::model::query::summary::{Amount, Summary};

/// So many lines are shown on each side of one that has samples.
const CONTEXT: u32 = 3;

pub struct ScriptAnnotation<'a> {
    pub function: &'a Function,
    pub module: &'a Module,
    /// The samples that have the function in their stack, which are 100%.
    pub amount: Amount,
    /// By number. Line zero stands for the samples whose line is not known.
    pub lines: BTreeMap<u32, LineAmounts>,
    pub sources: SourceFiles,
}

#[derive(Clone, Copy, Default)]
pub struct LineAmounts {
    /// In the line itself.
    pub own: Amount,
    /// Also in what it has called.
    pub total: Amount,
}

impl<'a> ScriptAnnotation<'a> {
    /// It has yet to get its sources.
    pub fn new(summary: &Summary<'a>, function: &'a Function) -> Self {
        let profile = summary.profile;
        let is_own: Vec<bool> =
            profile.locations.iter().map(|at| profile[at.symbol()] == *function).collect();
        let line = |at: &LocationId| is_own[at.0 as usize].then(|| profile[*at].lines[0].number);
        let (mut amount, mut lines) = (Amount::default(), BTreeMap::<u32, LineAmounts>::new());
        for (source, of_stack) in &summary.stacks {
            let stack = &profile[source.stack];
            let numbers: BTreeSet<u32> = stack.iter().filter_map(line).collect();
            amount += if numbers.is_empty() { Amount::default() } else { *of_stack };
            for number in numbers {
                let amounts = lines.entry(number).or_default();
                amounts.total += *of_stack;
                amounts.own +=
                    if line(&stack[0]) == Some(number) { *of_stack } else { Amount::default() };
            }
        }
        Self {
            function,
            module: &profile[function.module],
            amount,
            lines,
            sources: SourceFiles::default(),
        }
    }

    /// The lines whose text is worth showing.
    pub fn wanted_lines(&self) -> BTreeSet<u32> {
        let first = (self.function.start as u32).max(1);
        let around = |&number: &u32| {
            number.saturating_sub(CONTEXT).max(first.min(number))..=number.saturating_add(CONTEXT)
        };
        let sampled = self.lines.keys().filter(|&&number| number != 0).flat_map(around);
        sampled.chain(Some(first).filter(|_| self.function.start != 0)).collect()
    }

    /// The lines that have samples or a text, in order.
    pub fn rows(&self) -> impl Iterator<Item = (u32, LineAmounts, Option<&str>)> {
        let path = &self.function.source_file;
        let with_text = self.sources.lines.get(path).into_iter().flat_map(BTreeMap::keys);
        let numbers: BTreeSet<u32> = self.lines.keys().chain(with_text).copied().collect();
        numbers.into_iter().map(|number| {
            (
                number,
                self.lines.get(&number).copied().unwrap_or_default(),
                self.sources.line(path, number),
            )
        })
    }
}
