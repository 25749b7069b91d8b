//! `rperf record`.

use std::path::PathBuf;
use std::time::Duration;

use log::info;

use super::capture::{CaptureArgs, Extras};
use super::duration;
use super::output::{Outputs, RECORDING};
use crate::error::Result;
use crate::profile::Losses;
use crate::render::{bytes, count};

const EXAMPLES: &str = "\
Examples:
  sudo rperf record make -j8                 a command and all that it starts
  sudo rperf record -a 5                     the whole machine, for 5 seconds
  sudo rperf record -e cycles,faults -p 123  two events of a process, until Ctrl-C";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    /// Write FILE; `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = RECORDING)]
    output: PathBuf,

    /// Leave out the threads and processes that the target starts
    #[arg(short = 'i', long)]
    no_inherit: bool,

    /// Start sampling only after so many milliseconds
    #[arg(short = 'D', long, value_name = "MS", value_parser = delay, allow_hyphen_values = true)]
    delay: Option<Duration>,

    #[command(flatten)]
    pub capture: CaptureArgs,

    /// perf's flags that have nothing to do here: the rings size themselves, the file is always
    /// compressed and replaced, and it needs no cache of builds
    #[arg(short, long, hide = true, value_name = "PAGES")]
    mmap_pages: Option<String>,

    #[arg(short = 'z', long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    compression_level: Option<String>,

    #[arg(short = 'N', long, hide = true)]
    no_buildid_cache: bool,

    #[arg(short = 'B', long, hide = true, alias = "no-bpf-event")]
    no_buildid: bool,

    #[arg(short, long, hide = true)]
    force: bool,

    /// The level of `-z3`
    #[arg(short = '0', short_aliases = ['1', '2', '3', '4', '5', '6', '7', '8', '9'], hide = true)]
    #[arg(action = clap::ArgAction::Count)]
    level: u8,

    /// perf's flags for what every sample has here: its thread, its CPU and a monotonic time
    #[arg(short = 'T', short_alias = 's', long = "timestamp", aliases = ["stat", "sample-cpu"], hide = true)]
    #[arg(action = clap::ArgAction::Count)]
    sample_fields: u8,

    #[arg(short = 'k', long, hide = true)]
    clockid: Option<String>,
}

pub fn run(args: &Args) -> Result<u8> {
    let plan = args.capture.plan()?;
    let outputs = Outputs::recording(&args.output)?;
    let (inherits, delay) = (!args.no_inherit, args.delay.unwrap_or_default());
    let extras = Extras { inherits, delay, ..Extras::default() };
    let (profile, status) = plan.measure(&extras, outputs.streams())?;
    let size = outputs.write_recording(&profile)?;

    let samples: u64 = profile.samples().map(|sample| sample.count).sum();
    let causes = profile.events.iter().filter_map(|event| event.lost).flat_map(Losses::by_cause);
    let mut facts: Vec<String> = size.map(bytes).into_iter().collect();
    facts.push(format!("{} samples", count(samples)));
    facts.extend(match causes.map(|(_, lost)| lost).sum() {
        0 => None,
        lost => Some(format!("{} lost", count(lost))),
    });
    info!("Wrote {} ({})", args.output.display(), facts.join(", "));
    Ok(status)
}

fn delay(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::milliseconds(text).ok_or("give a whole number of milliseconds")
}
