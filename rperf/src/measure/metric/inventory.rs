//! The metrics, for `rperf list`.

use super::choice::{all, groups};
use super::definition::Metric;
use super::topdown::Threads;
use crate::base::error::Result;
use crate::measure::event::Machine;
use crate::model::event_list::{EventKind, ListedEvent, entry};

pub fn inventory(machine: &Machine) -> Result<Vec<ListedEvent>> {
    let of_tasks = all(machine, Threads::here(false))?;
    let of_cores = all(machine, Threads::here(true))?;
    let listed = |(metric, of_cores): (&Metric, &Metric)| {
        let [formula, of_cores] = [metric, of_cores].map(|it| it.formula.to_string());
        let mut details = vec![format!("formula: {formula}")];
        details.extend((of_cores != formula).then(|| format!("on whole cores: {of_cores}")));
        details.extend(groups(std::slice::from_ref(metric)).iter().map(|terms| {
            let names: Vec<&str> = terms.iter().map(|term| &*term.event.name).collect();
            format!("counted together: {}", names.join(", "))
        }));
        let pmu = metric.pmu.as_ref().map(|pmu| format!(" of {pmu}")).unwrap_or_default();
        let meaning = match metric.category {
            Some(_) => {
                format!("The share of the slots{pmu} that went to this: {}.", metric.meaning)
            }
            None => metric.meaning.to_owned(),
        };
        ListedEvent {
            is_available: machine.has_core_pmu(),
            group: Some(metric.groups[0]),
            details,
            ..entry(EventKind::Metric, metric.name.clone(), &meaning)
        }
    };
    Ok(of_tasks.iter().zip(&of_cores).map(listed).collect())
}
