//! The flags that choose what to sample, and how often.

use std::time::Duration;

use rperf_common::record::MAX_FRAMES;

use super::duration;
use crate::capture::Sampling;
use crate::error::{Error, Result};
use crate::event::{Event, Frequency, Machine, Rate, whole_number};
use crate::profile::CallGraph;
use crate::sys::perf_event::abi;

const SHORTEST_SLICE: Duration = Duration::from_millis(50);

/// Each has its own programs, rings and tables in the kernel.
const MOST_EVENTS: usize = 8;

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
#[command(next_help_heading = "Sampling")]
pub struct SamplingArgs {
    /// The events to sample, such as cycles or page-faults:u
    #[arg(short, long, default_value = "cpu-clock")]
    event: Vec<String>,

    /// Samples per second on each CPU, or `max` [default: 999]
    #[arg(short = 'F', long, value_name = "HZ")]
    freq: Option<Frequency>,

    /// One sample every PERIOD events (nanoseconds, for a clock)
    #[arg(short, long, value_name = "PERIOD", conflicts_with = "freq", value_parser = period)]
    count: Option<u64>,

    /// The length of the recording's time slices, down to 50ms
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = slice)]
    slice: Duration,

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

    /// perf's flag for call stacks, which are taken by default
    #[arg(short = 'g', hide = true)]
    call_stacks: bool,

    /// How to walk stacks: `dwarf` by the files' unwinding tables, `fp` by frame pointers, `auto`
    /// by tables where there are any and else by frame pointers, or `none`
    #[arg(long, value_name = "MODE", default_value = "auto", value_parser = call_graph)]
    #[arg(overrides_with = "call_graph")]
    call_graph: (CallGraph, u32),
}

impl SamplingArgs {
    /// One for each event.
    pub fn resolve(&self) -> Result<Vec<Sampling>> {
        let (call_graph, frames) = self.call_graph;
        let samplings = events(&self.event)?.into_iter().map(|mut event| {
            if self.all_user || self.all_kernel {
                event.modifiers.restrict_to(if self.all_user { 'u' } else { 'k' });
                event.name = format!("{}:{}", event.name, if self.all_user { 'u' } else { 'k' });
            }
            let rate = Rate::allowed(&event, self.freq, self.count)?;
            let (slice, idle, keeps_arguments) = (self.slice, self.idle, self.args);
            Ok(Sampling { event, rate, call_graph, frames, slice, idle, keeps_arguments })
        });
        samplings.collect()
    }
}

fn events(lists: &[String]) -> Result<Vec<Event>> {
    let text = lists.join(",");
    let refuse = |cause: &str| Error::usage(format!("cannot sample `{text}`: {cause}"));
    let mut events: Vec<Event> = Vec::new();
    for event in Machine::default().parse(&text)?.into_iter().flatten() {
        if event.tool.is_some() || event.is_of(abi::PERF_TYPE_TRACEPOINT) {
            return Err(refuse("a profile is not of tracepoints or of rperf's own times")
                .hint("`rperf stat` counts them"));
        }
        if let Some(same) = events.last_mut().filter(|it| it.written_at == event.written_at) {
            // It is the same event on another kind of core.
            same.sources.extend(event.sources);
            let written = text[event.written_at..].split([',', '}']).next().unwrap_or_default();
            written.trim().clone_into(&mut same.name);
        } else if events.iter().all(|other| other.name != event.name) {
            events.push(event);
        }
    }
    if events.len() > MOST_EVENTS {
        return Err(refuse(&format!("a profile is of at most {MOST_EVENTS} events"))
            .hint("`rperf stat` counts any number"));
    }
    Ok(events)
}

fn period(text: &str) -> std::result::Result<u64, &'static str> {
    whole_number(text).ok_or("give a whole number of events, at least 1")
}

/// Gives the most user frames too, which perf takes after `fp`. After `dwarf` it takes the size of
/// its copies of the stack, which is no limit here.
fn call_graph(text: &str) -> std::result::Result<(CallGraph, u32), &'static str> {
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
