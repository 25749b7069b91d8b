//! What grew and what shrank between two profiles, and whether noise alone could explain it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use statrs::distribution::{ContinuousCDF, Normal};

use super::summary::{Amount, Summary};
use crate::model::profile::missing::MISSING;
use crate::model::profile::names::without_suffixes;
use crate::model::profile::{Function, Module, ModuleId, TRUNCATED};

/// The share of the total from which a function can fail a comparison, in percent.
const MATTERS: f64 = 1.0;

/// The chance that two runs of one program show growth in the total or any function that matters.
const FALSE_ALARMS: f64 = 0.005;

/// A smaller change of CPU speed, in percent, may be an error of the calibration.
const SMALLEST_SLOWDOWN: f64 = 5.0;

/// One function, or the total. Each pair is the old value and then the new.
pub struct FunctionChange {
    pub name: String,
    pub is_kernel: bool,
    pub amounts: [Amount; 2],
    pub shares: [f64; 2],
    pub is_noise: bool,
    /// The part of the difference that the change of CPU speed cannot explain.
    unexplained: f64,
    /// The largest growth, in percent, that the change of CPU speed could hide. `None` if it is
    /// within noise.
    most_growth: Option<f64>,
}

impl FunctionChange {
    pub fn difference(&self) -> f64 {
        self.amounts[1].weight as f64 - self.amounts[0].weight as f64
    }

    /// In percent of the old weight. Infinite for what is new.
    pub fn growth(&self) -> f64 {
        percent(self.difference(), self.amounts[0].weight as f64)
    }

    /// The growth in percent that is left after allowing for the change of CPU speed.
    fn least_growth(&self) -> f64 {
        percent(self.unexplained, self.amounts[1].weight as f64 - self.unexplained)
    }

    fn matters(&self) -> bool {
        self.shares.iter().any(|&share| share >= MATTERS)
    }

    /// Allows for a program feeling any part of `slowdown`, from none to all. `bound` is the noise,
    /// in standard deviations.
    fn allow_for(&mut self, slowdown: f64, bound: f64) {
        let old = self.amounts[0].weight as f64;
        let felt = old * (slowdown - 1.0);
        let (least, most) = (felt.min(0.0), felt.max(0.0));
        self.unexplained = self.difference() - self.difference().clamp(least, most);
        self.is_noise = self.deviations(self.unexplained) < bound;
        let hidden = self.difference() - least;
        self.most_growth = (self.deviations(hidden) >= bound).then(|| percent(hidden, old + least));
    }

    /// A difference in standard deviations of the sampling noise.
    fn deviations(&self, difference: f64) -> f64 {
        let variance = |it: Amount| (it.weight as f64).powi(2) / it.samples.max(1) as f64;
        difference.abs() / self.amounts.map(variance).iter().sum::<f64>().sqrt().max(1.0)
    }
}

fn percent(part: f64, whole: f64) -> f64 {
    if part == 0.0 { 0.0 } else { 100.0 * part / whole }
}

pub struct Diff {
    pub total: FunctionChange,
    /// By their own weight, the largest difference first.
    pub functions: Vec<FunctionChange>,
    /// The time that a fixed piece of work took in the new run, over that in the old.
    slowdown: Option<f64>,
}

impl Diff {
    pub fn new(summaries: [&Summary; 2]) -> Self {
        let mut functions: BTreeMap<(String, bool), [Amount; 2]> = BTreeMap::new();
        let matcher = Matcher::new(&summaries);
        for (side, summary) in summaries.into_iter().enumerate() {
            for (function, amount) in summary.own_amounts() {
                let module = &summary.profile[function.module];
                let name = matcher.name(function, module).into_owned();
                functions.entry((name, module.is_kernel)).or_default()[side] += amount;
            }
        }
        let totals = summaries.map(|summary| summary.shown);
        let change = |(name, is_kernel): (String, bool), amounts: [Amount; 2]| {
            let shares = [0, 1].map(|side| amounts[side].percent_of(summaries[side].total));
            FunctionChange {
                name,
                is_kernel,
                amounts,
                shares,
                is_noise: true,
                unexplained: 0.0,
                most_growth: None,
            }
        };
        let mut total = change(("the total".to_owned(), false), totals);
        let mut functions: Vec<FunctionChange> =
            functions.into_iter().map(|(name, amounts)| change(name, amounts)).collect();
        let tests = 1 + functions.iter().filter(|function| function.matters()).count();
        let bound = Normal::standard().inverse_cdf(1.0 - FALSE_ALARMS / tests as f64);
        let [old, new] = summaries.map(cpu_speed);
        let slowdown = old.zip(new).map(|(old, new)| old / new);
        for change in functions.iter_mut().chain([&mut total]) {
            change.allow_for(slowdown.unwrap_or(1.0), bound);
        }
        functions.sort_by(|a, b| b.difference().abs().total_cmp(&a.difference().abs()));
        Self { total, functions, slowdown }
    }

    /// The slowdown in percent, if it is large enough to affect the figures.
    pub fn notable_slowdown(&self) -> Option<f64> {
        self.slowdown_percent().filter(|percent| percent.abs() >= SMALLEST_SLOWDOWN)
    }

    pub fn slowdown_percent(&self) -> Option<f64> {
        self.slowdown.map(|slowdown| 100.0 * (slowdown - 1.0))
    }

    /// The total and the functions that matter, if they grew by more than `percent`, beyond noise,
    /// at every CPU speed between the two runs'.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = &FunctionChange> {
        let changes = [&self.total].into_iter().chain(&self.functions);
        changes.filter(move |it| it.matters() && !it.is_noise && it.least_growth() > percent)
    }

    /// The changes that may exceed `percent` but are not proven to, each with its largest possible
    /// growth. The CPU speed has changed, or the total has too few samples.
    pub fn doubts(&self, percent: f64) -> impl Iterator<Item = (&FunctionChange, f64)> {
        let total = (&self.total, self.total.most_growth.unwrap_or(self.total.growth()));
        let functions = self.functions.iter().filter(|it| it.matters());
        let functions = functions.filter_map(|it| Some((it, it.most_growth?)));
        [total].into_iter().chain(functions).filter(move |&(_, growth)| growth > percent)
    }
}

/// Gives each function the name by which it is matched across profiles.
pub struct Matcher<'a> {
    /// The files in which an offset means one function in all of the profiles.
    comparable: HashSet<&'a str>,
}

impl<'a> Matcher<'a> {
    pub fn new(summaries: &[&Summary<'a>]) -> Self {
        let mut builds: HashMap<&str, HashSet<&str>> = HashMap::new();
        for summary in summaries {
            let profile = summary.profile;
            let mut has_starts: HashMap<ModuleId, bool> = HashMap::new();
            for function in profile.functions.iter().filter(|it| it.mangled.is_empty()) {
                *has_starts.entry(function.module).or_default() |= function.start != 0;
            }
            for (id, module) in (0..).map(ModuleId).zip(&profile.modules) {
                // Older recordings have a function for each address of stripped code, with no
                // start.
                let is_known = has_starts.get(&id) != Some(&false);
                let build = if is_known { module.build_id.as_str() } else { "" };
                builds.entry(module.name()).or_default().insert(build);
            }
        }
        builds.retain(|_, builds| builds.len() == 1 && !builds.contains(""));
        Self { comparable: builds.into_keys().collect() }
    }

    pub fn name<'f>(&self, function: &'f Function, module: &Module) -> Cow<'f, str> {
        if module.language().is_some() {
            // Most files have an `__init__` or the like. Their folders may differ between releases.
            format!("{} ({})", function.name, module.name()).into()
        } else if !function.mangled.is_empty()
            || function.name == TRUNCATED
            || module.path == MISSING
        {
            without_suffixes(&function.name)
        } else if function.start != 0 && self.comparable.contains(module.name()) {
            function.name.as_str().into()
        } else {
            // An offset means nothing in another build.
            format!("[unnamed in {}]", module.name().trim_matches(['[', ']'])).into()
        }
    }
}

/// The CPU speed of a run, which matters only for CPU time.
fn cpu_speed(summary: &Summary) -> Option<f64> {
    let is_cpu_time = summary.event.is_clock() && !summary.has_waits();
    summary.profile.header.cpu_speed.filter(|_| is_cpu_time).map(|cpu_speed| cpu_speed as f64)
}
