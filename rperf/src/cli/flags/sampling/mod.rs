//! The flags that choose what to sample, and how often.

mod events;
mod filters;
mod memory;
mod values;

use std::time::Duration;

use clap::ArgGroup;
use rperf_common::config::mode;

use self::events::{events, tracepoint_name, unwinding_of, with_clock_for_cycles};
pub use self::events::{split_events, split_probes};
use self::filters::EventFilters;
use self::memory::MemoryArgs;
pub use self::values::call_graph;
use self::values::{period, shortest_block, slice, states};
use super::filter_order::FilterOrder;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::text::list_items;
use crate::collect::sampling::{Overflow, Sampling};
use crate::collect::trace::{self, Programs, Trace, TraceOptions, WaitOptions};
use crate::measure::event::{EventSpec, Frequency, Machine, allowed_rate};
use crate::model::profile::memory::MemoryEvent;
use crate::model::profile::rate::Rate;
use crate::model::profile::{CallGraph, MOST_EVENTS};

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
#[command(next_help_heading = "Sampling", group = ArgGroup::new("waits").multiple(true))]
pub struct SamplingArgs {
    #[command(flatten)]
    order: FilterOrder,

    /// The events to sample, such as cycles, page-faults:u, a tracepoint, func:PATH:SYMBOL or
    /// usdt:PATH:PROVIDER:NAME [default: cpu-clock]
    #[arg(short, long, alias = "pfm-events")]
    event: Vec<String>,

    /// Sum this field, such as bytes or arg0, instead of counting hits
    #[arg(long, value_name = "FIELD", conflicts_with = "waits")]
    value: Option<String>,

    /// Only the previous -e's hits that match, such as 'count > 0'
    #[arg(long, value_name = "CONDITION")]
    filter: Vec<String>,

    /// perf's flag to leave out the hits in rperf's own process
    #[arg(long, hide = true)]
    exclude_perf: bool,

    /// Measure the time that threads are blocked, instead of CPU time
    #[arg(long, group = "waits", conflicts_with = "wall")]
    off_cpu: bool,

    /// Measure all of each thread's time: running, runnable and blocked
    #[arg(long, group = "waits", conflicts_with_all = ["event", "idle"])]
    wall: bool,

    /// Only what threads do within calls of WHAT: a func:, syscalls, or two tracepoints or probes as
    /// A,B. It implies --wall
    #[arg(long, value_name = "WHAT", group = "waits", conflicts_with_all = ["event", "idle"])]
    during: Option<String>,

    /// With --during, only the calls that take longer, such as 10ms
    #[arg(long, value_name = "DURATION", requires = "during", value_parser = shortest_block)]
    over: Option<Duration>,

    /// Also take the stack of whatever ends each wait
    #[arg(long, group = "waits")]
    wakers: bool,

    /// Leave out waits shorter than DURATION, such as 1ms
    #[arg(long, value_name = "DURATION", requires = "waits", value_parser = shortest_block)]
    min_block: Option<Duration>,

    /// Only waits in these task states: S, D, I (idle kernel threads) and T
    #[arg(long, value_name = "STATES", requires = "waits", value_parser = states)]
    state: Option<u32>,

    #[command(flatten)]
    memory: MemoryArgs,

    /// Samples per second on each CPU, or `max` [default: 999]
    #[arg(short = 'F', long, value_name = "HZ")]
    freq: Option<Frequency>,

    /// perf's flag to fail if the kernel does not allow that rate
    #[arg(long, hide = true)]
    strict_freq: bool,

    /// One sample every PERIOD events, nanoseconds or, with --memory, bytes
    #[arg(short, long, value_name = "PERIOD", conflicts_with = "freq", value_parser = period)]
    count: Option<u64>,

    /// The length of a time slice, down to 50ms [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = slice)]
    pub slice: Option<Duration>,

    /// Count the idle loop too
    #[arg(long)]
    idle: bool,

    /// Sample only user space
    #[arg(long, conflicts_with = "all_kernel")]
    all_user: bool,

    /// Sample only the kernel
    #[arg(long)]
    all_kernel: bool,

    /// Keep each process's command line, which may hold secrets
    #[arg(long)]
    args: bool,

    /// Use no eBPF, as an unprivileged run does
    #[arg(long)]
    no_bpf: bool,

    /// perf's flag for call stacks, which are taken by default
    #[arg(short = 'g', hide = true)]
    call_stacks: bool,

    /// Unwind by tables (`dwarf`), by frame pointers (`fp`), by whichever there is (`auto`), or
    /// `none`
    #[arg(long, value_name = "MODE", default_value = "auto", value_parser = call_graph)]
    #[arg(overrides_with = "call_graph")]
    call_graph: (CallGraph, u32),
}

impl SamplingArgs {
    /// One for each event, in the order written. `is_of_cpus` says that the target is whatever runs on some CPUs or in some cgroups.
    pub fn resolve(
        &self,
        programs: &dyn Fn() -> Programs,
        is_of_cpus: bool,
    ) -> Result<Vec<Sampling>> {
        let is_of_memory = |list: &String| {
            MemoryEvent::ALL.iter().any(|it| list_items(list).any(|name| name == it.name()))
        };
        if self.event.iter().any(is_of_memory) || self.memory.memory && !self.event.is_empty() {
            return Err(Error::usage(
                "`--memory` takes all the events of memory at once, and no other",
            )
            .hint(
                "give `--memory` without `-e`; afterwards `rperf report --event NAME` chooses one",
            ));
        }
        let samplings = if self.memory.memory {
            vec![self.traced(self.memory.trace(self.count, (!is_of_cpus).then(programs).as_ref())?)]
        } else {
            self.of_events(programs)?
        };
        if let Some(traced) = samplings.iter().find(|it| self.no_bpf && it.trace.is_some()) {
            return Err(Error::usage(format!("`{}` cannot be measured without eBPF", traced.name))
                .hint("leave out `--no-bpf`"));
        }
        Ok(samplings)
    }

    fn of_events(&self, programs: &dyn Fn() -> Programs) -> Result<Vec<Sampling>> {
        let machine = Machine::default();
        let (mut functions, mut lists) = (Vec::<(usize, String)>::new(), Vec::<String>::new());
        for piece in self.event.iter().flat_map(|list| split_probes(list)) {
            if !trace::names_probe(&piece) {
                lists.push(piece);
            } else if functions.iter().all(|(_, name)| *name != piece) {
                // The offset that the next event will have once the lists are joined, for sorting.
                functions.push((lists.iter().map(|list| list.len() + 1).sum(), piece));
            }
        }
        lists.extend(
            (self.event.is_empty() && (self.is_wall() || !self.has_waits()))
                .then(|| "cpu-clock".to_owned()),
        );
        let filters = self.filters(&machine)?;
        let options = TraceOptions {
            value: self.value.as_deref(),
            filters: &filters.of_all,
            takes_stacks: true,
            programs: Some(programs),
            ..TraceOptions::default()
        };
        let traced = |name: &str| {
            let options = TraceOptions { filters: &filters.of(name), ..options };
            trace::for_stacks(&machine, name, &options).map(|trace| self.traced(trace))
        };
        let mut placed = Vec::new();
        for (place, name) in functions {
            placed.push((place, traced(&name)?));
        }
        let mut events = with_clock_for_cycles(&machine, events(&machine, &lists)?)?;
        let unwindings = events.iter().map(|event| unwinding_of(event, self.call_graph));
        let unwindings = unwindings.collect::<Result<Vec<_>>>()?;
        if events.len() > MOST_EVENTS && placed.is_empty() && !self.has_waits() {
            // One capture serves them all, since a glob may stand for hundreds.
            if let Some(names) = events.iter().map(tracepoint_name).collect::<Option<Vec<_>>>() {
                if unwindings.iter().any(|it| *it != self.call_graph) {
                    return Err(one_call_graph());
                }
                let options = TraceOptions { filters: &filters.shared_by(&names)?, ..options };
                let trace =
                    trace::for_stacks_of_each(&machine, &lists.join(","), &names, &options)?;
                let modes =
                    events.drain(..).fold(mode::USER | mode::KERNEL, |all, it| all & modes(&it));
                placed.push((0, Sampling { modes, ..self.traced(trace) }));
            }
        }
        if placed.len() + events.len() > MOST_EVENTS {
            return Err(self.too_many_events());
        }
        for (mut event, (call_graph, frames)) in events.into_iter().zip(unwindings) {
            let place = event.written_at;
            if self.all_user || self.all_kernel {
                event = event.restricted_to(if self.all_user { 'u' } else { 'k' });
            }
            let modes = modes(&event);
            let sampling = if let Some(name) = tracepoint_name(&event) {
                if event.rate.is_some() {
                    note_exact("a rate", &name);
                }
                traced(&name)?
            } else {
                let (name, rate) = (event.name.clone(), self.rate(&event)?);
                Sampling { overflow: Some(Overflow { event, rate }), ..self.named(name) }
            };
            placed.push((place, Sampling { modes, call_graph, frames, ..sampling }));
        }
        placed.sort_by_key(|(place, _)| *place);
        let mut samplings: Vec<Sampling> = placed.into_iter().map(|(_, it)| it).collect();
        if (self.value.is_some() || !self.filter.is_empty() && self.during.is_none())
            && samplings.iter().all(|it| it.trace.is_none())
        {
            return Err(Error::usage("`--value` and `--filter` are about a tracepoint's fields")
                .hint("name one, as in `-e syscalls:sys_exit_read --value ret`"));
        }
        if self.has_waits() {
            let during = self.during.as_ref().map(|what| spans(&machine, what, &options));
            let waits = self.traced(trace::of_waits(WaitOptions {
                is_wall: self.is_wall(),
                shortest: self.min_block.unwrap_or_default(),
                states: self.state,
                with_wakers: self.wakers,
                during: during.transpose()?.map(|it| (it, self.over.unwrap_or_default())),
            })?);
            let clock = samplings.pop_if(|_| self.is_wall()).and_then(|it| it.overflow);
            samplings.push(Sampling { overflow: clock, ..waits });
        }
        self.check_against_traces(&samplings)?;
        // A profile's header tells one way for all its events.
        if samplings.iter().any(|it| it.call_graph != samplings[0].call_graph) {
            return Err(one_call_graph());
        }
        if samplings.len() > MOST_EVENTS { Err(self.too_many_events()) } else { Ok(samplings) }
    }

    fn filters(&self, machine: &Machine) -> Result<EventFilters> {
        let after = |list| self.order.after(list, &self.filter);
        let mut of_all = after(None);
        of_all.extend(self.exclude_perf.then(|| format!("common_tgid != {}", std::process::id())));
        let lists = self.event.iter().enumerate().map(|(index, list)| (list, after(Some(index))));
        EventFilters::new(machine, of_all, &lists.collect::<Vec<_>>())
    }

    fn too_many_events(&self) -> Error {
        Error::usage(format!(
            "cannot sample `{}`: a profile holds at most {MOST_EVENTS} events, unless all are \
             tracepoints",
            self.event.join(",")
        ))
        .hint("`rperf stat` counts any number")
    }

    fn rate(&self, event: &EventSpec) -> Result<Rate> {
        match (allowed_rate(event, self.freq, self.count)?, self.freq) {
            (Rate::Frequency(allowed), Some(Frequency::Hertz(asked)))
                if self.strict_freq && event.rate.is_none() && allowed < asked =>
            {
                Err(Error::new(format!("cannot sample at {asked} Hz, as `--strict-freq` demands"))
                    .hint(format!(
                        "give `-F {allowed}`, or raise kernel.perf_event_max_sample_rate"
                    )))
            }
            (rate, _) => Ok(rate),
        }
    }

    fn has_waits(&self) -> bool {
        self.off_cpu || self.wakers || self.is_wall()
    }

    fn is_wall(&self) -> bool {
        self.wall || self.during.is_some() && !self.off_cpu
    }

    /// Refuses period and mode flags on traces, which count every hit and every wait.
    fn check_against_traces(&self, samplings: &[Sampling]) -> Result<()> {
        let Some(traced) = samplings.iter().find(|it| it.trace.is_some()) else { return Ok(()) };
        let are_all_traced = samplings.iter().all(|it| it.overflow.is_none());
        if are_all_traced && self.freq.is_some() {
            note_exact("`-F`", &traced.name);
        }
        let has_mode =
            |it: &Sampling| it.overflow.is_none() && it.modes != mode::USER | mode::KERNEL;
        let (flags, name) = if are_all_traced && self.count.is_some_and(|period| period > 1) {
            ("periods of `-c`", &traced.name)
        } else if self.all_user || self.all_kernel {
            ("`--all-user` and `--all-kernel`", &traced.name)
        } else if let Some(narrowed) = samplings.iter().find(|it| has_mode(it)) {
            ("`:u` and `:k`", &narrowed.name)
        } else {
            return Ok(());
        };
        Err(Error::usage(format!(
            "{flags} do not apply to `{name}`, which is traced and not sampled"
        ))
        .hint("leave that out: each one is counted, with its whole stack"))
    }

    fn named(&self, name: String) -> Sampling {
        let ((call_graph, frames), usual) = (self.call_graph, Sampling::named(name));
        Sampling {
            call_graph,
            frames,
            slice: self.slice.unwrap_or(usual.slice),
            idle: self.idle,
            keeps_arguments: self.args,
            may_use_bpf: !self.no_bpf,
            ..usual
        }
    }

    fn traced(&self, trace: Trace) -> Sampling {
        let sampling = self.named(trace.name.clone());
        Sampling { trace: Some(trace), ..sampling }
    }
}

fn note_exact(rate: &str, event: &str) {
    diagnostics::note(format_args!("{rate} changes nothing for `{event}`: each one is counted"));
}

fn one_call_graph() -> Error {
    Error::usage("these events cannot each have their own way to take stacks")
        .hint("leave those terms out; `--call-graph MODE[,FRAMES]` is for all events")
}

/// The bits of [`mode`] that an event's modifiers leave.
fn modes(event: &EventSpec) -> u32 {
    u32::from(event.modifiers.counts_user()) * mode::USER
        + u32::from(event.modifiers.counts_kernel()) * mode::KERNEL
}

/// The calls or pairs of `--during`.
fn spans(machine: &Machine, what: &str, options: &TraceOptions) -> Result<Trace> {
    match what.split_once(',').filter(|_| !what.starts_with("func:")) {
        Some((from, to)) => trace::of_pair(machine, [from, to], &[], options),
        None => trace::for_histograms(machine, what, options),
    }
}
