//! Chooses metrics by name, and gathers their events.

use std::fs;

use indexmap::IndexMap;

use super::definition::CoreEvents;
use super::definition::Metric;
use super::everyday;
use super::formula::FormulaTerm;
use super::topdown::{self, LEVELS, Threads};
use crate::base::error::{Error, Result};
use crate::base::spelling;
use crate::measure::event::{Machine, pmu};
use crate::os::perf_event::paranoia;

impl Threads {
    /// `is_together` says that whole cores are counted, and not split into their CPUs.
    pub fn here(is_together: bool) -> Self {
        let active = fs::read_to_string(pmu::sysfs().join("devices/system/cpu/smt/active"));
        let may_see_others =
            nix::unistd::geteuid().is_root() || paranoia().is_some_and(|it| it <= 0);
        match active.is_ok_and(|text| text.trim() == "1") {
            false => Self::One,
            true if is_together => Self::Together,
            true if may_see_others => Self::Apart,
            true => Self::OwnOnly,
        }
    }
}

/// All that the processor has.
pub fn all(machine: &Machine, threads: Threads) -> Result<Vec<Metric>> {
    let cores = machine.cores().map_err(Error::usage)?;
    let of_core = |core| {
        let events = CoreEvents { machine, core };
        [topdown::metrics(&events, threads), everyday::metrics(&events)].concat()
    };
    Ok(cores.iter().flat_map(of_core).collect())
}

impl Metric {
    /// Whether it is what that name stands for, by itself or as one of a group.
    pub fn is_named(&self, name: &str) -> bool {
        let bare = |name: &str| name.to_ascii_lowercase().trim_start_matches("tma_").to_owned();
        self.groups.iter().chain([&&*self.name]).any(|own| bare(own) == bare(name))
    }
}

/// The metrics of those names. The second level of top-down brings the first, of which it is the parts.
pub fn choose(machine: &Machine, threads: Threads, names: &[&str]) -> Result<Vec<Metric>> {
    if !machine.has_core_pmu() {
        return Err(Error::new(
            "cannot count metrics: this machine has no PMU, as is usual in a virtual one",
        )
        .hint("turn on the hypervisor's virtual PMU; `rperf profile` finds hot code without one"));
    }
    let mut all = all(machine, threads)?;
    let is_level =
        |name: &str, level: usize| LEVELS[level].iter().any(|it| it.eq_ignore_ascii_case(name));
    if let Some(name) = names.iter().find(|name| !all.iter().any(|metric| metric.is_named(name))) {
        let title = machine.cores().map_err(Error::usage)?[0].title();
        let has_first = all.iter().any(|metric| metric.category.is_some());
        return Err(if is_level(name, 1) && has_first {
            Error::new(format!("rperf has no second level of top-down for {title}"))
                .hint("`--topdown` gives the first")
        } else if is_level(name, 0) || is_level(name, 1) {
            Error::new(format!("this PMU of {title} lacks the events for top-down")).hint(
                "it takes Intel from Sandy Bridge on, Zen 4 or later, or a Neoverse, and a hypervisor \
                 may hide them; try `-M ipc,branches,caches,tlb`",
            )
        } else {
            let known = all.iter().flat_map(|it| [it.groups[0].to_owned(), it.name.clone()]);
            Error::usage(format!("there is no metric `{name}`")).hint(spelling::nearest_and(
                name,
                known,
                "`rperf list metrics` shows them",
            ))
        });
    }
    let has_second = names.iter().any(|name| is_level(name, 1));
    all.retain(|it| {
        names.iter().any(|name| it.is_named(name)) || has_second && it.category.is_some()
    });
    Ok(all)
}

/// What to count for them, in groups.
pub fn groups(metrics: &[Metric]) -> Vec<Vec<&FormulaTerm>> {
    let mut groups: IndexMap<&str, IndexMap<String, &FormulaTerm>> = IndexMap::new();
    let formulas = metrics.iter().flat_map(|metric| metric.leader.iter().chain([&metric.formula]));
    for term in formulas.flat_map(|formula| formula.terms()) {
        groups.entry(&term.group).or_default().insert(term.key(), term);
    }
    groups.into_values().map(|terms| terms.into_values().collect()).collect()
}
