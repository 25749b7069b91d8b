//! Reads a `perf.data` into the form that a capture yields.

mod counts;
mod frames;
mod header;
mod machine;
mod processes;
mod sizes;
mod tasks;

use std::io::{self, BufReader, Read, Seek};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use linux_perf_data::linux_perf_event_reader::{
    AttrFlags, EventRecord, HardwareEventId, PerfEventType, SampleFormat, SampleRecord,
    SamplingPolicy, SoftwareCounterType,
};
use linux_perf_data::{AttributeDescription, PerfFile, PerfFileReader, PerfFileRecord};
use log::warn;

use self::frames::Frames;
use self::header::Repaired;
use self::machine::CodeFinder;
use self::processes::RecordedProcesses;
use crate::base::units::{Cpu, Pid};
use crate::binary::stacks::{Captured, Stacks};
use crate::collect::lineage::Lineage;
use crate::model::profile::rate::Rate;
use crate::model::profile::{
    COUNT, CallGraph, Event, EventId, Header, Losses, NANOSECONDS, Sample,
};
use crate::os::perf_event::abi;
use crate::symbol::Search;
use crate::symbol::prefetch::SymbolPrefetch;

/// The first bytes of a `perf.data`.
pub const MAGIC: &[u8] = b"PERFILE2";

/// Marks the "lost" samples that the user's own filter has dropped.
const FILTERED_BY_BPF: u16 = 1 << 15;

/// perf adds its samples of `--off-cpu` at the end, with times from this one on.
const FIRST_MADE_UP_TIME: u64 = u64::MAX << 32;
const OFF_CPU: &str = "offcpu-time";

/// The length of the time slices that its samples are put in.
const SLICE: Duration = Duration::from_millis(10);

/// `written` is the file's mtime, if that is known.
pub fn read(
    mut file: impl Read + Seek,
    written: Option<SystemTime>,
    search: &Search,
    prefetch: SymbolPrefetch,
) -> io::Result<Captured> {
    let damaged = |cause: linux_perf_data::Error| io::Error::new(io::ErrorKind::InvalidData, cause);
    let read_format = header::read_format(&mut file)?;
    if header::is_of_a_pipe(&mut file)? {
        let (records, is_cut) = header::records_of_pipe(file)?;
        warn_if(is_cut);
        let reader = PerfFileReader::parse_pipe(BufReader::new(records)).map_err(damaged)?;
        let machine = CodeFinder::new(&reader.perf_file, written, search);
        return Importer::new(&reader.perf_file, Vec::new(), machine, prefetch)
            .run(reader, read_format);
    }
    let mut file = Repaired::new(file)?;
    warn_if(file.is_cut);
    let ids = file.ids()?;
    let reader =
        PerfFileReader::parse_file(BufReader::with_capacity(1 << 18, file)).map_err(damaged)?;
    let machine = CodeFinder::new(&reader.perf_file, written, search);
    Importer::new(&reader.perf_file, ids, machine, prefetch).run(reader, read_format)
}

fn warn_if(is_cut: bool) {
    if is_cut {
        warn!("the file is cut short, or perf was stopped; this is what it holds");
    }
}

struct Importer<'a> {
    processes: RecordedProcesses<'a>,
    frames: Frames,
    prefetch: SymbolPrefetch,
    stacks: Stacks,
    lineage: Lineage,
    events: Vec<Event>,
    /// Each sample id with its event's index, sorted. The library cannot find these in a truncated
    /// file.
    ids: Vec<(u64, usize)>,
    /// The time of the first sample, and that of the latest relative to it.
    first: Option<u64>,
    latest: Duration,
    /// The weight of the first sample, if the event is a clock.
    lead: Duration,
    /// With `:S`, the last count of each id, and of each thread if the events are inherited.
    counts: HashMap<(Option<u64>, Option<i32>), u64>,
    is_inherited: bool,
    lost: u64,
}

impl<'a> Importer<'a> {
    fn new(
        file: &PerfFile,
        ids: Vec<(u64, usize)>,
        machine: CodeFinder<'a>,
        prefetch: SymbolPrefetch,
    ) -> Self {
        let (architecture, events) =
            (file.arch().ok().flatten(), file.event_attributes().iter().enumerate());
        Self {
            processes: RecordedProcesses::new(machine),
            frames: Frames::new(architecture),
            prefetch,
            stacks: Stacks::new(true),
            lineage: Lineage::default(),
            events: events.map(|(index, it)| event(index, it, architecture)).collect(),
            ids,
            first: None,
            latest: Duration::ZERO,
            lead: Duration::ZERO,
            counts: HashMap::default(),
            is_inherited: file
                .event_attributes()
                .iter()
                .any(|it| it.attr.flags.contains(AttrFlags::INHERIT)),
            lost: 0,
        }
    }

    fn run(mut self, reader: PerfFileReader<impl Read>, read_format: u64) -> io::Result<Captured> {
        let PerfFileReader { mut perf_file, mut record_iter } = reader;
        if perf_file.is_stats() || self.events.is_empty() || self.events.len() > u16::MAX.into() {
            return Err(io::Error::other("it holds counts, and no samples"));
        }
        let attributes = perf_file.event_attributes();
        if attributes.len() > 1 && attributes[0].attr.sample_format.contains(SampleFormat::READ) {
            warn!(
                "of a group that was sampled with `:S`, only the leader is read; `perf report` \
                 has the others"
            );
        }
        let (mut unreadable, mut lost_samples) = (0u64, 0u64);
        loop {
            match record_iter.next_record(&mut perf_file) {
                Ok(Some(PerfFileRecord::EventRecord { record, .. }))
                    if sizes::has_overlong_build_id(&record) =>
                {
                    unreadable += 1;
                }
                Ok(Some(PerfFileRecord::EventRecord { attr_index, record })) => {
                    let mut body = Vec::new();
                    let (record, count) = counts::take_out(&record, read_format, &mut body);
                    match record.parse() {
                        Ok(EventRecord::Sample(sample)) => self.add(attr_index, &sample, count),
                        Ok(EventRecord::Lost(lost)) => {
                            self.lost = self.lost.saturating_add(lost.count);
                        }
                        _ if record.record_type.0 == abi::PERF_RECORD_LOST_SAMPLES => {
                            let count = record.data.as_slice().first_chunk().copied();
                            let count = count.filter(|_| record.misc & FILTERED_BY_BPF == 0);
                            lost_samples =
                                lost_samples.saturating_add(count.map_or(0, u64::from_le_bytes));
                        }
                        Ok(other) => {
                            let time = self.since_first(record.timestamp());
                            tasks::apply(&mut self.lineage, &other, time);
                            self.processes.apply(&other, record.misc);
                        }
                        Err(_) => unreadable += 1,
                    }
                }
                Ok(Some(PerfFileRecord::UserRecord(_))) => {}
                Ok(None) => break,
                Err(cause) => {
                    break warn!("the file is damaged ({cause}); this is what came before");
                }
            }
        }
        // At its end, perf writes `LOST_SAMPLES` records that include the `LOST` counts.
        self.lost = self.lost.max(lost_samples);
        if unreadable > 0 {
            warn!("{unreadable} of the file's records are damaged, and left out");
        }
        Ok(self.finish(&perf_file))
    }

    fn add(&mut self, index: usize, sample: &SampleRecord, count: Option<u64>) {
        let own = sample.id.and_then(|id| self.ids.binary_search_by_key(&id, |it| it.0).ok());
        let index = own.map_or(index, |at| self.ids[at].1).min(self.events.len() - 1);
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
            cpu: sample.cpu.map(Cpu),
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

    fn finish(mut self, file: &PerfFile) -> Captured {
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
        events[0].lost = Some(Losses { ring_full: self.lost, ..Losses::default() });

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
        PerfEventType::Hardware(HardwareEventId::CpuCycles, _) => Some("cycles"),
        PerfEventType::Hardware(HardwareEventId::Instructions, _) => Some("instructions"),
        PerfEventType::Hardware(HardwareEventId::CacheMisses, _) => Some("cache-misses"),
        PerfEventType::Hardware(HardwareEventId::BranchMisses, _) => Some("branch-misses"),
        PerfEventType::Software(SoftwareCounterType::PageFaults) => Some("page-faults"),
        PerfEventType::Software(SoftwareCounterType::ContextSwitches) => Some("context-switches"),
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
