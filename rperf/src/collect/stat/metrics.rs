//! The figures that are derived from counts, under `perf`'s names for them.

use super::figures;
use super::plan::{CountPlan, Counter};
use crate::measure::event::EventSpec;
use crate::model::stat::counts::{CountRow, Counts, ShownMetric};
use crate::os::perf_event::abi;

const HARDWARE: u32 = abi::PERF_TYPE_HARDWARE;
const CACHE: u32 = abi::PERF_TYPE_HW_CACHE;

/// The bit of a cache event that makes it count misses.
const MISSES: u32 = 1 << 16;

/// An event's kind, the event, the one that it is a share of, and the words for that.
#[rustfmt::skip]
const SHARES: [(u32, u32, u32, &str); 9] = [
    (HARDWARE, abi::PERF_COUNT_HW_BRANCH_MISSES, abi::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "of all branches"),
    (HARDWARE, abi::PERF_COUNT_HW_CACHE_MISSES, abi::PERF_COUNT_HW_CACHE_REFERENCES, "of all cache refs"),
    (HARDWARE, abi::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, abi::PERF_COUNT_HW_CPU_CYCLES, "frontend cycles idle"),
    (HARDWARE, abi::PERF_COUNT_HW_STALLED_CYCLES_BACKEND, abi::PERF_COUNT_HW_CPU_CYCLES, "backend cycles idle"),
    (CACHE, abi::PERF_COUNT_HW_CACHE_L1D | MISSES, abi::PERF_COUNT_HW_CACHE_L1D, "of all L1-dcache accesses"),
    (CACHE, abi::PERF_COUNT_HW_CACHE_L1I | MISSES, abi::PERF_COUNT_HW_CACHE_L1I, "of all L1-icache accesses"),
    (CACHE, abi::PERF_COUNT_HW_CACHE_LL | MISSES, abi::PERF_COUNT_HW_CACHE_LL, "of all LL-cache accesses"),
    (CACHE, abi::PERF_COUNT_HW_CACHE_DTLB | MISSES, abi::PERF_COUNT_HW_CACHE_DTLB, "of all dTLB cache accesses"),
    (CACHE, abi::PERF_COUNT_HW_CACHE_ITLB | MISSES, abi::PERF_COUNT_HW_CACHE_ITLB, "of all iTLB cache accesses"),
];

/// Gives each row its metric, and adds those that were asked for.
pub fn add(counts: &mut Counts, plan: &CountPlan) {
    for index in 0..counts.rows.len() {
        counts.rows[index].metric = of(counts, &plan.counters, &counts.rows[index]);
    }
    counts.figures = figures::of(counts, plan);
}

/// Gives `None` where the denominator was not counted, or is zero.
fn of(counts: &Counts, counters: &[Counter], row: &CountRow) -> Option<ShownMetric> {
    let counter = Some(&counters[row.counter]).filter(|counter| counter.term.is_none())?;
    let (event, count) = (&counter.event, row.value.number()?);
    // Rows are sorted by slot.
    let slot = &counts.rows[counts.rows.partition_point(|other| other.slot < row.slot)..];
    let over = |is_wanted: &dyn Fn(&EventSpec) -> bool| {
        let others = slot.iter().take_while(|other| other.slot == row.slot).filter(|other| {
            let other = &counters[other.counter];
            other.cgroup == counter.cgroup && other.term.is_none() && is_wanted(&other.event)
        });
        others
            .filter_map(|other| other.value.number())
            .find(|&whole| whole > 0.0)
            .map(|whole| count / whole)
    };
    let over_peer = |kind: u32, config: u32| {
        over(&|other| {
            other.is(kind, config)
                && other.pmu() == event.pmu()
                && other.modifiers.is_comparable_to(&event.modifiers)
        })
    };
    let plain = |value: f64, decimals: usize, unit: &'static str| ShownMetric {
        value,
        decimals,
        is_percent: false,
        unit,
    };

    if let Some(&(kind, _, whole, unit)) =
        SHARES.iter().find(|(kind, part, ..)| event.is(*kind, *part))
    {
        return Some(ShownMetric {
            value: 100.0 * over_peer(kind, whole)?,
            decimals: 2,
            is_percent: true,
            unit,
        });
    }
    if event.is_clock() {
        let elapsed = Some(counts.elapsed.as_nanos() as f64).filter(|&elapsed| elapsed > 0.0)?;
        return Some(plain(count / elapsed, 3, "CPUs utilized"));
    }
    if event.is(HARDWARE, abi::PERF_COUNT_HW_INSTRUCTIONS) {
        return Some(plain(
            over_peer(HARDWARE, abi::PERF_COUNT_HW_CPU_CYCLES)?,
            2,
            "insn per cycle",
        ));
    }
    let per_nanosecond = over(&EventSpec::is_clock)?;
    if event.is(HARDWARE, abi::PERF_COUNT_HW_CPU_CYCLES) {
        return Some(plain(per_nanosecond, 3, "GHz"));
    }
    // Time per second of CPU time, or joules, would say nothing.
    let is_a_count = event.tool.is_none() && event.unit.is_empty();
    let rates = [(1.0, "G/sec"), (1e3, "M/sec"), (1e6, "K/sec"), (1e9, "/sec")];
    let (scale, unit) =
        rates.into_iter().find(|(scale, _)| per_nanosecond * scale >= 1.0).unwrap_or(rates[3]);
    is_a_count.then(|| plain(per_nanosecond * scale, 3, unit))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::measure::event::Machine;
    use crate::model::stat::counts::CountValue;
    use crate::model::stat::split::Split;

    fn metrics(counted: &[(&str, f64)]) -> Vec<String> {
        let event = |name: &str| Machine::default().parse(name).unwrap().remove(0).remove(0);
        let open = |&(name, _): &(&str, f64)| Counter::new(event(name), 0);
        let counters: Vec<Counter> = counted.iter().map(open).collect();
        let counts = Counts {
            counters: Vec::new(),
            rows: (counted.iter().enumerate())
                .map(|(counter, &(_, count))| CountRow {
                    slot: 0,
                    counter,
                    cpus: 1,
                    value: CountValue::Counted(count),
                    enabled: 1,
                    running: 1,
                    spread: None,
                    metric: None,
                })
                .collect(),
            figures: Vec::new(),
            split: Split::None,
            labels: vec![String::new()],
            elapsed: Duration::from_secs(4),
        };
        let show = |row| {
            of(&counts, &counters, row)
                .map_or("-".to_owned(), |metric| format!("{} {}", metric.value, metric.unit))
        };
        counts.rows.iter().map(show).collect()
    }

    #[test]
    fn each_figure_has_its_own_denominator() {
        let counted = [
            ("task-clock", 2e9, "0.5 CPUs utilized"),
            ("cycles", 6e9, "3 GHz"),
            ("instructions", 9e9, "1.5 insn per cycle"),
            ("stalled-cycles-backend", 1.5e9, "25 backend cycles idle"),
            ("branches", 1e9, "500 M/sec"),
            ("branch-misses", 2e7, "2 of all branches"),
            ("L1-dcache-loads", 4e9, "2 G/sec"),
            ("L1-dcache-load-misses", 5e8, "12.5 of all L1-dcache accesses"),
            ("cs", 0.0, "0 /sec"),
        ];
        assert_eq!(
            metrics(&counted.map(|(name, count, _)| (name, count))),
            counted.map(|(.., metric)| metric)
        );
    }

    #[test]
    fn a_ratio_with_no_denominator_is_left_out() {
        let counted = [
            ("cycles:k", 5.0),
            ("instructions:u", 9.0),
            ("branches", 0.0),
            ("branch-misses", 0.0),
            ("cs", 3.0),
        ];
        assert_eq!(metrics(&counted), ["-"; 5]);
    }
}
