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

#[derive(clap::Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingArgs {
    /// The event to sample, such as cycles or page-faults:u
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
    pub fn resolve(&self) -> Result<Sampling> {
        let event = sole_event(&self.event.join(","))?;
        let rate = Rate::allowed(&event, self.freq, self.count)?;
        let (call_graph, frames) = self.call_graph;
        Ok(Sampling { event, rate, call_graph, frames, slice: self.slice, idle: self.idle })
    }
}

fn sole_event(text: &str) -> Result<Event> {
    let refuse = |cause: &str| Error::usage(format!("cannot sample `{text}`: {cause}"));
    let mut events = Machine::default().parse(text)?.into_iter().flatten();
    let mut event = events.next().expect("a list that parses has an event");
    if event.tool.is_some() || event.is_of(abi::PERF_TYPE_TRACEPOINT) {
        return Err(refuse("a profile is not of tracepoints or of rperf's own times")
            .hint("`rperf stat` counts them"));
    }
    for other in events {
        if other.written_at != event.written_at {
            return Err(refuse("a profile is of one event").hint("give `-e` one event"));
        }
        // It is the same event on another kind of core.
        event.sources.extend(other.sources);
        text.trim().clone_into(&mut event.name);
    }
    Ok(event)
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
