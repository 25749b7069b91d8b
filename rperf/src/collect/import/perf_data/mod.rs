//! Reads a `perf.data` into the form that a capture yields.

mod counts;
pub mod folder;
mod frames;
mod header;
mod machine;
mod processes;
mod records;
pub mod sched;
mod sizes;
mod stream;
mod tasks;

use std::ops::ControlFlow;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use linux_perf_data::linux_perf_event_reader::{
    AttrFlags, HardwareEventId, PerfEventType, SampleFormat, SampleRecord, SamplingPolicy,
    SoftwareCounterType,
};
use linux_perf_data::{AttributeDescription, PerfFile};
use log::warn;

use self::frames::SampleUnwinder;
use self::machine::CodeFinder;
use self::processes::RecordedProcesses;
use self::records::PerfRecord;
pub use self::records::PerfRecords;
use crate::base::units::{Cpu, Pid};
use crate::binary::stacks::{Captured, Stacks};
use crate::collect::lineage::Lineage;
use crate::model::profile::rate::Rate;
use crate::model::profile::{
    COUNT, CallGraph, Event, EventId, Header, Losses, NANOSECONDS, PackedCpu, Sample,
};
use crate::symbol::Search;
use crate::symbol::prefetch::SymbolPrefetch;

/// perf adds its samples of `--off-cpu` at the end, with times from this one on.
const FIRST_MADE_UP_TIME: u64 = u64::MAX << 32;
const OFF_CPU: &str = "offcpu-time";

/// The length of the time slices that its samples are put in.
const SLICE: Duration = Duration::from_millis(10);

/// `written` is the file's mtime, if that is known.
pub fn read(
    mut records: PerfRecords,
    written: Option<SystemTime>,
    search: &Search,
    prefetch: SymbolPrefetch,
) -> Captured {
    let attributes = records.file.event_attributes();
    if attributes.len() > 1 && attributes[0].attr.sample_format.contains(SampleFormat::READ) {
        warn!(
            "of a group that was sampled with `:S`, only the leader is read; `perf report` has the \
             others"
        );
    }
    let machine = CodeFinder::new(&records.file, written, search);
    let mut importer = Importer::new(&records.file, machine, prefetch);
    records.read(|record| {
        match record {
            PerfRecord::Sample { event, sample, count } => importer.add(event, sample, count),
            PerfRecord::Sideband { record, misc, time } => {
                let time = importer.since_first(time);
                tasks::apply(&mut importer.lineage, record, time);
                importer.processes.apply(record, misc);
            }
            PerfRecord::Lost { .. } | PerfRecord::Targets(_) => {}
        }
        ControlFlow::Continue(())
    });
    importer.finish(&records.file, records.lost)
}

struct Importer<'a> {
    processes: RecordedProcesses<'a>,
    frames: SampleUnwinder,
    prefetch: SymbolPrefetch,
    stacks: Stacks,
    lineage: Lineage,
    events: Vec<Event>,
    /// The time of the first sample, and that of the latest relative to it.
    first: Option<u64>,
    latest: Duration,
    /// The weight of the first sample, if the event is a clock.
    lead: Duration,
    /// With `:S`, the last count of each id, and of each thread if the events are inherited.
    counts: HashMap<(Option<u64>, Option<i32>), u64>,
    is_inherited: bool,
}

impl<'a> Importer<'a> {
    fn new(file: &PerfFile, machine: CodeFinder<'a>, prefetch: SymbolPrefetch) -> Self {
        let (architecture, events) =
            (file.arch().ok().flatten(), file.event_attributes().iter().enumerate());
        Self {
            processes: RecordedProcesses::new(machine),
            frames: SampleUnwinder::new(architecture),
            prefetch,
            stacks: Stacks::new(true),
            lineage: Lineage::default(),
            events: events.map(|(index, it)| event(index, it, architecture)).collect(),
            first: None,
            latest: Duration::ZERO,
            lead: Duration::ZERO,
            counts: HashMap::default(),
            is_inherited: file
                .event_attributes()
                .iter()
                .any(|it| it.attr.flags.contains(AttrFlags::INHERIT)),
        }
    }

    fn add(&mut self, index: usize, sample: &SampleRecord, count: Option<u64>) {
        let (event, key) =
            (&self.events[index], (sample.id, sample.tid.filter(|_| self.is_inherited)));
        let counted =
            count.map(|now| now.saturating_sub(self.counts.insert(key, now).unwrap_or(0)));
        let weight = counted.or(sample.period).or_else(|| event.period()).unwrap_or(1);
        if self.first.is_none() && event.is_clock() {
            self.lead = Duration::from_nanos(weight);
        }
        let time = match sample.timestamp.unwrap_or(0) {
            FIRST_MADE_UP_TIME.. => self.latest,
            time => Duration::from_nanos(time.saturating_sub(*self.first.get_or_insert(time))),
        };
        let slice_of = |time: Duration| SLICE * (time.as_nanos() / SLICE.as_nanos()) as u32;
        if slice_of(time) > slice_of(self.latest) {
            self.stacks.end_slice(slice_of(self.latest) + SLICE);
            if slice_of(time) > slice_of(self.latest) + SLICE {
                self.stacks.end_slice(slice_of(time));
            }
        }
        self.latest = self.latest.max(time);

        let [pid, tid] = [sample.pid, sample.tid].map(|id| Pid(id.unwrap_or(0).cast_unsigned()));
        let frames = self.frames.of(sample, &self.processes.space(pid)).into_iter().collect();
        self.prefetch.report(&frames);
        let sample = Sample {
            event: EventId(index as u16),
            stack: self.stacks.stack_id(&frames),
            thread: self.stacks.thread_id(&self.processes.thread(pid, tid)),
            cpu: sample.cpu.map(Cpu).and_then(PackedCpu::of),
            count: 1,
            weight,
            offset: None,
        };
        self.stacks.add(time, sample);
    }

    /// `None` before the first sample.
    fn since_first(&self, time: Option<u64>) -> Option<Duration> {
        time.filter(|&time| time < FIRST_MADE_UP_TIME)?
            .checked_sub(self.first?)
            .map(Duration::from_nanos)
    }

    fn finish(mut self, file: &PerfFile, lost: u64) -> Captured {
        self.stacks.end_slice(self.latest + Duration::from_nanos(1));
        self.processes.machine.warn_of_missing_names();
        if self.frames.has_deferred {
            warn!(
                "perf has deferred the user's callers, which rperf does not read; record without \
                 `defer`"
            );
        }
        // perf adds an event that takes no samples, for the records of mappings.
        let mut is_used = vec![false; self.events.len()];
        for sample in self.stacks.slices.iter().flat_map(|slice| &slice.samples) {
            is_used[usize::from(sample.event.0)] = true;
        }
        is_used[0] |= !is_used.contains(&true);
        let before =
            |index: u16| is_used[..index.into()].iter().filter(|&&used| used).count() as u16;
        let renumbered: Vec<u16> = (0..is_used.len() as u16).map(before).collect();
        for sample in self.stacks.slices.iter_mut().flat_map(|slice| &mut slice.samples) {
            sample.event = EventId(renumbered[usize::from(sample.event.0)]);
        }
        let events = self.events.into_iter().zip(is_used).filter(|(_, used)| *used);
        let mut events: Vec<Event> = events.map(|(event, _)| event).collect();
        events[0].lost = Some(Losses { ring_full: lost, ..Losses::default() });

        let started =
            file.clock_data().ok().flatten().zip(self.first).and_then(|(clock, first)| {
                let since =
                    clock.wall_clock_ns.checked_add(first)?.checked_sub(clock.clockid_time_ns)?;
                Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(since))
            });
        let header = Header {
            call_graph: self.frames.has_unwound.then_some(CallGraph::Auto),
            started,
            duration: self.latest + self.lead,
            with_idle: true,
            is_named_here: true,
            ..Header::default()
        };
        for thread in self.stacks.threads.iter().filter(|thread| thread.tid.0.cast_signed() > 0) {
            self.lineage.add_sampled(thread, || None);
        }
        Captured { header, events, stacks: self.stacks, tasks: self.lineage.take() }
    }
}

/// A truncated file and an old pipe lack their event names, so those are derived.
fn event(index: usize, description: &AttributeDescription, machine: Option<&str>) -> Event {
    let clock = match description.attr.type_ {
        PerfEventType::Software(SoftwareCounterType::CpuClock) => Some("cpu-clock"),
        PerfEventType::Software(SoftwareCounterType::TaskClock) => Some("task-clock"),
        _ => None,
    };
    let generic = match description.attr.type_ {
        PerfEventType::Hardware(event, _) => match event {
            HardwareEventId::CpuCycles => Some("cycles"),
            HardwareEventId::Instructions => Some("instructions"),
            HardwareEventId::CacheReferences => Some("cache-references"),
            HardwareEventId::CacheMisses => Some("cache-misses"),
            HardwareEventId::BranchInstructions => Some("branches"),
            HardwareEventId::BranchMisses => Some("branch-misses"),
            HardwareEventId::BusCycles => Some("bus-cycles"),
            HardwareEventId::StalledCyclesFrontend => Some("stalled-cycles-frontend"),
            HardwareEventId::StalledCyclesBackend => Some("stalled-cycles-backend"),
            HardwareEventId::RefCpuCycles => Some("ref-cycles"),
            _ => None,
        },
        PerfEventType::Software(SoftwareCounterType::PageFaults) => Some("page-faults"),
        PerfEventType::Software(SoftwareCounterType::PageFaultsMin) => Some("minor-faults"),
        PerfEventType::Software(SoftwareCounterType::PageFaultsMaj) => Some("major-faults"),
        PerfEventType::Software(SoftwareCounterType::ContextSwitches) => Some("context-switches"),
        PerfEventType::Software(SoftwareCounterType::CpuMigrations) => Some("cpu-migrations"),
        _ => None,
    };
    let is_software = matches!(description.attr.type_, PerfEventType::Software(_));
    // That is a precision of 2 or 3.
    let is_precise = description.attr.flags.contains(AttrFlags::PRECISE_IP_BIT_16);
    Event {
        is_exact: if is_software {
            clock.is_none()
        } else {
            is_precise && machine == Some("x86_64")
        },
        name: description
            .name()
            .or(clock)
            .or(generic)
            .map_or_else(|| format!("event-{index}"), str::to_owned),
        unit: if clock.is_some() || description.name() == Some(OFF_CPU) {
            NANOSECONDS
        } else {
            COUNT
        }
        .to_owned(),
        rate: match description.attr.sampling_policy {
            SamplingPolicy::Period(period) => Some(Rate::Period(period.get())),
            SamplingPolicy::Frequency(hertz @ 1..) => Some(Rate::Frequency(hertz)),
            _ => None,
        },
        lost: Some(Losses::default()),
    }
}
