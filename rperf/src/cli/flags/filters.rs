//! The flags that choose among a recording's samples.

use regex_lite::Regex;

use super::rows::NameArgs;
use super::time_range::TimeRange;
use crate::base::error::{Error, Result};
use crate::base::units::Pid;
use crate::measure::target::cpus;
use crate::model::profile::{Profile, ThreadState};
use crate::model::query::filter::Filter;
use crate::model::query::summary::View;

#[derive(clap::Args)]
pub struct FilterArgs {
    #[command(flatten)]
    names: NameArgs,

    /// Only these processes
    #[arg(long, value_name = "PIDS", value_delimiter = ',', value_parser = id)]
    pid: Vec<Pid>,

    /// Only these threads
    #[arg(long, value_name = "TIDS", value_delimiter = ',', value_parser = id)]
    tid: Vec<Pid>,

    /// Only these CPUs, such as 0,2-3
    #[arg(long, value_name = "LIST")]
    cpu: Option<String>,

    /// Only the time in these states: running, runnable and blocked
    #[arg(long, value_name = "STATES", value_delimiter = ',', value_parser = state)]
    state: Vec<ThreadState>,

    /// Only stacks with a function that matches REGEX
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    focus: Option<Regex>,

    /// Only stacks with no function that matches REGEX
    #[arg(long, value_name = "REGEX", value_parser = pattern)]
    ignore: Option<Regex>,
}

impl FilterArgs {
    /// Applies the filters that change what 100% is, with `time`. The view holds the others.
    pub fn apply(&self, profile: &mut Profile, time: Option<&TimeRange>) -> Result<View> {
        if let Some(list) = &self.cpu {
            let ranges = cpus::typed(list)?;
            if profile.samples().all(|sample| sample.cpu.is_none()) {
                return Err(Error::usage("the recording lacks its samples' CPUs")
                    .hint("leave out `--cpu`; `perf record --sample-cpu` keeps that"));
            }
            let is_listed = |cpu: u32| ranges.iter().any(|range| range.contains(&cpu));
            profile.header.is_partial = true;
            profile.retain(|sample| sample.cpu.is_some_and(|cpu| is_listed(cpu.get().0)));
        }
        if self.state.iter().any(|&state| state != ThreadState::Running)
            && profile.threads.iter().all(|thread| thread.state.is_none())
        {
            return Err(Error::usage("the recording has no waits for `--state` to choose among")
                .hint("`rperf record --wall` measures the time in all three states"));
        }
        let filter = Filter {
            pids: self.pid.clone(),
            tids: self.tid.clone(),
            states: self.state.clone(),
            focus: self.focus.clone(),
            ignore: self.ignore.clone(),
            ..self.names.filter()
        };
        profile.forget_target_unless_in(&filter);
        let mut view = View { filter, ..View::default() };
        time.map_or(Ok(()), |time| time.apply(profile, &mut view))?;
        Ok(view)
    }
}

fn state(text: &str) -> std::result::Result<ThreadState, &'static str> {
    ThreadState::ALL
        .into_iter()
        .find(|it| it.name().eq_ignore_ascii_case(text.trim()))
        .ok_or("give running, runnable or blocked; only `rperf record --state` tells S from D")
}

pub fn id(text: &str) -> std::result::Result<Pid, &'static str> {
    text.trim().parse().map(Pid).map_err(|_| "give numbers, with commas between them")
}

/// The pattern also matches as plain text, since a pasted name may have a `+` or brackets.
fn pattern(text: &str) -> std::result::Result<Regex, regex_lite::Error> {
    Regex::new(text)?;
    Regex::new(&format!("{}|{text}", regex_lite::escape(text)))
}
