//! One event's samples, filtered and added up over time. Every report starts from this.

use std::ops::{AddAssign, Range};
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::filter::Filter;
use super::key::SortKey;
use crate::base::units::{Cpu, Pid};
use crate::model::profile::{
    Event, EventId, Function, FunctionId, LocationId, Module, PackedCpu, Profile, Sample, StackId,
    ThreadId,
};
use crate::model::wait::Waits;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub samples: u64,
    pub weight: u64,
}

impl Amount {
    pub fn of(sample: &Sample) -> Self {
        Self { samples: sample.count, weight: sample.weight }
    }

    /// Tests both fields, since the earlier parts of a long wait have a weight but no sample.
    pub fn is_empty(self) -> bool {
        self.samples == 0 && self.weight == 0
    }

    pub fn percent_of(self, whole: Self) -> f64 {
        100.0 * self.weight as f64 / whole.weight.max(1) as f64
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.weight = self.weight.saturating_add(other.weight);
    }
}

/// Which samples to look at, and how to add them up.
#[derive(Clone)]
pub struct View {
    pub filter: Filter,
    /// Whether 100% is what the filter leaves, and not all samples.
    pub is_relative: bool,
    pub keys: Vec<SortKey>,
    /// `--children`: whether callers get rows, ranked by total. By default they get rows, ranked by
    /// self.
    pub children: Option<bool>,
    pub percent_limit: f64,
    /// The time that the profile has been cut to.
    pub time: Option<Range<Duration>>,
    /// The parts of that time that are left out too.
    pub gaps: Vec<Range<Duration>>,
    /// Whether the threads that slept through the whole run get one line, and no rows.
    pub sums_sleepers: bool,
    /// Whether inlined functions get rows of their own.
    pub ranks_inlined: bool,
}

impl Default for View {
    fn default() -> Self {
        let (filter, keys) = (Filter::default(), SortKey::USUAL.into());
        Self {
            filter,
            is_relative: false,
            keys,
            children: None,
            percent_limit: 0.0,
            time: None,
            gaps: Vec::new(),
            sums_sleepers: false,
            ranks_inlined: false,
        }
    }
}

impl View {
    /// The length of the time that the profile has been cut to.
    pub fn length(&self) -> Option<Duration> {
        let length = |time: &Range<Duration>| time.end.saturating_sub(time.start);
        Some(length(self.time.as_ref()?).saturating_sub(self.gaps.iter().map(length).sum()))
    }
}

/// A function, as far as a reader can tell it from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShownFrame<'a> {
    pub name: &'a str,
    pub module: &'a str,
    pub is_kernel: bool,
    pub is_inlined: bool,
    /// Of a script's function.
    pub language: Option<&'a str>,
    /// The first line of a script's function, if another in its file has the same name.
    pub namesake_line: Option<u32>,
    /// See [`Profile::identity`].
    pub(super) identity: u64,
}

/// The thread, CPU and stack by which samples are added up over time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SampleKey {
    pub thread: ThreadId,
    pub cpu: Option<Cpu>,
    pub stack: StackId,
}

impl SampleKey {
    pub fn of(sample: &Sample) -> Self {
        Self { thread: sample.thread, cpu: sample.cpu.map(PackedCpu::get), stack: sample.stack }
    }
}

/// One event's samples that a view lets through, with time added up.
pub struct Summary<'a> {
    pub profile: &'a Profile,
    pub view: &'a View,
    pub event: &'a Event,
    pub event_id: EventId,
    /// What 100% is.
    pub total: Amount,
    /// What the filter has left.
    pub shown: Amount,
    pub stacks: Vec<(SampleKey, Amount)>,
    pub(super) frames: Vec<ShownFrame<'a>>,
    /// The index in `frames` of each of the profile's functions, as a symbol and as inlined.
    frame_of: Vec<[u32; 2]>,
    process_names: HashMap<Pid, &'a str>,
    pub(super) waits: Waits,
}

impl<'a> Summary<'a> {
    /// One for each event.
    pub fn each(profile: &'a Profile, view: &'a View) -> Vec<Self> {
        (0..profile.events.len() as u16).map(|id| Self::of(profile, view, EventId(id))).collect()
    }

    pub fn of(profile: &'a Profile, view: &'a View, event: EventId) -> Self {
        let [mut all, mut shown, mut own] = [Amount::default(); 3];
        let keeps = view.filter.compile(profile);
        let mut stacks: HashMap<SampleKey, Amount> = HashMap::default();
        for sample in profile.samples().filter(|sample| sample.event == event) {
            all += Amount::of(sample);
            if keeps(sample) {
                shown += Amount::of(sample);
                if view.is_relative
                    && view.filter.shows(profile, &profile[profile[sample.stack][0]])
                {
                    own += Amount::of(sample);
                }
                *stacks.entry(SampleKey::of(sample)).or_default() += Amount::of(sample);
            }
        }
        // In the order of their memory, since several passes read every frame.
        let mut stacks: Vec<(SampleKey, Amount)> = stacks.into_iter().collect();
        stacks.sort_unstable_by_key(|(key, _)| key.stack);
        let mut symbols =
            IndexSet::with_capacity_and_hasher(profile.functions.len(), RandomState::default());
        let module_names: Vec<&str> = profile.modules.iter().map(Module::name).collect();
        let namesakes = profile.namesakes();
        let frame_of = profile.functions.iter().map(|function| {
            let (module, name, identity) =
                (function.module, &function.name, profile.identity(function));
            let language = profile[module].language();
            let is_shared = language.is_some() && namesakes.contains(&(module, name));
            let (module, is_kernel) = (module_names[module.0 as usize], profile[module].is_kernel);
            let index = symbols
                .insert_full(ShownFrame {
                    name,
                    module,
                    is_kernel,
                    is_inlined: false,
                    language,
                    namesake_line: is_shared.then_some(function.start as u32),
                    identity,
                })
                .0;
            [2 * index as u32, 2 * index as u32 + 1]
        });
        let frame_of = frame_of.collect();
        let frames = symbols.into_iter().flat_map(|it| [it, ShownFrame { is_inlined: true, ..it }]);
        let mut process_names = HashMap::default();
        for thread in profile.threads.iter().filter(|thread| view.filter.keeps_thread(thread)) {
            let name = process_names
                .entry(thread.pid)
                .or_insert(thread.process.as_deref().unwrap_or(&thread.comm));
            if thread.tid == thread.pid {
                *name = &thread.comm;
            }
        }
        // The order of the threads does not tell which of a process's names came last.
        for task in profile.tasks.iter().filter(|it| it.is_process()) {
            let mut names = task.names.iter().map(|it| it.name.as_str());
            let last = names.rfind(|name| view.filter.keeps_task(task.pid, task.tid, name));
            if let Some((name, last)) = process_names.get_mut(&task.pid).zip(last) {
                *name = last;
            }
        }
        let length = view.sums_sleepers.then(|| view.length().unwrap_or(profile.header.duration));
        Self {
            profile,
            view,
            event: &profile.events[usize::from(event.0)],
            event_id: event,
            total: match (view.is_relative, own.is_empty()) {
                (false, _) => all,
                (true, true) => shown,
                (true, false) => own,
            },
            shown,
            stacks,
            frame_of,
            frames: frames.collect(),
            process_names,
            waits: Waits::of(
                profile,
                profile.samples().filter(|it| it.event == event && keeps(it)),
                length,
            ),
        }
    }

    /// The time that it covers.
    pub fn time(&self) -> Range<Duration> {
        self.view.time.clone().unwrap_or(Duration::ZERO..self.profile.end())
    }

    /// The `comm` of the process's main thread.
    pub fn process_name(&self, pid: Pid) -> &'a str {
        self.process_names[&pid]
    }

    /// Whether the total covers only part of the run. Losses have no time or stack, so they cannot
    /// be narrowed to that part.
    pub fn is_partial(&self) -> bool {
        self.view.time.is_some() || self.view.is_relative || self.profile.header.is_partial
    }

    /// The share of the total that the filter keeps. `None` if it keeps all.
    pub fn percent_shown(&self) -> Option<f64> {
        (self.shown != self.total && !self.view.is_relative)
            .then(|| self.shown.percent_of(self.total))
    }

    /// For memory, two standard deviations of the total at most.
    pub fn sampling_error(&self) -> Option<u64> {
        let distance = self.event.memory().and(self.event.period())?;
        // With no sample, there may still be as much as one stands for.
        Some(distance.saturating_mul(self.total.samples.max(1).saturating_mul(400).isqrt()) / 10)
    }

    /// Whether its weights are threads' time in some state, and not only CPU time.
    pub fn has_waits(&self) -> bool {
        self.stacks.iter().any(|(source, _)| self.profile[source.thread].state.is_some())
    }

    /// The samples at each instruction itself.
    pub fn leaves(&self) -> HashMap<LocationId, Amount> {
        let mut leaves: HashMap<LocationId, Amount> = HashMap::default();
        for (source, amount) in &self.stacks {
            *leaves.entry(self.profile[source.stack][0]).or_default() += *amount;
        }
        leaves
    }

    /// The self amount of each symbol that has any.
    pub fn own_amounts(&self) -> impl Iterator<Item = (&'a Function, Amount)> + use<'a> {
        let mut amounts = vec![Amount::default(); self.profile.functions.len()];
        for (location, amount) in self.leaves() {
            amounts[self.profile[location].symbol().0 as usize] += amount;
        }
        self.profile.functions.iter().zip(amounts).filter(|(_, it)| *it != Amount::default())
    }

    pub fn frame(&self, function: FunctionId, is_inlined: bool) -> ShownFrame<'a> {
        self.frames[self.frame_of[function.0 as usize][usize::from(is_inlined)] as usize]
    }

    /// The functions at those locations, innermost first, each by its index in `frames`.
    pub(super) fn frame_ids(
        &self,
        locations: &[LocationId],
        with_inlined: bool,
    ) -> impl Iterator<Item = u32> {
        locations.iter().flat_map(move |&at| {
            let lines = &self.profile[at].lines;
            let symbol = lines.len() - 1;
            (if with_inlined { 0 } else { symbol }..=symbol).map(move |depth| {
                self.frame_of[lines[depth].function.0 as usize][usize::from(depth < symbol)]
            })
        })
    }
}
