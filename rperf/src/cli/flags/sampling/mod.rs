//! The flags that choose what to sample, and how often.

mod events;
mod memory;

use std::time::Duration;

use clap::ArgGroup;
use rperf_common::config::mode;
use rperf_common::record::MAX_FRAMES;
use rperf_common::trace::plan::blocked;

use self::events::events;
pub use self::events::{split_events, split_probes};
use self::memory::MemoryArgs;
use super::duration;
use crate::base::error::{Error, Result};
use crate::base::text::list_items;
use crate::base::units::whole_number;
use crate::collect::sampling::{Overflow, Sampling};
use crate::collect::trace::{self, Programs, Trace, TraceOptions, WaitOptions};
use crate::measure::event::{Frequency, Machine, allowed_rate};
use crate::model::profile::CallGraph;
use crate::model::profile::memory::MemoryEvent;
use crate::os::perf_event::abi;

const SHORTEST_SLICE: Duration = Duration::from_millis(50);

/// Each has its own programs, rings and tables in the kernel.
const MOST_EVENTS: usize = 8;

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
#[command(next_help_heading = "Sampling", group = ArgGroup::new("waits").multiple(true))]
pub struct SamplingArgs {
    /// The events to sample, such as cycles, page-faults:u, a tracepoint, func:PATH:SYMBOL or
    /// usdt:PATH:PROVIDER:NAME [default: cpu-clock]
    #[arg(short, long)]
    event: Vec<String>,

    /// Sum this field, such as bytes or arg0, instead of counting hits
    #[arg(long, value_name = "FIELD", conflicts_with = "waits")]
    value: Option<String>,

    /// Count only the hits or calls that match, such as 'count > 0'
    #[arg(long, value_name = "CONDITION")]
    filter: Vec<String>,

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

    /// One sample every PERIOD events, nanoseconds or, with --memory, bytes
    #[arg(short, long, value_name = "PERIOD", conflicts_with = "freq", value_parser = period)]
    count: Option<u64>,

    /// The length of the recording's time slices, down to 50ms [default: 1s]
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
        let options = TraceOptions {
            value: self.value.as_deref(),
            filters: &self.filter,
            takes_stacks: true,
            programs: Some(programs),
            ..TraceOptions::default()
        };
        let mut placed = Vec::new();
        for (place, name) in functions {
            placed.push((place, self.traced(trace::for_stacks(&machine, &name, &options)?)));
        }
        for mut event in events(&machine, &lists)? {
            let place = event.written_at;
            if self.all_user || self.all_kernel {
                event = event.restricted_to(if self.all_user { 'u' } else { 'k' });
            }
            let modes = u32::from(event.modifiers.counts_user()) * mode::USER
                + u32::from(event.modifiers.counts_kernel()) * mode::KERNEL;
            let sampling = if event.is_of(abi::PERF_TYPE_TRACEPOINT) {
                let name: Vec<&str> = event.name.split(':').take(2).collect();
                self.traced(trace::for_stacks(&machine, &name.join(":"), &options)?)
            } else {
                let (name, rate) =
                    (event.name.clone(), allowed_rate(&event, self.freq, self.count)?);
                Sampling { overflow: Some(Overflow { event, rate }), ..self.named(name) }
            };
            placed.push((place, Sampling { modes, ..sampling }));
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
        if samplings.len() > MOST_EVENTS {
            return Err(Error::usage(format!(
                "cannot sample `{}`: a profile holds at most {MOST_EVENTS} events",
                self.event.join(",")
            ))
            .hint("`rperf stat` counts any number"));
        }
        Ok(samplings)
    }

    fn has_waits(&self) -> bool {
        self.off_cpu || self.wakers || self.is_wall()
    }

    fn is_wall(&self) -> bool {
        self.wall || self.during.is_some() && !self.off_cpu
    }

    /// Refuses rate and mode flags on traces, which count every hit and every wait.
    fn check_against_traces(&self, samplings: &[Sampling]) -> Result<()> {
        let Some(traced) = samplings.iter().find(|it| it.trace.is_some()) else { return Ok(()) };
        let has_rate = self.freq.is_some() || self.count.is_some_and(|period| period > 1);
        let has_mode =
            |it: &Sampling| it.overflow.is_none() && it.modes != mode::USER | mode::KERNEL;
        let (flags, name) = if has_rate && samplings.iter().all(|it| it.overflow.is_none()) {
            ("`-F` and `-c`", &traced.name)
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

/// The calls or pairs of `--during`.
fn spans(machine: &Machine, what: &str, options: &TraceOptions) -> Result<Trace> {
    match what.split_once(',').filter(|_| !what.starts_with("func:")) {
        Some((from, to)) => trace::of_pair(machine, [from, to], &[], options),
        None => trace::for_histograms(machine, what, options),
    }
}

fn period(text: &str) -> std::result::Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase().replace(' ', "");
    let binary = [("kib", 10), ("mib", 20), ("gib", 30)].into_iter().find_map(|(unit, bits)| {
        text.strip_suffix(unit)?.parse::<u32>().ok().map(|number| u64::from(number) << bits)
    });
    (binary.filter(|it| (1..=i64::MAX.unsigned_abs()).contains(it)))
        .or_else(|| whole_number(text.strip_suffix('b').unwrap_or(&text)))
        .ok_or("give a whole number, at least 1, such as 1000, 64k or 1500k")
}

/// Parses `--call-graph`. As in perf, a number after `fp` is the most frames. One after `dwarf` is
/// perf's size of a stack copy, and is ignored.
pub fn call_graph(text: &str) -> std::result::Result<(CallGraph, u32), &'static str> {
    let text = text.to_ascii_lowercase();
    let (name, number) = text.split_once(',').unwrap_or((&text, ""));
    let mode = match (name.trim(), number.trim()) {
        ("no", _) => CallGraph::None,
        ("lbr", _) => return Err("rperf does not read branch records; `auto` gives whole stacks"),
        (name, _) => (CallGraph::ALL.into_iter().find(|mode| mode.name() == name))
            .ok_or("give `auto`, `fp`, `dwarf` or `none`")?,
    };
    let most = MAX_FRAMES as u64;
    let frames = match (mode, number.trim()) {
        (_, "") => most,
        (CallGraph::Tables, size) => {
            whole_number(size).and(Some(most)).ok_or("after `dwarf,` give a size, such as 8192")?
        }
        (CallGraph::None, _) => return Err("`none` takes no number"),
        (_, frames) => whole_number(frames).ok_or("after the comma, give a number of frames")?,
    };
    Ok((mode, frames.min(most) as u32))
}

fn slice(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::parse(text)
        .filter(|slice| (SHORTEST_SLICE..=duration::LONGEST).contains(slice))
        .ok_or("give a duration of at least 50ms, such as 100ms or 5s")
}

fn shortest_block(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::with_unit(text)
        .or_else(|| duration::parse(text).filter(Duration::is_zero))
        .ok_or("give a time with its unit, such as 1ms or 500us")
}

fn states(text: &str) -> std::result::Result<u32, &'static str> {
    let words = text.split([',', ' ']).filter(|word| !word.is_empty());
    let states = words.map(|word| match word.to_ascii_lowercase().as_str() {
        "s" | "interruptible" | "1" => Some(blocked::INTERRUPTIBLE),
        "d" | "uninterruptible" | "2" => Some(blocked::UNINTERRUPTIBLE),
        "i" | "idle" => Some(blocked::IDLE),
        "t" | "stopped" => Some(blocked::STOPPED),
        _ => None,
    });
    let states = states.reduce(|all, state| Some(all? | state?)).flatten();
    states.ok_or("give any of S, D, I and T, with commas between them")
}
