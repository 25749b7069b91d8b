//! The flags that choose what `stat` counts. As in `perf`, `--filter` and `-G` apply to the `-e`
//! before them, so their order matters.

use std::ffi::CString;

use clap::{ArgMatches, Command, FromArgMatches};

use crate::base::error::{Error, Result};
use crate::cli::flags::sampling::split_probes;
use crate::collect::stat::Counter;
use crate::collect::trace::names_probe;
use crate::measure::event::{EventSpec, Group, Machine};
use crate::measure::metric::{self, Metric};
use crate::os::perf_event::abi;

const ALWAYS: &str = "context-switches,cpu-migrations,page-faults,cycles";
const STALLS: [&str; 2] = ["stalled-cycles-frontend", "stalled-cycles-backend"];
const INSTRUCTIONS: &str = "instructions,branches,branch-misses";

/// What each `-d` adds.
const DETAILS: [&str; 3] = [
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
];

#[derive(clap::Args)]
#[command(next_help_heading = "Events")]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
#[group(skip)]
struct Flags {
    /// Events to count, such as cycles:u or '{cs,faults}'; see `rperf list`
    #[arg(short, long, alias = "pfm-events", value_name = "EVENTS")]
    event: Vec<String>,

    /// Count only the matching hits of the tracepoints in the previous -e
    #[arg(long, value_name = "FILTER")]
    filter: Vec<String>,

    /// Add cache events; up to three times
    #[arg(short, long, action = clap::ArgAction::Count)]
    detailed: u8,

    /// Count in user space only
    #[arg(long, conflicts_with = "all_kernel")]
    all_user: bool,

    /// Count in the kernel only
    #[arg(long)]
    all_kernel: bool,

    /// Count no event, and only time the run
    #[arg(short, long)]
    null: bool,

    /// Count all the events as one group
    #[arg(short, long)]
    group: bool,

    /// Show each PMU of a family separately
    #[arg(long)]
    no_merge: bool,
}

pub struct EventArgs {
    flags: Flags,
    /// The position on the command line of each value of `-e`, `--filter` and `-G`.
    places: [Vec<usize>; 3],
}

impl FromArgMatches for EventArgs {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let places = ["event", "filter", "cgroup"]
            .map(|id| matches.indices_of(id).into_iter().flatten().collect());
        Ok(Self { flags: Flags::from_arg_matches(matches)?, places })
    }

    fn update_from_arg_matches(
        &mut self,
        matches: &ArgMatches,
    ) -> std::result::Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for EventArgs {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}

/// A counter, and the position of the `-e` that asked for it.
type Requested = (Counter, usize);

impl EventArgs {
    /// `cgroups` are the values of `-G`, the empty ones too.
    pub fn counters(
        &self,
        machine: &Machine,
        is_cpu_wide: bool,
        cgroups: &[String],
        metrics: &[Metric],
    ) -> Result<Vec<Counter>> {
        let mut counters: Vec<Requested> = Vec::new();
        let mut add = |groups: Vec<Group>, place: usize| {
            for group in groups {
                let number = if self.flags.group { 0 } else { counters.len() };
                let events = group.into_iter().flat_map(|event| self.adjust(event));
                counters.extend(events.map(|event| {
                    let known_as = machine.name_of_raw(&event);
                    (Counter { known_as, ..Counter::new(event, number) }, place)
                }));
            }
        };
        for (list, &place) in self.flags.event.iter().zip(&self.places[0]) {
            for piece in split_probes(list) {
                let probe = || vec![vec![EventSpec::new(&piece, Vec::new())]];
                add(if names_probe(&piece) { probe() } else { machine.parse(&piece)? }, place);
            }
        }
        if self.flags.event.is_empty() && !self.flags.null && metrics.is_empty() {
            let clock = if is_cpu_wide { "cpu-clock" } else { "task-clock" };
            let stalls = STALLS.into_iter().filter(|name| machine.core_has(name));
            for list in [clock, ALWAYS].into_iter().chain(stalls).chain([INSTRUCTIONS]) {
                add(machine.parse(list)?, 0);
            }
        }
        for list in DETAILS.iter().take(self.flags.detailed.into()) {
            add(machine.parse(list)?, 0);
        }
        for group in metric::groups(metrics) {
            let number = counters.len();
            for term in group {
                let counter = Counter::new(self.adjust(term.event.clone()).remove(0), number);
                counters.push((Counter { term: Some(term.key()), ..counter }, usize::MAX));
            }
        }
        self.apply_filters(&mut counters)?;
        self.apply_cgroups(counters, cgroups)
    }

    fn adjust(&self, mut event: EventSpec) -> Vec<EventSpec> {
        if self.flags.all_user || self.flags.all_kernel {
            event.modifiers.restrict_to(if self.flags.all_user { 'u' } else { 'k' });
        }
        if !self.flags.no_merge || event.encodings.len() < 2 {
            return vec![event];
        }
        let apart = event.encodings.iter().map(|encoding| {
            let one = EventSpec { encodings: vec![encoding.clone()], ..event.clone() };
            EventSpec { name: format!("{} [{}]", one.name, one.pmu().unwrap_or_default()), ..one }
        });
        apart.collect()
    }

    fn apply_filters(&self, counters: &mut [Requested]) -> Result<()> {
        for (filter, &at) in self.flags.filter.iter().zip(&self.places[1]) {
            let list = self.places[0].iter().rfind(|&&place| place < at);
            let of_list = counters.iter_mut().filter(|(_, place)| Some(place) == list);
            let mut tracepoints: Vec<&mut Counter> = of_list.map(|(counter, _)| counter).collect();
            tracepoints.retain(|counter| {
                counter.event.is_of(abi::PERF_TYPE_TRACEPOINT) || names_probe(&counter.event.name)
            });
            if tracepoints.is_empty() {
                return Err(Error::usage(format!("`--filter '{filter}'` follows no tracepoint"))
                    .hint("put it after one: `-e syscalls:sys_enter_write --filter 'fd == 1'`"));
            }
            for counter in tracepoints {
                let both = counter
                    .filter
                    .as_ref()
                    .map(|first| format!("({}) && ({filter})", first.to_string_lossy()));
                counter.filter = CString::new(both.unwrap_or_else(|| filter.clone())).ok();
            }
        }
        Ok(())
    }

    /// Assigns the cgroups to the events before them, in order. A single cgroup goes to them all.
    /// With no event before them, every event is counted in each cgroup.
    fn apply_cgroups(&self, asked: Vec<Requested>, names: &[String]) -> Result<Vec<Counter>> {
        let mut indices = 0..;
        let cgroups: Vec<Option<(usize, String)>> = (names.iter().map(|name| name.trim()))
            .map(|name| {
                (!name.is_empty()).then(|| indices.next().map(|index| (index, name.to_owned())))?
            })
            .collect();
        let (mut counters, places): (Vec<Counter>, Vec<usize>) = asked.into_iter().unzip();
        if names.is_empty() {
            return Ok(counters);
        }
        // `--for-each-cgroup` has no place, and is like a `-G` that comes first.
        let [first, last] =
            [self.places[2].first(), self.places[2].last()].map(|it| *it.unwrap_or(&0));
        if self.places[0].iter().all(|&place| place > first) {
            let copies = cgroups.iter().enumerate().flat_map(|(copy, cgroup)| {
                let offset = copy * counters.len();
                counters.iter().map(move |counter| Counter {
                    group: counter.group + offset,
                    cgroup: cgroup.clone(),
                    ..counter.clone()
                })
            });
            return Ok(copies.collect());
        }
        if counters.iter().any(|counter| counter.term.is_some()) {
            return Err(Error::usage(
                "after -e, -G does not tell which cgroups the metrics are of",
            )
            .hint("`--for-each-cgroup` counts everything in each"));
        }
        // One event as it was written may be several counters, such as one for each kind of core.
        let mut before: Vec<(usize, &mut Counter)> =
            places.into_iter().zip(&mut counters).filter(|(place, _)| *place < last).collect();
        let is_same = |a: &(usize, &mut Counter), b: &(usize, &mut Counter)| {
            (a.0, a.1.event.written_at) == (b.0, b.1.event.written_at)
        };
        let events = before.chunk_by(is_same).count();
        if cgroups.len() > events {
            return Err(Error::usage(format!(
                "-G names {} cgroups, which is more than the events before it",
                cgroups.len()
            ))
            .hint(
                "as in perf, each goes to one event; to count every event in each, put -G before \
                 -e",
            ));
        }
        for (index, event) in before.chunk_by_mut(is_same).enumerate() {
            for (_, counter) in event {
                counter.cgroup =
                    cgroups.get(if cgroups.len() == 1 { 0 } else { index }).cloned().flatten();
            }
        }
        Ok(counters)
    }
}
