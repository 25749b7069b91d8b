//! The flags that choose what to sample, and how often.

use std::time::Duration;

use super::duration;
use crate::capture::Sampling;
use crate::error::{Error, Result};
use crate::event::{Event, Frequency, Machine, Rate, whole_number};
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

    /// perf's flag for call stacks, which are always taken
    #[arg(short = 'g', hide = true)]
    call_stacks: bool,

    /// perf's choice of how to take them
    #[arg(long, hide = true, value_name = "MODE", value_parser = call_graph)]
    call_graph: Option<()>,
}

impl SamplingArgs {
    pub fn resolve(&self) -> Result<Sampling> {
        let event = sole_event(&self.event.join(","))?;
        let rate = Rate::allowed(&event, self.freq, self.count)?;
        Ok(Sampling { event, rate, slice: self.slice, idle: self.idle })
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

fn call_graph(text: &str) -> std::result::Result<(), &'static str> {
    (text == "fp").then_some(()).ok_or("rperf walks stacks by frame pointers, which is `fp`")
}

fn slice(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::parse(text)
        .filter(|slice| (SHORTEST_SLICE..=duration::LONGEST).contains(slice))
        .ok_or("give a duration of at least 50ms, such as 100ms or 5s")
}
