//! `rperf record`.

use std::future::pending;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use log::info;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::base::text::{bytes, count};
use crate::cli::flags::capture::{CaptureArgs, CaptureOptions};
use crate::cli::flags::duration;
use crate::cli::flags::output::Outputs;
use crate::cli::flags::timeline::TimelineArg;
use crate::cli::output::{Checkpoints, Rotation, unwritable};
use crate::cli::session::{NEVER, Periods, Session, Sink};
use crate::measure::target::Streams;
use crate::model::profile::{Losses, Profile};
use crate::os;
use crate::symbol::Search;
use crate::view::header;

const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

const EXAMPLES: &str = "\
Examples:
  sudo rperf record make -j8                 a command and all that it starts
  sudo rperf record -a 5                     the whole machine, for 5 seconds
  sudo rperf record -e cycles,faults -p 123  two events of a process, until Ctrl-C
  sudo rperf record -a -F 99 --switch-output 60s --switch-max-files 1440 -o day
                                             always the last day, a file a minute";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    /// Write FILE; `-` is standard output [default: rperf.data]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Start a new file in the folder of `-o` every TIME, such as 60s, and at each SIGUSR2
    #[arg(long, value_name = "TIME|signal", value_parser = periods)]
    #[arg(num_args = 0..=1, default_missing_value = "signal")]
    switch_output: Option<Periods>,

    /// Keep only the newest N of those files
    #[arg(long, value_name = "N", requires = "switch_output", value_parser = crate::cli::flags::rows::positive::<NonZeroUsize>)]
    switch_max_files: Option<NonZeroUsize>,

    /// Leave out the threads and processes that the target starts
    #[arg(short = 'i', long)]
    no_inherit: bool,

    /// Start sampling after MS milliseconds
    #[arg(short = 'D', long, value_name = "MS", value_parser = delay, allow_hyphen_values = true)]
    delay: Option<Duration>,

    #[command(flatten)]
    timeline: TimelineArg,

    #[command(flatten)]
    pub capture: CaptureArgs,

    /// perf's flags that are accepted and ignored: the rings size themselves, the file is always
    /// compressed and replaced, and it needs no build-ID cache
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
    let mut plan = args.capture.plan()?;
    plan.keep_history(args.timeline.is_wanted(false));
    let (inherits, delay) = (!args.no_inherit, args.delay.unwrap_or_default());
    let choices = CaptureOptions { inherits, delay, ..CaptureOptions::default() };
    if let Some(periods) = args.switch_output {
        let folder = Folder::open(args.output.as_deref(), args.switch_max_files)?;
        let setup = plan.set_up(&choices, Streams::Shared)?;
        return block_on(async {
            let session = Session::prepare(setup, Search::default()).await?;
            session.in_periods(periods, pending::<()>(), folder).await
        });
    }
    let mut outputs = Outputs::recording(args.output.as_deref())?;
    let (profile, status) = plan.measure(&choices, &mut outputs)?;
    log_written(outputs.name(), outputs.write_recording(&profile)?, &profile);
    Ok(status)
}

/// Where `--switch-output` writes.
struct Folder {
    name: PathBuf,
    rotation: Rotation,
}

impl Folder {
    fn open(name: Option<&Path>, most: Option<NonZeroUsize>) -> Result<Self> {
        let name = name.unwrap_or(".".as_ref());
        if name == Path::new("-") || name.exists() && !name.is_dir() {
            return Err(Error::usage(format!("{} is not a folder", name.display()))
                .hint("`--switch-output` writes many files: give `-o` a folder, or a new name"));
        }
        let rotation = Rotation::open(name, most).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => {
                unwritable(name, &cause).hint("make the folders above it first")
            }
            _ => unwritable(name, &cause),
        })?;
        Ok(Self { name: name.to_owned(), rotation })
    }
}

impl Sink for Folder {
    fn take_period(&mut self, period: Profile) -> Result<bool> {
        let (file, size) = self.rotation.add(&period).map_err(|it| unwritable(&self.name, &it))?;
        log_written(&self.name.join(file), Some(size), &period);
        drop(period);
        os::trim_heap();
        Ok(true)
    }

    fn wants_checkpoints(&self) -> bool {
        true
    }

    fn take_checkpoint(&mut self, checkpoint: &Profile, is_whole: bool) -> bool {
        let checkpoints = self.rotation.checkpoints(checkpoint).inspect_err(Checkpoints::warn);
        checkpoints.is_ok_and(|it| it.keep(checkpoint, is_whole))
    }
}

fn log_written(name: &Path, size: Option<u64>, profile: &Profile) {
    let samples: u64 = profile.samples().map(|sample| sample.count).sum();
    let causes = profile.events.iter().filter_map(|event| event.lost).flat_map(Losses::by_cause);
    let mut facts: Vec<String> = size.map(bytes).into_iter().collect();
    facts.push(format!("{} samples", count(samples)));
    facts.extend(match causes.map(|(_, lost)| lost).sum() {
        0 => None,
        lost => Some(format!("{} lost", count(lost))),
    });
    info!("Wrote {} ({})", name.display(), facts.join(", "));
    header::untimed(profile).into_iter().for_each(diagnostics::note);
}

/// Parses `--switch-output`, which as in perf may have both a time and `signal`. SIGUSR2 always
/// ends a period, since it would otherwise kill rperf.
fn periods(text: &str) -> std::result::Result<Periods, &'static str> {
    let mut length = NEVER;
    for word in text.split(',').map(str::trim).filter(|word| !word.eq_ignore_ascii_case("signal")) {
        if word.ends_with(['B', 'K', 'M', 'G']) {
            return Err(
                "a period's file is small, so rperf switches by time alone: give one, such as 60s",
            );
        }
        let time =
            duration::parse(word).filter(|it| (SHORTEST_PERIOD..=duration::LONGEST).contains(it));
        length = time.ok_or("give a time of at least 1s, such as 60s or 10m, or `signal`")?;
    }
    Ok(Periods { first: length, length, on_signal: true })
}

fn delay(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::milliseconds(text)
        .ok_or("give milliseconds, such as 500, or a duration with its unit")
}
