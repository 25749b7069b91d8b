//! What grew and what shrank between two profiles, and whether noise alone could explain it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, Normal};

use super::names::without_suffixes;
use super::query::{Amount, Summary};
use super::{Function, Module, TRUNCATED};

/// The share of the total from which a function can fail a comparison, in percent.
const MATTERS: f64 = 1.0;

/// The chance that two runs of one program show growth in the total or any function that matters.
const FALSE_ALARMS: f64 = 0.005;

/// A smaller change of pace, in percent, may be an error of its measure.
const SMALLEST_SLOWDOWN: f64 = 5.0;

/// Each pair has the old and then the new.
pub struct Change {
    pub name: String,
    pub is_kernel: bool,
    pub amounts: [Amount; 2],
    pub shares: [f64; 2],
    pub is_noise: bool,
    /// The part of the difference that no change of pace explains.
    unexplained: f64,
}

impl Change {
    pub fn difference(&self) -> f64 {
        self.amounts[1].weight as f64 - self.amounts[0].weight as f64
    }

    /// In percent of the old weight. Infinite for what is new.
    pub fn growth(&self) -> f64 {
        percent(self.difference(), self.amounts[0].weight as f64)
    }

    /// The same, of the old weight as the new run's pace could have made it.
    fn least_growth(&self) -> f64 {
        percent(self.unexplained, self.amounts[1].weight as f64 - self.unexplained)
    }

    fn matters(&self) -> bool {
        self.shares.iter().any(|&share| share >= MATTERS)
    }

    /// A program feels any part of `slowdown`, from none to all.
    fn allow_for(&mut self, slowdown: f64) {
        let most = self.amounts[0].weight as f64 * (slowdown - 1.0);
        self.unexplained =
            self.difference() - self.difference().clamp(most.min(0.0), most.max(0.0));
    }

    /// What is unexplained, in standard deviations, were samples to fall at random.
    fn deviations(&self) -> f64 {
        let variance = |it: Amount| (it.weight as f64).powi(2) / it.samples.max(1) as f64;
        self.unexplained.abs() / self.amounts.map(variance).iter().sum::<f64>().sqrt().max(1.0)
    }
}

fn percent(part: f64, whole: f64) -> f64 {
    if part == 0.0 { 0.0 } else { 100.0 * part / whole }
}

pub struct Diff {
    pub total: Change,
    /// By their own weight, the largest difference first.
    pub functions: Vec<Change>,
    /// The time that a fixed piece of work took in the new run, over that in the old.
    slowdown: Option<f64>,
}

impl Diff {
    pub fn new(summaries: [&Summary; 2]) -> Self {
        let mut functions: BTreeMap<(String, bool), [Amount; 2]> = BTreeMap::new();
        for (side, summary) in summaries.into_iter().enumerate() {
            for (function, amount) in summary.own_amounts() {
                let module = &summary.profile[function.module];
                let name = name_across_builds(function, module).into_owned();
                functions.entry((name, module.is_kernel)).or_default()[side] += amount;
            }
        }
        let totals = summaries.map(|summary| summary.shown);
        let change = |(name, is_kernel): (String, bool), amounts: [Amount; 2]| {
            let shares = [0, 1].map(|side| amounts[side].percent_of(totals[side]));
            Change { name, is_kernel, amounts, shares, is_noise: true, unexplained: 0.0 }
        };
        let mut total = change(("the total".to_owned(), false), totals);
        let mut functions: Vec<Change> =
            functions.into_iter().map(|(name, amounts)| change(name, amounts)).collect();
        let tests = 1 + functions.iter().filter(|function| function.matters()).count();
        let bound = Normal::standard().inverse_cdf(1.0 - FALSE_ALARMS / tests as f64);
        let [old, new] = summaries.map(pace);
        let slowdown = old.zip(new).map(|(old, new)| old / new);
        for change in functions.iter_mut().chain([&mut total]) {
            change.allow_for(slowdown.unwrap_or(1.0));
            change.is_noise = change.deviations() < bound;
        }
        functions.sort_by(|a, b| b.difference().abs().total_cmp(&a.difference().abs()));
        Self { total, functions, slowdown }
    }

    /// In percent, if it is large enough to bear on the figures.
    pub fn notable_slowdown(&self) -> Option<f64> {
        self.slowdown_percent().filter(|percent| percent.abs() >= SMALLEST_SLOWDOWN)
    }

    pub fn slowdown_percent(&self) -> Option<f64> {
        self.slowdown.map(|slowdown| 100.0 * (slowdown - 1.0))
    }

    /// The total and the functions that matter, if they grew by more than `percent` at any pace
    /// between the two runs', and beyond noise.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = &Change> {
        let changes = [&self.total].into_iter().chain(&self.functions);
        changes.filter(move |it| it.matters() && !it.is_noise && it.least_growth() > percent)
    }
}

pub fn name_across_builds<'a>(function: &'a Function, module: &Module) -> Cow<'a, str> {
    // An offset means nothing in another build.
    if function.mangled.is_empty() && function.name != TRUNCATED {
        format!("[unnamed in {}]", module.name().trim_matches(['[', ']'])).into()
    } else {
        without_suffixes(&function.name)
    }
}

/// It bears only on CPU time.
fn pace(summary: &Summary) -> Option<f64> {
    let is_cpu_time = summary.event.is_clock() && !summary.has_waits();
    summary.profile.header.pace.filter(|_| is_cpu_time).map(|pace| pace as f64)
}
