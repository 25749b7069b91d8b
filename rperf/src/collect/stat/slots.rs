//! Where events are opened, and which of those places add up to one row.

use std::collections::BTreeMap;
use std::fs;

use super::CountPlan;
use crate::base::error::{Error, Result};
use crate::base::units::{Cpu, Pid};
use crate::measure::target::{Scope, Target, TargetTask, cpus, tasks};
use crate::model::stat::split::Split;
use crate::os::proc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Spot {
    Cpu(Cpu),
    Thread(Pid),
}

pub struct Slot {
    /// Like `3` for a CPU, `S0-D0-C1` for a core, or `make-1234` for a thread.
    pub label: String,
    pub spots: Vec<Spot>,
}

pub fn check_split(split: Split, scope: &Scope) -> Result<()> {
    match (split, scope) {
        (Split::Cache(level), _) if cache("/sys/devices/system/cpu/cpu0", level).is_none() => {
            Err(Error::new("the kernel tells of no such cache here")
                .hint("`lscpu -C` shows the caches"))
        }
        (Split::Thread, Scope::Command | Scope::Cgroups(_)) => {
            Err(Error::usage("`--per-thread` is for threads that are running already")
                .hint("add `-p`, `-t` or `-a`"))
        }
        (Split::None | Split::Thread, _) | (_, Scope::Everything | Scope::Cgroups(_)) => Ok(()),
        _ => Err(Error::usage("counts can be split by CPU only where whole CPUs are counted")
            .hint("add `-a`, or `-C LIST`")),
    }
}

/// Whether events are opened on CPUs, and not on threads.
pub fn is_cpu_wide(plan: &CountPlan, scope: &Scope) -> bool {
    scope.is_of_cpus() && plan.split != Split::Thread
}

pub fn slots(plan: &CountPlan, target: &Target, launched: Option<Pid>) -> Vec<Slot> {
    if is_cpu_wide(plan, &target.scope) {
        let mut slots: BTreeMap<Vec<i64>, Slot> = BTreeMap::new();
        for &cpu in &target.cpus {
            let (numbers, label) = position(cpu, plan.split);
            slots
                .entry(numbers)
                .or_insert(Slot { label, spots: Vec::new() })
                .spots
                .push(Spot::Cpu(cpu));
        }
        return slots.into_values().collect();
    }
    let threads = launched.into_iter().chain(threads(&target.scope));
    if plan.split == Split::Thread {
        let slot = |id: Pid| {
            Some(Slot {
                label: format!("{}-{id}", TargetTask::find(id, true)?.name),
                spots: vec![Spot::Thread(id)],
            })
        };
        return threads.filter_map(slot).collect();
    }
    // A PMU that cannot follow a task counts for the whole machine meanwhile.
    let domains = plan
        .counters
        .iter()
        .flat_map(|counter| &counter.event.encodings)
        .filter_map(|encoding| encoding.domain.as_ref());
    let uncore = domains.filter(|domain| domain.is_uncore).flat_map(|domain| &domain.cpus);
    let mut spots: Vec<Spot> =
        threads.map(Spot::Thread).chain(uncore.copied().map(Spot::Cpu)).collect();
    spots.sort_unstable();
    spots.dedup();
    vec![Slot { label: String::new(), spots }]
}

/// The threads of the target that are running now.
pub fn threads(scope: &Scope) -> Vec<Pid> {
    let processes: Vec<Pid> = match scope {
        Scope::Threads(threads) => return threads.iter().map(|thread| thread.id).collect(),
        Scope::Command | Scope::Cgroups(_) => Vec::new(),
        Scope::Everything => proc::ids_in("/proc"),
        Scope::Processes { processes, tree } => {
            let descendants = if *tree { tasks::descendants(processes) } else { Vec::new() };
            processes.iter().chain(&descendants).map(|process| process.id).collect()
        }
    };
    processes.iter().flat_map(|&pid| proc::threads_of(pid)).collect()
}

/// The numbers that place a CPU at the level of `split`, and their label.
fn position(cpu: Cpu, split: Split) -> (Vec<i64>, String) {
    let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
    let depth = match split {
        Split::None | Split::Thread => 0,
        Split::Cpu => return (vec![cpu.0.into()], cpu.to_string()),
        Split::Node => {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let mut nodes = entries
                .filter_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok());
            let node = nodes.next().unwrap_or(0);
            return (vec![node], format!("N{node}"));
        }
        Split::Socket => 1,
        Split::Die | Split::Cache(_) => 2,
        Split::Core | Split::Cluster => 3,
    };
    let last = if split == Split::Core { ("C", "core_id") } else { ("CLS", "cluster_id") };
    let levels = [("S", "physical_package_id"), ("D", "die_id"), last];
    let (mut numbers, mut labels): (Vec<i64>, Vec<String>) = (levels[..depth].iter())
        .map(|(letter, file)| {
            // A level that the machine lacks has no file, or -1.
            let text = fs::read_to_string(format!("{folder}/topology/{file}")).unwrap_or_default();
            let number = text.trim().parse().unwrap_or(0).max(0);
            (number, format!("{letter}{number}"))
        })
        .unzip();
    if let Split::Cache(level) = split {
        let (level, id) = cache(&folder, level).unwrap_or_default();
        numbers.extend([level, id].map(i64::from));
        labels.push(format!("L{level}-ID{id}"));
    }
    (numbers, labels.join("-"))
}

/// The level of a CPU's cache, and the first CPU that shares it.
fn cache(folder: &str, wanted: Option<u32>) -> Option<(u32, u32)> {
    let caches = fs::read_dir(format!("{folder}/cache")).ok()?.flatten().filter_map(|entry| {
        let read = |file: &str| fs::read_to_string(entry.path().join(file)).ok();
        let sharing = cpus::parse(read("shared_cpu_list")?.trim())?;
        Some((read("level")?.trim().parse().ok()?, sharing.first()?.0))
    });
    caches.filter(|&(level, _)| wanted.is_none_or(|it| it == level)).max()
}
