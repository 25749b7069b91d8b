//! The flags that tell `stat` how long to count, and how often.

use std::time::Duration;

use crate::cli::flags::duration;
use crate::collect::stat::{Pipes, Timing};

const UNTIL_TOLD: Duration = Duration::MAX;

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
#[command(next_help_heading = "Time")]
pub struct RunArgs {
    /// Print the counts of each interval of MS milliseconds
    #[arg(short = 'I', long, value_name = "MS", value_parser = whole_milliseconds)]
    pub interval_print: Option<Duration>,

    /// End after N intervals
    #[arg(long, value_name = "N", requires = "interval_print")]
    pub interval_count: Option<u64>,

    /// After the intervals, print their total
    #[arg(long)]
    pub summary: bool,

    /// With -x, leave the `summary` column out of the total
    #[arg(long)]
    pub no_csv_summary: bool,

    /// End after MS milliseconds
    #[arg(long, value_name = "MS", value_parser = whole_milliseconds)]
    pub timeout: Option<Duration>,

    /// Start counting after MS milliseconds, or with -1 when told
    #[arg(short = 'D', long, value_name = "MS", value_parser = delay, allow_negative_numbers = true)]
    #[arg(requires_if("-1", "control"))]
    delay: Option<Duration>,

    /// Take `enable` and `disable` from `fifo:PATH[,ACK]` or `fd:N[,ACK]`
    #[arg(long, value_name = "PIPES", value_parser = Pipes::parse)]
    pub control: Option<Pipes>,

    /// Run N times, and print means and their spread; 0 runs until Ctrl-C
    #[arg(short, long, value_name = "N")]
    pub repeat: Option<u32>,

    /// With -r, also show each run's time
    #[arg(long, requires = "repeat")]
    pub table: bool,

    /// Run two commands in turn (30 times, or -r), and print each change
    #[arg(long, num_args = 2, value_names = ["A", "B"],
          conflicts_with_all = ["command", "interval_print", "pid", "tid", "split", "metrics", "topdown", "metric_only", "table"])]
    pub compare: Vec<String>,

    /// Run this shell command before each run
    #[arg(long, value_name = "LINE")]
    pub pre: Option<String>,

    /// Run this shell command after each run
    #[arg(long, value_name = "LINE")]
    pub post: Option<String>,

    /// Flush the file systems before each run
    #[arg(short = 'S', long)]
    pub sync: bool,
}

impl RunArgs {
    pub fn timing(&self, duration: Option<Duration>) -> Timing {
        Timing {
            delay: self.delay.filter(|&time| time != UNTIL_TOLD).unwrap_or_default(),
            is_held: self.delay == Some(UNTIL_TOLD),
            interval: self.interval_print.filter(|time| !time.is_zero()),
            intervals: self.interval_count.filter(|&count| count > 0),
            limit: duration.into_iter().chain(self.timeout.filter(|time| !time.is_zero())).min(),
        }
    }
}

/// A bare number is milliseconds here, as in `perf`. One with a unit means what it says.
fn milliseconds(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::milliseconds(text)
        .ok_or("give milliseconds, such as 1000, or a duration with its unit, such as 2s")
}

fn delay(text: &str) -> std::result::Result<Duration, &'static str> {
    if text == "-1" { Ok(UNTIL_TOLD) } else { milliseconds(text) }
}

/// Zero turns the flag off, as in `perf`.
fn whole_milliseconds(text: &str) -> std::result::Result<Duration, &'static str> {
    Some(milliseconds(text)?)
        .filter(|time| time.is_zero() || time.as_millis() > 0)
        .ok_or("the least is 1 millisecond")
}
