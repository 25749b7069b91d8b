//! The flags that choose what to sample, and how often.

use std::time::Duration;

use super::duration;
use crate::capture::Sampling;
use crate::error::Result;
use crate::event::{Event, Frequency, Rate};

const SHORTEST_SLICE: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingArgs {
    /// The event to sample, such as cycles or page-faults:u
    #[arg(short, long, default_value = "cpu-clock")]
    event: Vec<String>,

    /// Samples per second on each CPU, or `max`
    #[arg(short = 'F', long, value_name = "HZ", default_value = "999")]
    freq: Frequency,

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
}

impl SamplingArgs {
    pub fn resolve(&self) -> Result<Sampling> {
        let event = Event::parse(&self.event.join(","))?;
        let rate = Rate::allowed(&event, self.freq, self.count)?;
        Ok(Sampling { event, rate, slice: self.slice, idle: self.idle })
    }
}

fn period(text: &str) -> std::result::Result<u64, &'static str> {
    // The kernel takes no period with its top bit set.
    let period = text.trim().parse::<i64>().ok().filter(|&period| period > 0);
    period.map(i64::cast_unsigned).ok_or("give a whole number of events, at least 1")
}

fn slice(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::parse(text)
        .filter(|slice| (SHORTEST_SLICE..=duration::LONGEST).contains(slice))
        .ok_or("give a duration of at least 50ms, such as 100ms or 5s")
}
