//! What reports ask of a profile.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::AddAssign;

use indexmap::IndexSet;

use super::{Profile, Sample, StackId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub samples: u64,
    pub weight: u64,
}

impl Amount {
    fn of(sample: &Sample) -> Self {
        Self { samples: sample.count, weight: sample.weight }
    }

    pub fn percent_of(self, whole: Self) -> f64 {
        100.0 * self.weight as f64 / whole.weight.max(1) as f64
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.weight += other.weight;
    }
}

/// A function, as far as a reader can tell it from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame<'a> {
    pub name: &'a str,
    pub module: &'a str,
    pub is_kernel: bool,
    pub is_inlined: bool,
    start: u64,
}

/// One symbol in one command.
pub struct Row<'a> {
    pub comm: &'a str,
    pub symbol: Frame<'a>,
    /// The samples in the symbol itself, or in what was inlined into it.
    pub own: Amount,
    /// The samples with the symbol anywhere in their stack, each counted once.
    pub total: Amount,
}

/// One sequence of functions in one command.
pub struct CallPath<'a> {
    pub comm: &'a str,
    /// The leaf first.
    pub frames: Vec<Frame<'a>>,
    pub amount: Amount,
}

/// A profile's samples by command and stack, with threads, CPUs and time added up.
pub struct Summary<'a> {
    pub profile: &'a Profile,
    pub total: Amount,
    frames: IndexSet<Frame<'a>>,
    /// The index in `frames` of each of the profile's functions, as a symbol and as inlined.
    frame_of: Vec<[u32; 2]>,
    stacks: HashMap<(&'a str, StackId), Amount>,
}

impl<'a> Summary<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut total = Amount::default();
        let mut stacks: HashMap<(&str, StackId), Amount> = HashMap::new();
        for sample in profile.samples() {
            total += Amount::of(sample);
            *stacks.entry((&profile[sample.thread].comm, sample.stack)).or_default() +=
                Amount::of(sample);
        }
        let mut frames = IndexSet::new();
        let frame_of = profile.functions.iter().map(|function| {
            let module = &profile[function.module];
            [false, true].map(|is_inlined| {
                let (name, start) = (function.name.as_str(), function.start);
                let frame = Frame {
                    name,
                    module: module.name(),
                    is_kernel: module.is_kernel,
                    is_inlined,
                    start,
                };
                frames.insert_full(frame).0 as u32
            })
        });
        Self { profile, total, frame_of: frame_of.collect(), frames, stacks }
    }

    /// The rows, those with the most samples of their own first.
    pub fn rows(&self) -> Vec<Row<'a>> {
        let mut rows: HashMap<(&str, u32), [Amount; 2]> = HashMap::new();
        let mut symbols: Vec<u32> = Vec::new();
        for (&(comm, stack), &amount) in &self.stacks {
            symbols.clear();
            let locations = self.profile[stack].iter();
            symbols.extend(
                locations.map(|&at| self.frame_of[self.profile[at].symbol().0 as usize][0]),
            );
            rows.entry((comm, symbols[0])).or_default()[0] += amount;
            symbols.sort_unstable();
            symbols.dedup();
            for &symbol in &symbols {
                rows.entry((comm, symbol)).or_default()[1] += amount;
            }
        }
        let mut rows: Vec<Row> = rows
            .into_iter()
            .map(|((comm, symbol), [own, total])| Row {
                comm,
                symbol: self.frames[symbol as usize],
                own,
                total,
            })
            .collect();
        rows.sort_unstable_by_key(|row| {
            (Reverse((row.own.weight, row.total.weight)), row.comm, row.symbol)
        });
        rows
    }

    /// The call paths, the heaviest first.
    pub fn call_paths(&self, with_inlined: bool) -> impl Iterator<Item = CallPath<'a>> {
        let mut paths: HashMap<(&str, Vec<u32>), Amount> = HashMap::new();
        for (&(comm, stack), &amount) in &self.stacks {
            let frames = self.profile[stack].iter().flat_map(|&at| {
                let lines = &self.profile[at].lines;
                let symbol = lines.len() - 1;
                (if with_inlined { 0 } else { symbol }..=symbol).map(move |depth| {
                    self.frame_of[lines[depth].function.0 as usize][usize::from(depth < symbol)]
                })
            });
            *paths.entry((comm, frames.collect())).or_default() += amount;
        }
        let mut paths: Vec<((&str, Vec<u32>), Amount)> = paths.into_iter().collect();
        paths.sort_unstable_by(|a, b| (b.1.weight, &a.0).cmp(&(a.1.weight, &b.0)));
        paths.into_iter().map(|((comm, frames), amount)| CallPath {
            comm,
            frames: frames.into_iter().map(|frame| self.frames[frame as usize]).collect(),
            amount,
        })
    }
}
