//! The flags that choose which recordings to read, and what of them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use log::{info, warn};

use super::default_input::{self, modified};
use super::filters::FilterArgs;
use super::folder;
use super::rows::NativeArg;
use super::search::SearchArgs;
use super::time_range::TimeRange;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::base::progress::Busy;
use crate::base::text::seconds;
use crate::collect::import::perf_data::folder::header_in;
use crate::model::event_names::canonical;
use crate::model::profile::{EventId, Profile};
use crate::model::query::summary::View;
use crate::symbol::{self, Search};

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
// In `top`, as in perf's, these letters mean other things.
#[command(mut_args = |arg| match arg.get_id().as_str() {
    "comms" => arg.short('c'),
    "cpu" => arg.short('C'),
    "dsos" => arg.short('d'),
    "symbols" => arg.short('S'),
    _ => arg,
})]
pub struct InputArgs {
    /// Read FILE, or a folder that `record --switch-output` has written; `-` is standard input, and
    /// several are added up [default: a pipe on standard input, or else the newer of rperf.data and perf.data]
    #[arg(short, long, value_name = "FILE")]
    input: Vec<PathBuf>,

    #[command(flatten)]
    filters: FilterArgs,

    /// Only this event
    #[arg(long, value_name = "NAME")]
    event: Option<String>,

    /// Only this time: seconds from the start (1.5,3) or before the end (-5m), clock times
    /// (14:03:10,14:04), with or without a date, or percents (10%,20%). Either end may be left out
    #[arg(long, value_name = "FROM,TO", allow_hyphen_values = true)]
    time: Option<TimeRange>,

    /// Charge inlined functions to the functions that contain them
    #[arg(long, overrides_with = "inline")]
    no_inline: bool,

    #[command(flatten)]
    native: NativeArg,

    /// Keep only this many of each stack's innermost frames
    #[arg(long, value_name = "FRAMES", value_parser = super::rows::positive::<NonZeroUsize>)]
    max_stack: Option<NonZeroUsize>,

    /// Give inlined functions rows of their own
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,

    /// perf's flag to read another user's file, which rperf always does
    #[arg(short, long, hide = true)]
    force: bool,

    #[command(flatten)]
    pub search: SearchArgs,
}

impl InputArgs {
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        Ok(if self.input.is_empty() { vec![default_input::one()?] } else { self.input.clone() })
    }

    /// Reads the input. The view holds the filters that do not change what 100% is. The others have
    /// been applied.
    pub fn read(&self, search: &Search) -> Result<(Profile, View)> {
        let paths = self.paths()?;
        let (mut profile, range) = if let [path] = &paths[..] {
            open_part(path, self.time.as_ref(), search)?
        } else {
            let profiles = paths.iter().map(|path| open(path, search));
            (Profile::one_after_another(profiles.collect::<Result<_>>()?), self.time.clone())
        };
        self.native.apply(&mut profile);
        if let Some(name) = &self.event {
            choose_event(&mut profile, name)?;
        }
        profile.drop_silent_events();
        let view = self.filters.apply(&mut profile, range.as_ref())?;
        if let Some(most) = self.max_stack {
            profile.shorten_stacks(most);
        }
        if self.no_inline {
            profile.fold_inlined();
        }
        Ok((profile, View { ranks_inlined: self.inline, ..view }))
    }
}

pub fn open(path: &Path, search: &Search) -> Result<Profile> {
    open_part(path, None, search).map(|(profile, _)| profile)
}

/// Opens a file, and prints its name and age, since yesterday's is easily taken for today's. Also
/// gives `time` as it applies to what was read.
pub fn open_part(
    path: &Path,
    time: Option<&TimeRange>,
    search: &Search,
) -> Result<(Profile, Option<TimeRange>)> {
    if path.is_dir() && header_in(path).is_none() {
        return folder::open(path, time, search);
    }
    let reading = Busy::with(format!("Reading {}", path.display()));
    let mut profile = block_on(crate::collect::import::open(path, search))?;
    drop(reading);
    log_read(path);
    if profile.header.is_unfinished {
        warn!(
            "this recording was never finished: it has the first {}, without source lines",
            seconds(profile.end())
        );
    }
    symbol::resymbolize(&mut profile, search)?;
    Ok((profile, time.cloned()))
}

pub fn log_read(path: &Path) {
    let age = modified(path).and_then(|time| time.elapsed().ok());
    let age = age.map(|age| format!(", written {} ago", roughly(age))).unwrap_or_default();
    info!("Read {}{age}", path.display());
}

pub fn choose_event(profile: &mut Profile, name: &str) -> Result<()> {
    let names = || profile.events.iter().map(|event| event.name.as_str());
    let wanted = canonical(name.trim());
    let is_near = |own: &str| {
        let own = canonical(own);
        own == wanted || own.split([':', '/']).next() == Some(&wanted)
    };
    let found = names().position(|own| own == name.trim()).or_else(|| names().position(is_near));
    let index = found.ok_or_else(|| {
        let names: Vec<&str> = names().collect();
        Error::usage(format!("the recording has no event `{name}`"))
            .hint(format!("it has {}", names.join(", ")))
    })?;
    profile.choose_event(EventId(index as u16));
    Ok(())
}

/// Explains an empty result, which is more often a typo in a filter than a finding.
pub fn hint_if_empty(is_empty: bool, profile: &Profile) {
    if is_empty {
        diagnostics::hint(why_empty(profile));
    }
}

pub fn why_empty(profile: &Profile) -> &'static str {
    if profile.stacks.is_empty() && !profile.header.is_partial {
        "the recording has no samples: its target was idle or waiting, unless the file was cut \
         short"
    } else {
        "no sample is left by the filters; `rperf report --sort comm,pid,cpu,dso,symbol` shows the \
         exact names and numbers to filter by"
    }
}

fn roughly(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} minutes", seconds / 60),
        seconds @ ..172_800 => format!("{} hours", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
