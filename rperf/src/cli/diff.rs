//! `rperf diff`.

use std::path::{Path, PathBuf};

use log::warn;

use super::output::{PlainFormat, RECORDING};
use super::search::SearchArgs;
use super::{input, report};
use crate::error::{Error, Result};
use crate::profile::diff::Diff;
use crate::profile::query::{Summary, View};
use crate::profile::{EventId, Profile, names};
use crate::{diagnostics, output, render};

/// As for `diff` and `cmp`: 1 tells of the files, and 2 of trouble.
const GREW: u8 = 1;
const TROUBLE: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier recording [default: rperf.data.old]
    old: Option<PathBuf>,

    /// The later one [default: rperf.data]
    new: Option<PathBuf>,

    /// Exit with 1 if the total, or a function with at least 1% of it, grew by more than this share
    /// of its old weight, and beyond noise
    #[arg(long, value_name = "PERCENT", value_parser = report::percent)]
    fail_above: Option<f64>,

    /// The event to compare [default: the first that both have]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,

    /// The format of standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: PlainFormat,

    /// Print no warnings, and not the files' names
    #[arg(short, long)]
    quiet: bool,

    /// perf's flag to read another user's file, which rperf always does
    #[arg(short, long, hide = true)]
    force: bool,

    #[arg(long, hide = true)]
    stdio: bool,

    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(false, args.quiet);
    compare(args).map_err(|error| error.status(TROUBLE))
}

fn compare(args: &Args) -> Result<u8> {
    let default = Path::new(RECORDING);
    let old = args.old.clone().unwrap_or_else(|| default.with_added_extension("old"));
    let (new, search) = (args.new.as_deref().unwrap_or(default), args.search.resolve()?);
    let mut profiles = [input::open(&old, &search)?, input::open(new, &search)?];
    if let Some(name) = &args.event {
        profiles.iter_mut().try_for_each(|profile| input::choose_event(profile, name))?;
    }
    names::agree_on_overloads(&mut profiles);
    let (view, events) = (View::default(), common_event(&profiles)?);
    let [old, new] = [0, 1].map(|side| Summary::of(&profiles[side], &view, events[side]));
    if old.total.samples == 0 || new.total.samples == 0 {
        return Err(Error::new("cannot compare them: one has no samples").hint("record it again"));
    }
    if [old.event, new.event].iter().any(|event| event.rate.is_none() && event.lost.is_none()) {
        warn!(
            "such a file has weights and no numbers of samples, so what is noise is only a guess"
        );
    }
    let diff = Diff::new([&old, &new]);
    output::print(|out| match args.format {
        PlainFormat::Text => render::diff::write_text(&diff, new.event, out),
        PlainFormat::Json => render::diff::write_json(&diff, new.event, out),
    })?;
    Ok(args.fail_above.map_or(0, |percent| judge(&diff, percent)))
}

fn judge(diff: &Diff, percent: f64) -> u8 {
    let mut status = 0;
    for change in diff.regressions(percent) {
        match change.growth() {
            f64::INFINITY => warn!("{} is new, with {:.1}%", change.name, change.shares[1]),
            growth => warn!("{} grew by {growth:.1}%", change.name),
        }
        status = GREW;
    }
    if let Some(slowdown) = diff.notable_slowdown().filter(|it| status == 0 && it.abs() > percent) {
        warn!("{}, which could hide growth of that size", render::diff::pace(slowdown));
        diagnostics::hint("record both again while the machine is quiet");
    }
    status
}

fn common_event([old, new]: &[Profile; 2]) -> Result<[EventId; 2]> {
    let found = (0..).zip(&new.events).find_map(|(id, event)| {
        Some([EventId(old.events.iter().position(|it| it.is_same(event))? as u16), EventId(id)])
    });
    found.ok_or_else(|| {
        let [old, new] = [old, new].map(|profile| &profile.events[0].name);
        Error::new(format!("cannot compare recordings of different events: {old} and {new}"))
            .hint("record both with the same `-e`")
    })
}
