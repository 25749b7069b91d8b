//! `rperf profile`.

use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::cli::flags::capture::{CaptureArgs, CaptureOptions};
use crate::cli::flags::columns::SortArg;
use crate::cli::flags::output::{FormatArgs, RECORDING};
use crate::cli::flags::rows::{NativeArg, SleepersArg};
use crate::cli::flags::search::SearchArgs;
use crate::cli::flags::timeline::{SourceArg, TimelineArg};
use crate::model::query::key::SortKey;
use crate::model::query::summary::{Summary, View};
use crate::symbol;
use crate::view::{Format, Layout};

const EXAMPLES: &str = "\
Examples:
  sudo rperf profile -a 5                   the whole machine, for 5 seconds
  sudo rperf profile -p 1234                a process, until it ends or Ctrl-C
  sudo rperf profile make -j8               a command and all that it starts
  sudo rperf profile --wall -p 1234 5       running, runnable and blocked time
  sudo rperf profile --memory ./server      who allocates, and who leaks
  sudo rperf profile -a 5 -o out.html       a timeline and a flame graph, for a browser";

/// Without a timeline, a page has a bar for each slice.
const SHOWN_SLICE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    pub capture: CaptureArgs,

    #[command(flatten)]
    output: FormatArgs,

    #[command(flatten)]
    sort: SortArg,

    /// Do not save the recording as rperf.data
    #[arg(long)]
    no_save: bool,

    #[command(flatten)]
    timeline: TimelineArg,

    #[command(flatten)]
    source: SourceArg,

    #[command(flatten)]
    native: NativeArg,

    #[command(flatten)]
    sleepers: SleepersArg,

    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    let mut plan = args.capture.plan()?;
    let mut outputs = args.output.resolve((!args.no_save).then_some(RECORDING))?;
    args.source.check(outputs.formats())?;
    if args.sort.is_given() && outputs.formats().all(Format::is_of_stacks) {
        return Err(Error::usage("`--sort` shapes the table of rows, and this format has none")
            .hint("leave it out, or give `--format text` or `--format json`"));
    }
    let shows_time = outputs.formats().any(Format::has_timeline);
    plan.keep_history(args.timeline.is_wanted(shows_time));
    if shows_time && !args.timeline.is_wanted(true) {
        plan.prefer_slices_of(SHOWN_SLICE);
    }
    let search = args.search.resolve()?;
    let (mut profile, status) = plan.measure(&CaptureOptions::default(), &mut outputs)?;
    symbol::resymbolize(&mut profile, &search)?;
    args.native.apply(&mut profile);
    let view = View {
        keys: args.sort.keys(|| SortKey::usual(&profile)),
        sums_sleepers: !args.sleepers.sleepers,
        ..View::default()
    };
    let summaries = Summary::each(&profile, &view);
    let with_stacks = view.keys.contains(&SortKey::Symbol);
    let layout = Layout {
        sources: args.source.read(&summaries[0], &search),
        with_stacks,
        ..Layout::default()
    };
    outputs.write(&summaries, &layout)?;
    Ok(status)
}
