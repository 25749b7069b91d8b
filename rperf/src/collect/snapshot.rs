//! Where some threads are at the end of a run. A wait that never ends has no event to take its stack at.

use std::cmp::Reverse;
use std::future::pending;
use std::time::Duration;

use foldhash::HashMap;
use log::debug;

use super::sampling::bpf::Bpf;
use super::sampling::{Capture, Sampling};
use super::trace::{self, WaitOptions};
use crate::base::error::Result;
use crate::base::units::Pid;
use crate::measure::event::Machine;
use crate::measure::target::{Scope, Target, TargetTask, cpus, tasks};
use crate::model::profile::{Profile, Sample};
use crate::os::proc;
use crate::symbol::{Detail, Search, Symbolizer};

/// Long enough for a running thread to be sampled.
const LENGTH: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Snapshot {
    pub profile: Profile,
    /// Each thread's heaviest sample.
    pub threads: HashMap<Pid, Sample>,
}

impl Snapshot {
    /// It is empty if it cannot be taken, since the run's own results are worth having without it.
    pub async fn of(threads: impl Iterator<Item = Pid>) -> Self {
        let threads: Vec<TargetTask> =
            threads.filter_map(|id| TargetTask::find(id, true)).collect();
        if threads.is_empty() {
            return Self::default();
        }
        let taken = take(threads).await;
        let taken =
            taken.inspect_err(|error| debug!("the open waits have no stacks: {}", error.message));
        let profile = taken.unwrap_or_default();
        let mut samples: Vec<Sample> = profile.samples().copied().collect();
        samples.sort_by_key(|sample| Reverse(sample.weight));
        let threads = samples.into_iter().rev().map(|it| (profile[it.thread].tid, it)).collect();
        Self { profile, threads }
    }
}

async fn take(threads: Vec<TargetTask>) -> Result<Profile> {
    let waits = trace::of_waits(WaitOptions { is_wall: true, ..WaitOptions::default() })?;
    let sampling =
        Sampling { trace: Some(waits), ..Sampling::of_event(&Machine::default(), "cpu-clock")? };
    let target = Target {
        cpus: cpus::online()?,
        scope: Scope::Threads(threads),
        description: String::new(),
    };
    let (mut symbolizer, prefetch) = Symbolizer::start(Some(Detail::Symbols), Search::default())?;
    let mut capture = Capture::prepare(target, None, sampling, prefetch, Bpf::open)?;
    capture.start()?;
    capture.run_until(tokio::time::sleep(LENGTH), drop).await;
    capture.stop()?;
    let mut profile =
        symbolizer.name(vec![capture.finish()?.0], Detail::Lines, pending::<()>()).await;
    profile.tidy();
    Ok(profile)
}

/// Tells which threads have not run since it was made.
#[derive(Default)]
pub struct Stillness(Vec<(Pid, u64)>);

impl Stillness {
    /// Of the target's threads, if it is a list of processes or threads.
    pub fn of_scope(scope: &Scope) -> Self {
        match scope {
            Scope::Threads(threads) => Self::of(threads.iter().map(|thread| thread.id)),
            Scope::Processes { processes, tree } => {
                let others = if *tree { tasks::descendants(processes) } else { Vec::new() };
                Self::of(processes.iter().chain(&others).flat_map(|it| proc::threads_of(it.id)))
            }
            _ => Self::default(),
        }
    }

    pub fn of(threads: impl Iterator<Item = Pid>) -> Self {
        Self(threads.filter_map(|id| Some((id, proc::blocks_so_far(id)?))).collect())
    }

    pub fn threads(&self) -> impl Iterator<Item = Pid> {
        self.0
            .iter()
            .filter(|&&(id, blocks)| proc::blocks_so_far(id) == Some(blocks))
            .map(|it| it.0)
    }
}
