//! What the probes on any function have in common.

use rperf_common::trace::plan::role;
use rperf_common::trace::site::RESULT;

use crate::collect::trace::arguments::SiteValue;
use crate::collect::trace::probe_spec::ProbeSpec;
use crate::model::event_list::{EventKind, ListedEvent, entry};

pub const PREFIX: &str = "func:";

/// The probes of functions with these values: the entry, and if `role` starts a pair, the return.
pub fn probes(
    title: &str,
    role: u32,
    functions: &[Vec<SiteValue>],
    strings: u32,
) -> Vec<ProbeSpec> {
    let common = |role: u32, is_result: bool| {
        let specs = functions.iter().map(|values| {
            let own = values.iter().filter(|it| (it.index == RESULT) == is_result).cloned();
            ProbeSpec::of_values(title, role, &own.collect::<Vec<SiteValue>>(), strings)
        });
        ProbeSpec::in_common(specs.collect())
    };
    let end = starts_pair(role).then(|| common(role::END, true));
    [common(role, false)].into_iter().chain(end).collect()
}

/// A function's entry in `rperf list`.
pub fn listed(name: &str, values: &[SiteValue]) -> ListedEvent {
    ListedEvent {
        is_available: true,
        details: values.iter().filter(|it| it.exists()).map(SiteValue::describe).collect(),
        ..entry(EventKind::Function, format!("{PREFIX}{name}"), "")
    }
}

pub fn starts_pair(role: u32) -> bool {
    matches!(role, role::START | role::FIRST_START)
}
