//! The flags that choose which recordings to read, and which of their samples.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use log::{info, warn};
use regex_lite::Regex;

use super::folder;
use super::output::RECORDING;
use super::rows::{NameArgs, NativeArg};
use super::search::SearchArgs;
use super::time_range::TimeRange;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::base::progress::Busy;
use crate::base::text::seconds;
use crate::base::units::Pid;
use crate::collect::import::perf_data::folder::header_in;
use crate::measure::target::cpus;
use crate::model::event_names::canonical;
use crate::model::profile::{EventId, Profile};
use crate::model::query::filter::Filter;
use crate::model::query::summary::View;
use crate::symbol::{self, Search};

const PERFS: &str = "perf.data";

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
// In `top`, as in perf's, these letters mean other things.
#[command(mut_args = |arg| match arg.get_id().as_str() {
    "comms" => arg.short('c'),
    "dsos" => arg.short('d'),
    "symbols" => arg.short('S'),
    _ => arg,
})]
pub struct InputArgs {
    /// Read FILE, or a folder that `record --switch-output` has written; `-` is standard input, and
    /// several are added up [default: the newer of rperf.data and perf.data]
    #[arg(short, long, value_name = "FILE")]
    input: Vec<PathBuf>,

    #[command(flatten)]
    names: NameArgs,

    /// Only these processes
    #[arg(long, value_name = "PIDS", value_delimiter = ',', value_parser = id)]
    pid: Vec<Pid>,

    /// Only these threads
    #[arg(long, value_name = "TIDS", value_delimiter = ',', value_parser = id)]
    tid: Vec<Pid>,

    /// Only these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<String>,

    /// Only this event
    #[arg(long, value_name = "NAME")]
    event: Option<String>,

    /// Only this time: seconds from the start (1.5,3), clock times (14:03:10,14:04), with or without
    /// a date, or percents (10%,20%). Either end may be left out
    #[arg(long, value_name = "FROM,TO")]
    time: Option<TimeRange>,

    /// Only stacks with a function that matches REGEX
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    focus: Option<Regex>,

    /// Only stacks with no function that matches REGEX
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    ignore: Option<Regex>,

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
        Ok(if self.input.is_empty() { vec![newest()?] } else { self.input.clone() })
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
        if let Some(list) = &self.cpu {
            let ranges = cpus::typed(list)?;
            if profile.samples().all(|sample| sample.cpu.is_none()) {
                return Err(Error::usage("the recording lacks its samples' CPUs")
                    .hint("leave out `-C`; `perf record --sample-cpu` keeps that"));
            }
            let is_listed = |cpu: u32| ranges.iter().any(|range| range.contains(&cpu));
            profile.header.is_partial = true;
            profile.retain(|sample| sample.cpu.is_some_and(|cpu| is_listed(cpu.0)));
        }
        let time = range.map(|range| range.apply(&mut profile)).transpose()?;
        if let Some(most) = self.max_stack {
            profile.shorten_stacks(most);
        }
        if self.no_inline {
            profile.fold_inlined();
        }
        let filter = self.filter();
        profile.forget_target_unless_in(&filter);
        Ok((profile, View { filter, time, ranks_inlined: self.inline, ..View::default() }))
    }

    fn filter(&self) -> Filter {
        Filter {
            pids: self.pid.clone(),
            tids: self.tid.clone(),
            focus: self.focus.clone(),
            ignore: self.ignore.clone(),
            ..self.names.filter()
        }
    }
}

pub fn open(path: &Path, search: &Search) -> Result<Profile> {
    open_part(path, None, search).map(|(profile, _)| profile)
}

/// Opens a file, and prints its name and age, since yesterday's is easily taken for today's. Also
/// gives `time` as it applies to what was read.
fn open_part(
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

pub fn newest() -> Result<PathBuf> {
    // Of two that are equally new, the last is taken.
    let dated =
        [PERFS, RECORDING].into_iter().filter_map(|name| Some((modified(name.as_ref())?, name)));
    dated.max_by_key(|(time, _)| *time).map(|(_, name)| name.into()).ok_or_else(|| {
        Error::new(format!("there is neither {RECORDING} nor {PERFS} here"))
            .hint("`rperf record` makes a recording, and `-i FILE` names one")
    })
}

fn modified(path: &Path) -> Option<SystemTime> {
    let path = header_in(path).unwrap_or_else(|| path.into());
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?.modified().ok()
}

fn roughly(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} minutes", seconds / 60),
        seconds @ ..172_800 => format!("{} hours", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub fn id(text: &str) -> std::result::Result<Pid, &'static str> {
    text.trim().parse().map(Pid).map_err(|_| "give numbers, with commas between them")
}

/// The pattern also matches as plain text, since a pasted name may have a `+` or brackets.
fn pattern(text: &str) -> std::result::Result<Regex, regex_lite::Error> {
    Regex::new(text)?;
    Regex::new(&format!("{}|{text}", regex_lite::escape(text)))
}
