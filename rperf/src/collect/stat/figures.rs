//! Works out the metrics that were asked for.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::CountPlan;
use crate::measure::metric::{FormulaTerm, Metric};
use crate::model::stat::counts::Counts;
use crate::model::stat::figure::{Figure, Figures};

pub fn of(counts: &Counts, plan: &CountPlan) -> Vec<Figures> {
    let mut places: IndexMap<(usize, Option<&String>), HashMap<&str, f64>> = IndexMap::new();
    for row in &counts.rows {
        let counter = &plan.counters[row.counter];
        let Some(term) = &counter.term else { continue };
        let place = places.entry((row.slot, counter.cgroup.as_ref().map(|(_, name)| name)));
        place.or_default().extend(row.value.number().map(|count| (term.as_str(), count)));
    }
    let mut all = Vec::new();
    for ((slot, cgroup), counted) in places {
        let figure = |metric: &Metric| {
            let value =
                metric.formula.value(&|term: &FormulaTerm| counted.get(&*term.key()).copied());
            let (name, is_share, category) =
                (metric.name.clone(), metric.is_share, metric.category);
            let value = value.map(|value| if is_share { 100.0 * value } else { value });
            Figure { name, value, is_share, category }
        };
        for of_core in plan.metrics.chunk_by(|a, b| a.pmu == b.pmu) {
            let (cgroup, pmu) = (cgroup.cloned(), of_core[0].pmu.clone());
            let mut figures =
                Figures { slot, cgroup, pmu, all: of_core.iter().map(figure).collect() };
            figures.normalise();
            all.push(figures);
        }
    }
    all
}
