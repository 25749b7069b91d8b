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
use crate::cli::flags::output::{Outputs, note_if_named_as_perfs};
use crate::cli::flags::timeline::TimelineArg;
use crate::cli::output::{Checkpoints, Rotation, unwritable};
use crate::cli::session::{CHECKPOINT, NEVER, Periods, Session, Sink};
use crate::measure::target::Streams;
use crate::model::profile::{Losses, Profile};
use crate::os;
use crate::symbol::Search;
use crate::view::header;

const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

/// A busy machine fills so many bytes between two usual checkpoints.
const SMALL_FILE: u64 = 4 << 20;

const EXAMPLES: &str = "\
Examples:
  sudo rperf record make -j8                 a command and all that it starts
  sudo rperf record -a 5                     the whole machine, for 5 seconds
  sudo rperf record -e cycles,faults -p 123  two events of a process, until Ctrl-C
  sudo rperf record -a -F 99 --switch-output 60s --switch-max-files 1440 -o day
                                             always the last day, a file a minute";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write FILE; `-` is standard output [default: rperf.data]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Start a new file in the folder of `-o` every TIME or SIZE, such as 60s or 100M, and at each SIGUSR2
    #[arg(long, value_name = "TIME|SIZE", value_parser = switch)]
    #[arg(num_args = 0..=1, default_missing_value = "signal")]
    switch_output: Option<Switch>,

    /// Keep only the newest N of those files
    #[arg(long, value_name = "N", requires = "switch_output", value_parser = crate::cli::flags::rows::positive::<NonZeroUsize>)]
    switch_max_files: Option<NonZeroUsize>,

    /// Leave out the threads and processes that the target starts
    #[arg(short = 'i', long, alias = "per-thread")]
    no_inherit: bool,

    /// perf's flag to check the other flags, and record nothing
    #[arg(long, hide = true)]
    dry_run: bool,

    /// Start sampling after MS milliseconds
    #[arg(short = 'D', long, value_name = "MS", value_parser = delay, allow_hyphen_values = true)]
    delay: Option<Duration>,

    #[command(flatten)]
    timeline: TimelineArg,

    #[command(flatten)]
    pub capture: CaptureArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    let mut plan = args.capture.plan()?;
    if args.dry_run {
        return Ok(0);
    }
    plan.keep_history(args.timeline.is_wanted(false));
    let (inherits, delay) = (!args.no_inherit, args.delay.unwrap_or_default());
    let choices = CaptureOptions { inherits, delay, ..CaptureOptions::default() };
    if let Some(Switch { after, at_bytes }) = args.switch_output {
        let folder = Folder::open(args.output.as_deref(), args.switch_max_files, at_bytes)?;
        let periods = Periods { first: after, length: after, on_signal: true };
        let setup = plan.set_up(&choices, Streams::Shared)?;
        return block_on(async {
            let session = Session::prepare(setup, Search::default()).await?;
            session.in_periods(periods, pending::<()>(), folder).await
        });
    }
    let mut outputs = Outputs::recording(args.output.as_deref())?;
    let (profile, status) = plan.measure(&choices, &mut outputs)?;
    log_written(outputs.name(), outputs.write_recording(&profile)?, &profile);
    note_if_named_as_perfs(outputs.name());
    Ok(status)
}

/// Where `--switch-output` writes.
struct Folder {
    name: PathBuf,
    rotation: Rotation,
    most_bytes: Option<u64>,
}

impl Folder {
    fn open(
        name: Option<&Path>,
        most: Option<NonZeroUsize>,
        most_bytes: Option<u64>,
    ) -> Result<Self> {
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
        Ok(Self { name: name.to_owned(), rotation, most_bytes })
    }
}

impl Sink for Folder {
    fn take_period(&mut self, mut period: Profile) -> Result<bool> {
        period.drop_silent_events();
        let (file, size) = self.rotation.add(&period).map_err(|it| unwritable(&self.name, &it))?;
        log_written(&self.name.join(file), Some(size), &period);
        drop(period);
        os::trim_heap();
        Ok(true)
    }

    fn between_checkpoints(&self) -> Option<Duration> {
        // A period's size is known only at a checkpoint.
        let is_small = self.most_bytes.is_some_and(|most| most < SMALL_FILE);
        Some(if is_small { SHORTEST_PERIOD } else { CHECKPOINT })
    }

    fn is_full(&self) -> bool {
        self.most_bytes.is_some_and(|most| self.rotation.bytes_so_far() >= most)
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

/// When `--switch-output` starts a new file.
#[derive(Clone, Copy)]
struct Switch {
    after: Duration,
    at_bytes: Option<u64>,
}

/// Parses `--switch-output`, which may have any of a time, a size and `signal`. SIGUSR2 always ends a
/// period, since it would otherwise kill rperf.
fn switch(text: &str) -> std::result::Result<Switch, &'static str> {
    const FORMS: &str =
        "give a time of at least 1s, such as 60s or 10m, a size such as 100M, or `signal`";
    let mut switch = Switch { after: NEVER, at_bytes: None };
    for word in text.split(',').map(str::trim).filter(|word| !word.eq_ignore_ascii_case("signal")) {
        // As in perf, `10M` is a size and `10m` a time.
        let mut units =
            [("K", 10), ("M", 20), ("G", 30), ("KB", 10), ("MB", 20), ("GB", 30), ("B", 0)]
                .into_iter();
        if let Some((number, bits)) =
            units.find_map(|(unit, bits)| Some((word.strip_suffix(unit)?, bits)))
        {
            let bytes = number.parse::<u64>().ok().and_then(|it| it.checked_mul(1 << bits));
            switch.at_bytes = Some(bytes.filter(|&it| it > 0).ok_or(FORMS)?);
        } else {
            let time = duration::parse(word);
            switch.after = time
                .filter(|it| (SHORTEST_PERIOD..=duration::LONGEST).contains(it))
                .ok_or(FORMS)?;
        }
    }
    Ok(switch)
}

fn delay(text: &str) -> std::result::Result<Duration, &'static str> {
    if text.trim() == "-1" || text.contains(['-', ',']) && !text.starts_with('-') {
        return Err("sampling cannot be turned on and off; `--during WHAT` samples only within a \
                    function, and `rperf report --time` chooses stretches afterwards");
    }
    duration::milliseconds(text)
        .ok_or("give milliseconds, such as 500, or a duration with its unit")
}
