//! A metric, and the events that it can be made of.

use super::formula::{Formula, FormulaTerm};
use crate::measure::event::Machine;
use crate::measure::event::vendor::Core;
use crate::model::stat::figure::Category;

#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    /// The names of its group, of which rperf's comes first and perf's follow.
    pub groups: &'static [&'static str],
    pub meaning: &'static str,
    pub formula: Formula,
    /// Whether the formula gives a part of one, which is shown in percent.
    pub is_share: bool,
    pub category: Option<Category>,
    /// The event that the kernel needs at the head of its group.
    pub leader: Option<Formula>,
    /// Its kind of core, if there are several.
    pub pmu: Option<String>,
}

/// The events of one kind of core.
pub struct CoreEvents<'a> {
    pub machine: &'a Machine,
    pub core: &'a Core,
}

impl CoreEvents<'_> {
    /// The first of the `names` that the core has, to be counted together with the rest of `group`.
    pub fn any(&self, group: &str, names: &str) -> Option<Formula> {
        let event = names.split(' ').find_map(|name| self.machine.on_core(self.core, name))?;
        let group = format!("{}/{group}", self.core.pmu().unwrap_or_default());
        Some(Formula::Count(FormulaTerm { group, event }.into()))
    }

    pub fn all<const N: usize>(&self, group: &str, names: [&str; N]) -> Option<[Formula; N]> {
        let found: Option<Vec<Formula>> = names.iter().map(|name| self.any(group, name)).collect();
        found?.try_into().ok()
    }

    pub fn metric(
        &self,
        groups: &'static [&'static str],
        name: &str,
        meaning: &'static str,
        formula: Formula,
    ) -> Metric {
        let (name, pmu) = (name.to_owned(), self.core.pmu().map(str::to_owned));
        Metric {
            name,
            groups,
            meaning,
            formula,
            is_share: false,
            category: None,
            leader: None,
            pmu,
        }
    }
}
