//! Reads a recording, or any other tool's pprof profile.

use std::collections::hash_map::Entry;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use prost::Message;
use regex_lite::Regex;

use super::prune::prune;
use super::samples::{self, SampleLabels, ThreadLabels};
use super::timeline::TimeDecoder;
use super::{VERSION, embedded_code, proto, tasks};
use crate::base::units::Pid;
use crate::model::edit::builder::ProfileBuilder;
use crate::model::edit::sequence::Sequence;
use crate::model::profile::memory::{HeapSource, MemoryAccount};
use crate::model::profile::names::{self, by_offset};
use crate::model::profile::rate::Rate;
use crate::model::profile::{
    CallGraph, Cost, Event, EventId, Function, Header, Line, Location, LocationId, Losses, Module,
    ModuleId, NANOSECONDS, Profile, Role, Sample, Slice, Thread, ThreadId, ThreadState, Usage,
    Waker,
};

/// No profiler measures more things at once.
const MOST_SAMPLE_TYPES: usize = 64;

pub enum Unreadable {
    /// The file is not a pprof profile.
    Foreign,
    Damaged(&'static str),
    /// The file holds the difference of two profiles.
    Negative,
    Newer(u32),
}

const MISSING_STRING: Unreadable = Unreadable::Damaged("a string is missing");

type Result<T> = std::result::Result<T, Unreadable>;

/// `bytes` has been decompressed.
pub fn read(bytes: &[u8]) -> Result<Profile> {
    // Read the version first, since a later version may change the types of other fields.
    let version = proto::Versioned::decode(bytes).map_err(|_| Unreadable::Foreign)?.rperf;
    if let Some(newer) = version.filter(|it| it.version > VERSION) {
        return Err(Unreadable::Newer(newer.version));
    }
    let file = proto::Profile::decode(bytes).map_err(|_| Unreadable::Foreign)?;
    let mut first = read_piece(&file, bytes)?;
    if first.header.is_unfinished {
        // A checkpoint names a function before it can know of its overloads.
        names::tell_overloads_apart(&mut first.functions);
    }
    if file.additions.is_empty() {
        return Ok(first);
    }
    let mut sequence = Sequence::default();
    sequence.push(first);
    for bytes in &file.additions {
        let addition =
            proto::Profile::decode(&bytes[..]).ok().and_then(|it| read_piece(&it, bytes).ok());
        sequence.push(addition.ok_or(Unreadable::Damaged("a checkpoint is not a profile"))?);
    }
    sequence.finish().ok_or(Unreadable::Foreign)
}

/// Whether it is a checkpoint, whose last addition may have been cut off.
pub fn is_unfinished(bytes: &[u8]) -> bool {
    proto::Profile::decode(bytes).is_ok_and(|file| file.rperf.is_some_and(|own| own.is_unfinished))
}

/// `file` has been decoded from `bytes`.
fn read_piece(file: &proto::Profile, bytes: &[u8]) -> Result<Profile> {
    if file.string_table.first().is_none_or(|first| !first.is_empty())
        || !(1..=MOST_SAMPLE_TYPES).contains(&file.sample_type.len())
    {
        return Err(Unreadable::Foreign);
    }
    let mut reader =
        ProfileReader { file, builder: ProfileBuilder::default(), locations: HashMap::default() };
    reader.read_locations()?;
    let (counts, columns) = reader.columns()?;
    let slices = reader.slices(bytes, counts, &columns)?;
    let events = (0..).zip(&columns).map(|(index, &column)| reader.event(index, column));
    let events = events.collect::<Result<_>>()?;
    let pattern = |index: i64| {
        let text = reader.text(index).ok().filter(|text| !text.is_empty())?;
        Regex::new(&format!("^(?:{text})$")).ok()
    };
    let (dropped, kept) = (pattern(file.drop_frames), pattern(file.keep_frames));
    reader.builder.profile.tasks =
        file.rperf.iter().flat_map(|own| &own.tasks).map(tasks::decode).collect();
    let mut profile = reader.builder.finish(header(file), events, slices);
    if let Some(dropped) = dropped {
        prune(&mut profile, |name| {
            dropped.is_match(name) && !kept.as_ref().is_some_and(|it| it.is_match(name))
        });
    }
    profile.fold();
    Ok(profile)
}

fn role(own: &proto::Extension, mapping: u64) -> Option<Role> {
    (own.interpreters.get(&mapping).cloned().map(Role::Interpreter))
        .or_else(|| own.scripts.get(&mapping).cloned().map(Role::Script))
        .or_else(|| own.missing.get(&mapping).cloned().map(Role::Missing))
}

fn duration(nanoseconds: i64) -> Duration {
    Duration::from_nanos(nanoseconds.try_into().unwrap_or(0))
}

fn header(file: &proto::Profile) -> Header {
    let own = file.rperf.as_ref();
    Header {
        call_graph: CallGraph::ALL
            .into_iter()
            .find(|it| own.is_some_and(|own| own.call_graph == it.name())),
        target: own.map(|own| own.target.clone()).unwrap_or_default(),
        started: (file.time_nanos > 0).then(|| SystemTime::UNIX_EPOCH + duration(file.time_nanos)),
        duration: duration(file.duration_nanos),
        usage: (own.filter(|own| own.cpus > 0)).map(|own| Usage {
            cpus: own.cpus,
            busy: own.busy_cpus,
            stolen: own.stolen_cpus,
        }),
        cpu_speed: own.map(|own| own.cpu_speed).filter(|&cpu_speed| cpu_speed > 0),
        cost: (own.filter(|own| own.process_cpus > 0.0))
            .map(|own| Cost { process: own.process_cpus, program: own.program_cpus }),
        memory: own.and_then(|own| own.memory.as_ref()).map(|it| MemoryAccount {
            heap: HeapSource::ALL
                .into_iter()
                .find(|heap| heap.name() == it.heap)
                .unwrap_or_default(),
            is_heap_hidden: it.is_heap_hidden,
            has_exited: it.has_exited,
            slowdown: it.slowdown,
            resident_before: it.resident_before,
            resident_growth: it.resident_growth,
        }),
        half_life: (own.filter(|own| own.half_life_nanos > 0))
            .map(|own| Duration::from_nanos(own.half_life_nanos)),
        with_idle: own.is_none_or(|own| own.with_idle),
        is_partial: own.is_some_and(|own| own.is_partial),
        is_unfinished: own.is_some_and(|own| own.is_unfinished),
        failed_at_once: own.is_some_and(|own| own.failed_at_once),
        is_named_here: false,
    }
}

struct ProfileReader<'a> {
    file: &'a proto::Profile,
    builder: ProfileBuilder,
    locations: HashMap<u64, LocationId>,
}

impl ProfileReader<'_> {
    fn text(&self, index: i64) -> Result<String> {
        let bytes = usize::try_from(index).ok().and_then(|index| self.file.string_table.get(index));
        Ok(String::from_utf8_lossy(bytes.ok_or(MISSING_STRING)?).into())
    }

    fn read_locations(&mut self) -> Result<()> {
        let (file, own) = (self.file, self.file.rperf.as_ref());
        let mut modules: HashMap<u64, (ModuleId, u64, Module)> = HashMap::default();
        for mapping in [&proto::Mapping::default()].into_iter().chain(&file.mapping) {
            let path = Some(self.text(mapping.filename)?).filter(|path| !path.is_empty());
            let path = path.unwrap_or_else(|| "[unknown]".into());
            let is_kernel = own.map_or_else(
                || path.starts_with("[kernel"),
                |own| own.kernel_mappings.contains(&mapping.id),
            );
            let bias = own.and_then(|own| own.biases.get(&mapping.id).copied());
            let role = own.and_then(|own| role(own, mapping.id)).unwrap_or(Role::Native);
            let module =
                Module { path, build_id: self.text(mapping.build_id)?, is_kernel, bias, role };
            let base = mapping.memory_start.wrapping_sub(mapping.file_offset);
            modules.insert(mapping.id, (self.builder.module(module.clone()), base, module));
        }
        let embedded_code = own.into_iter().flat_map(|own| &own.embedded_code);
        self.builder.profile.embedded_code.extend(embedded_code.filter_map(|kept| {
            embedded_code::decode(kept, modules.get(&kept.mapping_id)?.2.clone())
        }));
        let starts = own.into_iter().flat_map(|own| own.function_starts.iter().copied());
        let functions: HashMap<u64, (&proto::Function, u64)> = (file.function.iter())
            .zip(starts.chain(std::iter::repeat(0)))
            .map(|(function, start)| (function.id, (function, start)))
            .collect();
        let mut known = HashMap::default();
        for location in &file.location {
            let missing = |what: &'static str| Unreadable::Damaged(what);
            let (module, base, file) =
                modules.get(&location.mapping_id).ok_or(missing("a mapping is missing"))?;
            let (module, offset) = (*module, location.address.wrapping_sub(*base));
            let mut lines = Vec::new();
            for line in &location.line {
                let function = if let Some(&known) = known.get(&(line.function_id, module)) {
                    known
                } else {
                    let found = functions.get(&line.function_id);
                    let &(function, start) = found.ok_or(missing("a function is missing"))?;
                    let function = self.function(function, module, start)?;
                    *known
                        .entry((line.function_id, module))
                        .or_insert(self.builder.function(function))
                };
                lines.push(Line { function, number: line.line.try_into().unwrap_or(0) });
            }
            if lines.is_empty() {
                let function = Function::unnamed(module, by_offset(&file.path, offset));
                lines.push(Line { function: self.builder.function(function), number: 0 });
            }
            self.locations
                .insert(location.id, self.builder.location(Location { module, offset, lines }));
        }
        Ok(())
    }

    fn function(
        &self,
        function: &proto::Function,
        module: ModuleId,
        start: u64,
    ) -> Result<Function> {
        let (mut name, mut mangled) = (self.text(function.name)?, self.text(function.system_name)?);
        // An empty system name means "no symbol" only in rperf's own files.
        if name.is_empty() {
            name.clone_from(&mangled);
        } else if mangled.is_empty() && self.file.rperf.is_none() {
            mangled.clone_from(&name);
        }
        Ok(Function { module, name, mangled, source_file: self.text(function.filename)?, start })
    }

    /// The column that counts samples, and those of the events, the default one first.
    fn columns(&self) -> Result<(Option<usize>, Vec<usize>)> {
        let types = &self.file.sample_type;
        let counts = (types.len() > 1 && self.text(types[0].kind)? == "samples").then_some(0);
        let mut columns: Vec<usize> = (0..types.len()).filter(|&it| Some(it) != counts).collect();
        let is_default = |&column: &usize| types[column].kind == self.file.default_sample_type;
        let default = columns.iter().position(is_default).unwrap_or(columns.len() - 1);
        columns[..=default].rotate_right(1);
        Ok((counts, columns))
    }

    fn event(&self, index: usize, column: usize) -> Result<Event> {
        let (file, kind) = (self.file, self.file.sample_type[column]);
        // Each checkpoint lists them again, after the samples' count and the first event.
        let later_event = |index: usize| {
            let all = &file.rperf.as_ref()?.more_events;
            all.get(all.len().saturating_sub(file.sample_type.len().saturating_sub(2)) + index)
        };
        let own = file.rperf.as_ref().and_then(|own| match index.checked_sub(1) {
            None => Some((own.frequency, file.period.cast_unsigned(), &own.lost)),
            Some(index) => later_event(index).map(|it| (it.frequency, it.period, &it.lost)),
        });
        let is_periodic =
            file.period_type.is_some_and(|it| (it.kind, it.unit) == (kind.kind, kind.unit));
        let rate = match own {
            Some((0, period, _)) => Some(Rate::Period(period)),
            Some((hertz, ..)) => Some(Rate::Frequency(hertz)),
            None => is_periodic.then_some(Rate::Period(file.period.cast_unsigned())),
        };
        Ok(Event {
            name: self.text(kind.kind)?,
            unit: self.text(kind.unit)?,
            is_exact: file.rperf.as_ref().is_some_and(|own| match index.checked_sub(1) {
                None => own.is_exact,
                Some(index) => later_event(index).is_some_and(|it| it.is_exact),
            }),
            rate: rate.filter(|&rate| rate != Rate::Period(0)),
            lost: (own.filter(|(.., lost)| !lost.is_empty())).map(|(.., lost)| {
                Losses::from_causes(|cause| lost.get(cause).copied().unwrap_or(0))
            }),
        })
    }

    fn slices(
        &mut self,
        mut bytes: &[u8],
        counts: Option<usize>,
        columns: &[usize],
    ) -> Result<Vec<Slice>> {
        let file = self.file;
        let own = file.rperf.iter().flat_map(|own| &own.slice_ends);
        let mut ends: Vec<Duration> = own.copied().map(Duration::from_nanos).collect();
        if !ends.is_sorted() {
            return Err(Unreadable::Damaged("its time slices are out of order"));
        } else if ends.is_empty() {
            ends.push(duration(file.duration_nanos));
        }
        let mut slices: Vec<Vec<Sample>> = vec![Vec::new(); ends.len()];
        let (mut sample, mut threads) = (proto::Sample::default(), HashMap::default());
        let mut timeline = TimeDecoder::new(file.rperf.as_ref());
        while samples::next(&mut bytes, &mut sample).map_err(|_| Unreadable::Foreign)? {
            if sample.value.len() != file.sample_type.len() {
                return Err(Unreadable::Damaged("a sample has the wrong number of values"));
            }
            let ids = if sample.unfolded_id.is_empty() {
                &sample.location_id
            } else {
                &sample.unfolded_id
            };
            let frames = ids.iter().map(|id| self.locations.get(id).copied());
            let frames: Option<Box<[LocationId]>> = frames.collect();
            let frames = frames.ok_or(Unreadable::Damaged("a location is missing"))?;
            let frames = if frames.is_empty() { [self.nowhere()].into() } else { frames };
            let stack = self.builder.stack(frames);
            let labels = SampleLabels::of(&sample, &file.string_table).ok_or(MISSING_STRING)?;
            let thread = match threads.entry(labels.thread) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(self.thread(&labels.thread)?),
            };
            let slice = ends[..ends.len() - 1].partition_point(|&end| end <= labels.time);
            let value =
                |column: usize| sample.value[column].try_into().map_err(|_| Unreadable::Negative);
            let (cpu, count, first) =
                (labels.cpu, counts.map_or(Ok(1), value)?, slices[slice].len());
            let empty =
                Sample { event: EventId(0), stack, thread, cpu, count, weight: 0, offset: None };
            for (event, &column) in (0..).map(EventId).zip(columns) {
                let weight = value(column)?;
                if weight > 0 || columns.len() == 1 {
                    // With no column of counts, each sample has weighed one period.
                    let period = self.period_of(column).filter(|_| counts.is_none());
                    let count = period.map_or(count, |period| weight.div_ceil(period));
                    slices[slice].push(Sample { event, count, weight, ..empty });
                }
            }
            if let Some(more) = sample.more_times {
                let (sum, mut unused) = (slices[slice].drain(first..).next(), Vec::new());
                let into = if sum.is_some() { &mut slices[slice] } else { &mut unused };
                let is_wait = self.builder.profile[thread].is_waiting();
                timeline
                    .split(sum.unwrap_or(empty), more, is_wait, into)
                    .ok_or(Unreadable::Damaged("its timeline does not fit its samples"))?;
            }
        }
        let starts = [Duration::ZERO].into_iter().chain(ends.iter().copied());
        let slices = starts.zip(&ends).zip(slices);
        Ok(slices.map(|((start, &end), samples)| Slice::new(start..end, samples)).collect())
    }

    /// The period of a column of time, if it is the one that was sampled.
    fn period_of(&self, column: usize) -> Option<u64> {
        let (file, own) = (self.file, self.file.sample_type[column]);
        let is_time =
            file.string_table.get(usize::try_from(own.unit).ok()?)? == NANOSECONDS.as_bytes();
        file.period_type.filter(|it| is_time && (it.kind, it.unit) == (own.kind, own.unit))?;
        file.period.try_into().ok().filter(|&period| period > 0)
    }

    /// The frame of a sample that has none.
    fn nowhere(&mut self) -> LocationId {
        let module = self.builder.module(Module::named("[unknown]", false));
        let function = self.builder.function(Function::unnamed(module, "[unknown]".into()));
        self.builder.location(Location {
            module,
            offset: 0,
            lines: vec![Line { function, number: 0 }],
        })
    }

    fn thread(&mut self, labels: &ThreadLabels) -> Result<ThreadId> {
        let text = |index: Option<i64>| index.map(|index| self.text(index)).transpose();
        let ([pid, tid], state) =
            ([labels.pid, labels.tid].map(|id| id.unwrap_or(Pid(0))), self.text(labels.state)?);
        let waker = text(labels.waker)?.map(|comm| {
            let ([pid, tid], site) = (labels.waker_ids.map(Pid), self.text(labels.waker_site)?);
            let frames = self.text(labels.waker_stack)?.lines().map(str::to_owned).collect();
            Result::Ok(Box::new(Waker { comm, pid, tid, site, frames }))
        });
        Ok(self.builder.thread(Thread {
            waker: waker.transpose()?,
            process: text(labels.process)?,
            cgroup: text(labels.cgroup)?,
            pod: text(labels.pod)?.map(Into::into),
            cmdline: text(labels.cmdline)?,
            state: ThreadState::ALL.into_iter().find(|it| it.name() == state),
            ..Thread::new(pid, tid, self.text(labels.comm)?)
        }))
    }
}
