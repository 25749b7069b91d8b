//! Opens a plan's events, with perf's fallbacks for what the kernel or the PMU refuses.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::time::Duration;

use log::{debug, warn};
use nix::libc;
use tokio::time::Instant;

use super::pause::Pause;
use super::{CounterStatus, Counters, OpenGroup};
use crate::base::diagnostics::warn_once;
use crate::base::error::{Context, Error, Result};
use crate::base::units::Pid;
use crate::collect::stat::probes::ProbeCounter;
use crate::collect::stat::slots::{self, Spot};
use crate::collect::stat::{CountPlan, refusal};
use crate::measure::event::{self, Encoding};
use crate::measure::target::{Scope, Target};
use crate::model::stat::split::Split;
use crate::os::descriptors;
use crate::os::perf_event::{PerfEvent, Placement, abi};

/// How long to retry while the target keeps starting threads.
const PATIENCE: Duration = Duration::from_secs(2);

impl Counters {
    pub fn open(
        plan: &mut CountPlan,
        target: &mut Target,
        launched: Option<Pid>,
        at_once: bool,
    ) -> Result<Self> {
        let probes = ProbeCounter::all(plan, target, launched)?;
        let mut counters = Self { probes, ..Self::open_events(plan, target, launched, at_once)? };
        for (slot, cells) in counters.slots.iter().zip(&mut counters.cells) {
            for probe in &counters.probes {
                cells[probe.index].spots = slot.spots.len();
            }
        }
        Ok(counters)
    }

    fn open_events(
        plan: &mut CountPlan,
        target: &Target,
        launched: Option<Pid>,
        at_once: bool,
    ) -> Result<Self> {
        descriptors::raise_limit().cannot("raise the limit on open files")?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let slots = slots::slots(plan, target, launched);
            let cells = vec![vec![CounterStatus::default(); plan.counters.len()]; slots.len()];
            let counters =
                Self { slots, opened: Vec::new(), probes: Vec::new(), cells, pause: Pause::Never };
            let mut opening =
                Opening { plan, target, at_exec: launched.is_some() && at_once, counters };
            if !opening.open_all()? {
                continue;
            }
            // A process that has inherited only a part of a group keeps it from being read.
            if opening.counters.has_unreadable_group() && Instant::now() <= deadline {
                continue;
            }
            // A thread born meanwhile may have inherited all, some or none of the events.
            if !opening.counters.has_missed_a_thread(&target.scope) {
                return Ok(opening.counters);
            }
            if Instant::now() > deadline {
                warn!("the target keeps starting threads, so a few of them may go uncounted");
                return Ok(opening.counters);
            }
        }
    }

    fn has_unreadable_group(&self) -> bool {
        let mut groups = self.opened.iter().filter(|group| group.reads_as_group);
        groups.any(|group| group.members[0].1.read_group(group.members.len()).is_err())
    }

    fn has_missed_a_thread(&self, scope: &Scope) -> bool {
        let known = || -> HashSet<Spot> {
            self.slots.iter().flat_map(|slot| &slot.spots).copied().collect()
        };
        matches!(scope, Scope::Processes { .. }) && {
            let known = known();
            slots::threads(scope).into_iter().any(|thread| !known.contains(&Spot::Thread(thread)))
        }
    }
}

/// The state of one attempt to open a plan.
struct Opening<'a> {
    plan: &'a mut CountPlan,
    target: &'a Target,
    /// Whether the kernel is to start the counting when the command calls `exec`.
    at_exec: bool,
    counters: Counters,
}

impl Opening<'_> {
    /// Gives `false` if the plan had to change, so that all must be opened again.
    fn open_all(&mut self) -> Result<bool> {
        for group in self.plan.groups() {
            for slot in 0..self.counters.slots.len() {
                for spot in self.counters.slots[slot].spots.clone() {
                    if !self.open_group(group.clone(), slot, spot)? {
                        self.plan.split_up(group);
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// Gives `false` if it is a weak group that does not fit.
    fn open_group(&mut self, group: Range<usize>, row: usize, spot: Spot) -> Result<bool> {
        let first = self.counters.opened.len();
        for index in group.clone() {
            let encodings = self.encodings(index, spot);
            self.counters.cells[row][index].spots += usize::from(!encodings.is_empty());
            for encoding in encodings {
                // A group is of one PMU, so each kind of core and each uncore PMU has its own.
                let pmu = encoding.domain.as_ref().map(|domain| domain.pmu.clone());
                let fits =
                    |other: &OpenGroup| other.pmu.is_none() || pmu.is_none() || other.pmu == pmu;
                let leader =
                    self.counters.opened[first..].iter().position(fits).map(|at| first + at);
                let event = match self.open_event(index, &encoding, spot, leader, group.len() > 1) {
                    Ok(event) => event,
                    // The thread has exited.
                    Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => continue,
                    Err(cause) if event::is_unsupported(&cause) || refusal::is_busy(&cause) => {
                        let fits_alone = leader.is_some()
                            && self.open_event(index, &encoding, spot, None, false).is_ok();
                        let event = &self.plan.counters[index].event;
                        if fits_alone && event.modifiers.is_weak() {
                            return Ok(false);
                        }
                        refusal::explain_unsupported(event, &cause, fits_alone);
                        self.counters.cells[row][index].is_refused = true;
                        continue;
                    }
                    Err(cause) => return Err(self.refusal(index, spot, &cause)),
                };
                self.counters.cells[row][index].is_open = true;
                self.set_filter(index, &event)?;
                let starts_at_exec = self.at_exec && matches!(spot, Spot::Thread(_));
                let group = leader.unwrap_or_else(|| {
                    let new = OpenGroup {
                        slot: row,
                        members: Vec::new(),
                        pmu: None,
                        reads_as_group: group.len() > 1,
                        starts_at_exec,
                    };
                    self.counters.opened.push(new);
                    self.counters.opened.len() - 1
                });
                let group = &mut self.counters.opened[group];
                group.pmu = group.pmu.take().or(pmu);
                group.members.push((index, event));
            }
        }
        Ok(true)
    }

    /// Those of a counter's sources that are opened on `spot`.
    fn encodings(&self, index: usize, spot: Spot) -> Vec<Encoding> {
        let is_cpu_wide = slots::is_cpu_wide(self.plan, &self.target.scope);
        let applies = |encoding: &&Encoding| match spot {
            Spot::Cpu(cpu) => encoding.serves(cpu) && (is_cpu_wide || encoding.is_uncore()),
            Spot::Thread(_) => !encoding.is_uncore(),
        };
        self.plan.counters[index].event.encodings.iter().filter(applies).cloned().collect()
    }

    fn open_event(
        &mut self,
        index: usize,
        encoding: &Encoding,
        spot: Spot,
        leader: Option<usize>,
        in_group: bool,
    ) -> io::Result<PerfEvent> {
        let counter = &mut self.plan.counters[index];
        let place = match (spot, &counter.cgroup, &self.target.scope) {
            (Spot::Thread(thread), ..) => Placement::Task(thread),
            (Spot::Cpu(cpu), Some((cgroup, _)), Scope::Cgroups(all)) => {
                Placement::Cgroup(all[*cgroup].folder.as_fd(), cpu)
            }
            (Spot::Cpu(cpu), ..) => Placement::Cpu(cpu),
        };
        let leader = leader.map(|leader| &self.counters.opened[leader].members[0].1);
        // With every thread counted by itself, a child would be counted twice.
        let inherit = self.plan.inherit
            && !(self.plan.split == Split::Thread
                && matches!(self.target.scope, Scope::Everything));
        let attempt = |event: &event::EventSpec| {
            let mut attributes = event.attributes(encoding);
            attributes.sample_type = abi::PERF_SAMPLE_IDENTIFIER.into();
            attributes.set_inherit(inherit.into());
            if in_group {
                attributes.read_format |= u64::from(abi::PERF_FORMAT_GROUP | abi::PERF_FORMAT_ID);
            }
            if leader.is_some() {
                attributes.set_disabled(0);
                attributes.set_pinned(0);
                attributes.set_exclusive(0);
            } else {
                attributes
                    .set_enable_on_exec((self.at_exec && matches!(spot, Spot::Thread(_))).into());
            }
            let fallbacks =
                event::Fallbacks { any_precision: false, ..event::Fallbacks::of(&event.modifiers) };
            event::open(&mut attributes, place, leader, fallbacks)
        };
        let first = attempt(&counter.event);
        let modifiers = &counter.event.modifiers;
        let could_do_with_less =
            modifiers.counts_user() && modifiers.counts_kernel() && matches!(spot, Spot::Thread(_));
        if !(could_do_with_less && first.as_ref().is_err_and(event::is_forbidden)) {
            return first;
        }
        let in_user_space = counter.event.restricted_to('u');
        let second = attempt(&in_user_space);
        if !second.as_ref().is_err_and(event::is_forbidden) {
            warn_once(refusal::user_space_only());
            counter.event = in_user_space;
        }
        second
    }

    fn set_filter(&self, index: usize, event: &PerfEvent) -> Result<()> {
        let counter = &self.plan.counters[index];
        let Some(filter) = &counter.filter else { return Ok(()) };
        event.set_filter(filter).map_err(|cause| {
            debug!("the kernel's answer to the filter: {cause}");
            let name = &counter.event.name;
            Error::usage(format!(
                "`{name}` does not take the filter `{}`",
                filter.to_string_lossy()
            ))
            .hint(format!(
                "write it like `count > 0 && fd == 1`; `rperf list --details {name}` shows the \
                 fields"
            ))
        })
    }

    fn refusal(&self, index: usize, spot: Spot, cause: &io::Error) -> Error {
        if cause.raw_os_error() == Some(libc::EMFILE) {
            let spots = self.counters.slots.iter().flat_map(|slot| &slot.spots);
            let on_spot = |&spot: &Spot| {
                (0..self.plan.counters.len())
                    .map(|index| self.encodings(index, spot).len())
                    .sum::<usize>()
            };
            return refusal::too_many_files(spots.map(on_spot).sum());
        }
        refusal::explain(&self.plan.counters[index].event, spot, cause)
    }
}
