//! Counts the hits of `usdt:` and `func:`. The kernel cannot pass a probe's own perf event on to a
//! task's children, so the tracing programs count them.

use foldhash::HashMap;

use super::CountPlan;
use super::slots::Spot;
use crate::base::error::{Error, Result};
use crate::base::units::{Cpu, Pid, Timestamp};
use crate::collect::hist::Cells;
use crate::collect::sampling::bpf::program::Program;
use crate::collect::sampling::bpf::tracer::Tracer;
use crate::collect::sampling::{Sampling, attach_bare};
use crate::collect::trace::{self, Programs, TraceOptions};
use crate::measure::event::Machine;
use crate::measure::target::{Cgroup, Scope, Target};
use crate::model::stat::split::Split;

pub struct ProbeCounter {
    /// Among the plan's counters.
    pub index: usize,
    tracer: Tracer,
    cells: Cells,
    _program: Program,
    is_by_thread: bool,
    hits: HashMap<Spot, u64>,
}

impl ProbeCounter {
    /// One for each of the plan's probes.
    pub fn all(plan: &CountPlan, target: &mut Target, launched: Option<Pid>) -> Result<Vec<Self>> {
        let probes =
            plan.counters.iter().enumerate().filter(|(_, it)| trace::names_probe(&it.event.name));
        let opened = probes.map(|(index, counter)| {
            let name = &counter.event.name;
            if !plan.inherit || matches!(&target.scope, Scope::Cgroups(all) if all.len() > 1) {
                return Err(Error::usage(format!("`{name}` is counted for the target as a whole"))
                    .hint("give one cgroup, and `-t` in place of `--no-inherit`"));
            }
            let is_by_thread = plan.split == Split::Thread;
            let filters =
                Vec::from_iter(counter.filter.as_ref().map(|it| it.to_string_lossy().into_owned()));
            let programs =
                || Programs { processes: running(&target.scope), launched: plan.program.clone() };
            let options = TraceOptions {
                filters: &filters,
                programs: Some(&programs),
                ..TraceOptions::default()
            };
            let trace = trace::for_counts(&Machine::default(), name, &options, is_by_thread)?;
            let (program, tracer) =
                attach_bare(target, launched, &Sampling::of_histograms(trace.clone()), &trace)?;
            let cells = Cells::map(&program, &trace)?;
            Ok(Self {
                index,
                tracer,
                cells,
                _program: program,
                is_by_thread,
                hits: HashMap::default(),
            })
        });
        opened.collect()
    }

    pub fn start(&mut self) {
        self.tracer.start(Timestamp::now());
    }

    pub fn stop(&mut self) {
        self.tracer.stop();
    }

    /// The hits so far on each CPU, or with `--per-thread` of each thread.
    pub fn read(&mut self) -> &HashMap<Spot, u64> {
        for (_, [id, ..], histogram) in self.cells.drain_raw() {
            let spot = if self.is_by_thread {
                Spot::Thread(Pid(id as u32))
            } else {
                Spot::Cpu(Cpu(id as u32))
            };
            *self.hits.entry(spot).or_default() += histogram.count;
        }
        &self.hits
    }
}

fn running(scope: &Scope) -> Vec<Pid> {
    match scope {
        Scope::Cgroups(cgroups) => cgroups.iter().flat_map(Cgroup::processes).collect(),
        Scope::Processes { processes: tasks, .. } | Scope::Threads(tasks) => {
            tasks.iter().map(|it| it.process).collect()
        }
        Scope::Everything | Scope::Command => Vec::new(),
    }
}
