//! `rperf record`.

mod folder;
mod switch;

use std::future::pending;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use self::folder::{Folder, log_written};
use self::switch::{SwitchOutput, size, switch};
use super::push;
use crate::base::error::Result;
use crate::base::event_loop::block_on;
use crate::cli::flags::capture::{CaptureArgs, CaptureOptions, CapturePlan};
use crate::cli::flags::duration;
use crate::cli::flags::output::{Outputs, note_if_named_as_perfs};
use crate::cli::flags::push::StoreArgs;
use crate::cli::flags::timeline::TimelineArg;
use crate::cli::output::health::HealthFile;
use crate::cli::output::push::{Pusher, Store};
use crate::cli::output::{Keep, OutputFile, unwritable};
use crate::cli::session::{Periods, Session};
use crate::measure::target::Streams;
use crate::symbol::Search;

/// With `--push`, the folder's usual bound.
const SPOOL_BYTES: u64 = 1 << 30;

const EXAMPLES: &str = "\
Examples:
  sudo rperf record make -j8                 a command and all that it starts
  sudo rperf record -a 5                     the whole machine, for 5 seconds
  sudo rperf record -e cycles,faults -p 123  two events of a process, until Ctrl-C
  sudo rperf record -a -F 99 --switch-output 60s --switch-max-files 1440 -o day
                                             always the last day, a file a minute
  sudo rperf record -a -F 99 --switch-output 15s -o spool --push http://localhost:4040";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write FILE; `-` is standard output [default: rperf.data]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Start a new file in the folder of `-o` every TIME or SIZE, such as 60s or 100M, and at each SIGUSR2
    #[arg(long, value_name = "TIME|SIZE", value_parser = switch)]
    #[arg(num_args = 0..=1, default_missing_value = "signal")]
    switch_output: Option<SwitchOutput>,

    /// Keep only the newest N of those files
    #[arg(long, value_name = "N", requires = "switch_output", value_parser = crate::cli::flags::rows::positive::<NonZeroUsize>)]
    switch_max_files: Option<NonZeroUsize>,

    /// Keep only the newest SIZE of them [default with --push: 1G]
    #[arg(long, value_name = "SIZE", requires = "switch_output", value_parser = size)]
    switch_max_size: Option<u64>,

    /// Send each file to a profile store, such as `http://localhost:4040`
    #[arg(long, value_name = "URL")]
    push: Option<String>,

    #[command(flatten)]
    store: StoreArgs,

    /// Keep rperf's own figures in FILE, as Prometheus's text
    #[arg(long, value_name = "FILE", requires = "switch_output")]
    health: Option<PathBuf>,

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
    let store = args.store.store_if(args.push.as_deref())?;
    if args.dry_run {
        return Ok(0);
    }
    plan.keep_history(args.timeline.is_wanted(false));
    let (inherits, delay) = (!args.no_inherit, args.delay.unwrap_or_default());
    let choices = CaptureOptions { inherits, delay, ..CaptureOptions::default() };
    if let Some(switch) = args.switch_output {
        return in_periods(args, plan, &choices, switch, store);
    }
    let mut outputs = Outputs::recording(args.output.as_deref())?;
    note_if_named_as_perfs(outputs.name());
    let (profile, status) = plan.measure(&choices, &mut outputs)?;
    log_written(outputs.name(), outputs.write_recording(&profile)?, &profile);
    store.map_or(Ok(()), |store| push::send(&store, &profile, outputs.name()))?;
    Ok(status)
}

fn in_periods(
    args: &Args,
    plan: CapturePlan,
    choices: &CaptureOptions,
    switch: SwitchOutput,
    store: Option<Store>,
) -> Result<u8> {
    let open = |path: &Path| {
        OutputFile::report(path).map_err(|cause| {
            unwritable(path, &cause)
                .hint("give `--health` a file of its own, in a folder that you can write to")
        })
    };
    let health = HealthFile::new(args.health.as_deref().map(open).transpose()?);
    let bytes = args.switch_max_size.or(store.as_ref().map(|_| SPOOL_BYTES));
    let keep = Keep { files: args.switch_max_files, bytes };
    let mut folder = Folder::open(args.output.as_deref(), keep, switch.at_bytes, health.clone())?;
    let spool = folder.try_out(store.is_some())?;
    let setup = plan.set_up(choices, Streams::Shared)?;
    // Only now, since the command was forked while there was one thread.
    let pusher = store.zip(spool).map(|(store, spool)| Pusher::start(store, spool, health));
    let pusher = pusher.transpose()?.map(Arc::new);
    folder.pusher.clone_from(&pusher);
    let periods = Periods { first: switch.after, length: switch.after, on_signal: true };
    let status = block_on(async {
        let session = Session::prepare(setup, Search::default()).await?;
        session.in_periods(periods, pending::<()>(), folder).await
    })?;
    pusher.and_then(Arc::into_inner).into_iter().for_each(Pusher::finish);
    Ok(status)
}

fn delay(text: &str) -> std::result::Result<Duration, &'static str> {
    if text.trim() == "-1" || text.contains(['-', ',']) && !text.starts_with('-') {
        return Err("sampling cannot be turned on and off; `--during WHAT` samples only within a \
                    function, and `rperf report --time` chooses stretches afterwards");
    }
    duration::milliseconds(text)
        .ok_or("give milliseconds, such as 500, or a duration with its unit")
}
