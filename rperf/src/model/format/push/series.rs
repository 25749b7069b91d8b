//! Sorts a profile's samples into series, and gives a part of one the small tables that it needs.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use indexmap::IndexSet;

use crate::model::profile::service::ServiceKey;
use crate::model::profile::{
    Event, EventId, FunctionId, Module, Profile, StackId, TRUNCATED, Thread,
};

/// Pyroscope's limits. It cuts the leaf's end off a deeper stack.
pub const MOST_LABELS: usize = 30;
pub const LONGEST_LABEL: usize = 2048;
const MOST_FRAMES: usize = 1000;

const LONGEST_NAME: usize = 4096;

pub type SeriesLabels = BTreeMap<String, String>;

/// What is measured, in the words that Pyroscope's interface knows.
pub struct ProfileType {
    pub name: String,
    pub sample_type: String,
    pub period_type: String,
    pub unit: String,
    pub period: u64,
}

pub struct StoreSeries {
    pub kind: ProfileType,
    pub labels: SeriesLabels,
    /// Those that the profile itself gives, which a restart with other flags does not change.
    found: SeriesLabels,
    pub start: Duration,
    pub duration: Duration,
}

/// The sum of a series' samples with one stack.
pub struct StackSum {
    stack: StackId,
    /// How many of its locations are kept, from the leaf.
    pub depth: usize,
    weight: u64,
}

/// Each series, with its records. The same profile always gives them in the same order.
pub fn all(
    profile: &Profile,
    started: SystemTime,
    own: &SeriesLabels,
) -> Vec<(StoreSeries, Vec<StackSum>)> {
    let mut distinct = IndexSet::new();
    let of_thread: Vec<usize> =
        profile.threads.iter().map(|it| distinct.insert_full(labels(it)).0).collect();
    let mut sums: BTreeMap<(EventId, usize), BTreeMap<StackId, u64>> = BTreeMap::new();
    for sample in profile.samples().filter(|sample| sample.weight > 0) {
        let series = sums.entry((sample.event, of_thread[sample.thread.0 as usize])).or_default();
        let sum = series.entry(sample.stack).or_default();
        *sum = sum.saturating_add(sample.weight);
    }
    let start = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let all = sums.into_iter().map(|((event, labels), stacks)| {
        let (kind, found) =
            (profile_type(&profile.events[usize::from(event.0)]), distinct[labels].clone());
        let mut labels: SeriesLabels = found.clone().into_iter().chain(own.clone()).collect();
        labels.retain(|_, value| !value.is_empty());
        let record = |(stack, weight): (StackId, u64)| {
            let depth = profile[stack].len();
            StackSum {
                stack,
                depth: if depth > MOST_FRAMES { MOST_FRAMES - 1 } else { depth },
                weight,
            }
        };
        (
            StoreSeries { kind, labels, found, start, duration: profile.header.duration },
            stacks.into_iter().map(record).collect(),
        )
    });
    all.collect()
}

fn labels(thread: &Thread) -> SeriesLabels {
    let command = thread.process.as_deref().unwrap_or(&thread.comm);
    // Else each of the kernel's threads, such as `kworker/3:1`, would be a series.
    let command = command.split('/').find(|part| !part.is_empty()).unwrap_or("unknown");
    let [unit, container, pod, _] = ServiceKey::ALL.map(|key| key.of(thread));
    let names = [pod, container, unit.strip_suffix(".service").unwrap_or_default()];
    let service = names.into_iter().find(|name| !name.is_empty()).unwrap_or(command);
    let state = thread.state.map(|state| ("state", state.name()));
    let of_cgroup = ServiceKey::ALL.map(|key| (key.name(), key.of(thread)));
    let found =
        [("service_name", service), ("command", command)].into_iter().chain(state).chain(of_cgroup);
    found.map(|(key, value)| (key.into(), cut(value, LONGEST_LABEL).into())).collect()
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn profile_type(event: &Event) -> ProfileType {
    // A type may hold no `-` or `:`.
    let plain = |text: &str| text.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let own = plain(&event.name);
    let is_cpu = own.starts_with("cpu_clock") || own.starts_with("task_clock") || own == "cpu";
    let [name, sample_type, period_type] = match &*own {
        _ if is_cpu && event.is_clock() => ["process_cpu", "cpu", "cpu"],
        _ if event.is_size() && own.ends_with("_space") => ["memory", &own, "space"],
        _ => [&*own; 3],
    }
    .map(str::to_owned);
    let (unit, period) = (plain(&event.unit), event.period().unwrap_or(1));
    ProfileType { name, sample_type, period_type, unit, period }
}

/// A location: its module, its offset, and its functions and lines from the innermost. All are indices into a [`SeriesPart`].
pub type PartLocation = (usize, u64, Vec<(usize, u32)>);

/// Some records of a series, with only the modules, functions and locations that they use.
pub struct SeriesPart<'a> {
    pub series: &'a StoreSeries,
    /// Each one's path and build ID.
    pub modules: IndexSet<[&'a str; 2]>,
    /// Each one's name and source file.
    pub functions: IndexSet<[&'a str; 2]>,
    pub locations: IndexSet<PartLocation>,
    /// Each one's locations from the leaf, and its weight.
    pub stacks: Vec<(Vec<usize>, i64)>,
}

impl<'a> SeriesPart<'a> {
    pub fn new(profile: &'a Profile, series: &'a StoreSeries, records: &[StackSum]) -> Self {
        let (modules, functions, locations, stacks) = Default::default();
        let mut part = Self { series, modules, functions, locations, stacks };
        let mut known = foldhash::HashMap::default();
        for record in records {
            let (kept, dropped) = profile[record.stack].split_at(record.depth);
            let mut stack: Vec<usize> = Vec::with_capacity(kept.len() + 1);
            for &id in kept {
                stack.push(*known.entry(id).or_insert_with(|| {
                    let (location, function) = (&profile[id], |id: FunctionId| &profile[id]);
                    let Module { path, build_id, .. } = &profile[location.module];
                    let lines = location.lines.iter().map(|line| {
                        let function = function(line.function);
                        ([&*function.name, &*function.source_file], line.number)
                    });
                    part.location([path, build_id], location.offset, lines)
                }));
            }
            if !dropped.is_empty() {
                stack.push(part.location([TRUNCATED, ""], 0, [([TRUNCATED, ""], 0)].into_iter()));
            }
            part.stacks.push((stack, record.weight.try_into().unwrap_or(i64::MAX)));
        }
        part
    }

    fn location(
        &mut self,
        module: [&'a str; 2],
        offset: u64,
        lines: impl Iterator<Item = ([&'a str; 2], u32)>,
    ) -> usize {
        let short = |names: [&'a str; 2]| names.map(|name| cut(name, LONGEST_NAME));
        let lines = lines.map(|(names, line)| (self.functions.insert_full(short(names)).0, line));
        let place = (self.modules.insert_full(short(module)).0, offset, lines.collect());
        self.locations.insert_full(place).0
    }
}

/// A part in a protocol's form.
pub struct Encoded {
    pub id: [u8; 16],
    pub body: Vec<u8>,
    /// The size that the store's limits go by.
    pub unpacked: usize,
}

/// An id for a profile of that series with those bytes.
pub fn id_of(series: &StoreSeries, profile: &[u8]) -> [u8; 16] {
    let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
    for text in series.found.iter().flat_map(<[_; 2]>::from) {
        hash.update(text.as_bytes());
        hash.update(&[0]);
    }
    hash.update(profile);
    let mut id = [0; 16];
    id.copy_from_slice(&hash.finish().as_ref()[..16]);
    id
}

/// A table of strings, whose first is the empty one.
pub struct Strings<'a>(pub IndexSet<&'a str>);

impl<'a> Strings<'a> {
    pub fn new() -> Self {
        Self([""].into())
    }

    pub fn index(&mut self, text: &'a str) -> i32 {
        self.0.insert_full(text).0.try_into().unwrap_or_default()
    }
}
