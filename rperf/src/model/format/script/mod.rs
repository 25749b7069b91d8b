//! Reads the text of `perf script`, a line at a time.

mod frames;
mod line;

use std::io::{self, BufRead, Read};
use std::time::Duration;

use foldhash::HashMap;
use log::warn;

use self::frames::FrameParser;
use self::line::{FrameLine, SampleLine};
use crate::base::units::{Cpu, Pid};
use crate::model::edit::builder::ProfileBuilder;
use crate::model::profile::{
    Bound, COUNT, Event, EventId, Header, NANOSECONDS, Offset, PackedCpu, Profile, Sample, Slice,
    StackId, Thread, ThreadId,
};

const SLICE: Duration = Duration::from_millis(100);
/// Past this many samples in all slices, the slices are merged in pairs.
const MOST_SAMPLES: usize = 1 << 19;
/// In a text with no more samples than this, each keeps its own time.
const MOST_TIMED: u64 = 1 << 16;
const LONGEST_LINE: u64 = 1 << 20;
const MOST_EVENTS: usize = 1024;

/// Whether a text starts as that of `perf script` does.
pub fn is_script(start: &str) -> bool {
    let mut lines = start.lines().filter(|line| !is_skipped(line) && !line.trim().is_empty());
    let Some(first) = lines.next() else { return false };
    let is_frame = |line: &str| line.starts_with('\t') && FrameLine::parse(line).is_some();
    let heading = SampleLine::parse(first);
    heading.is_certain()
        || heading.frame.is_some()
        || is_frame(first)
        || lines.next().is_some_and(is_frame)
}

/// Comments, the records of `--show-mmap-events` and the like, the fields after a call chain, and the
/// numbered lines of `-F srccode`.
fn is_skipped(line: &str) -> bool {
    let is_field = line.strip_prefix(' ').is_some_and(line::is_trailing);
    let number = line.strip_prefix('|').and_then(|it| it.split(' ').next());
    let is_code = number.is_some_and(|it| it.parse::<u32>().is_ok());
    is_code || line == "#" || line.starts_with("# ") || line.contains("PERF_RECORD_") || is_field
}

/// An error of the kind `InvalidData` tells the line.
pub fn read(mut text: impl BufRead) -> io::Result<Profile> {
    let (mut reader, mut bytes, mut number) = (Reader::default(), Vec::new(), 0u64);
    loop {
        bytes.clear();
        let length = (&mut text).take(LONGEST_LINE).read_until(b'\n', &mut bytes)?;
        number += 1;
        let fault = |what: &str| {
            io::Error::new(io::ErrorKind::InvalidData, format!("line {number} {what}"))
        };
        let line = bytes.trim_ascii_end();
        if length == 0 {
            return reader.finish();
        } else if length as u64 == LONGEST_LINE {
            return Err(fault("is longer than 1 MiB"));
        } else if !bytes.ends_with(b"\n") && reader.is_cut(line) {
            warn!("the file is cut short, so its last sample is left out");
            return reader.finish();
        } else if !reader.add(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)) {
            return Err(fault("is neither a sample nor a frame of `perf script`"));
        } else if reader.events.len() > MOST_EVENTS {
            return Err(fault("has yet another event, of over a thousand"));
        }
    }
}

/// A sample whose frames are being read. Its stack is not yet set.
struct Open {
    sample: Sample,
    /// Whether its one frame was on its own line.
    is_flat: bool,
}

#[derive(Default)]
struct Reader {
    builder: ProfileBuilder,
    frames: FrameParser,
    events: Vec<Event>,
    /// By their ids, those under each name.
    threads: HashMap<[u32; 2], Vec<ThreadId>>,
    open: Option<Open>,
    /// The first sample's time, and the latest from that.
    first: Option<u64>,
    latest: Duration,
    /// The sums of the slice that holds the latest time.
    sums: HashMap<(u16, ThreadId, Option<PackedCpu>, StackId), Sample>,
    /// That slice's samples that are not among the sums.
    timed: Vec<Sample>,
    samples: u64,
    slices: Vec<Slice>,
    bound: Bound<MOST_SAMPLES>,
    /// Whether the last whole frame had its file.
    has_dsos: bool,
    /// Whether the samples have times or events.
    has_fields: bool,
}

impl Reader {
    /// Says whether the line makes sense.
    fn add(&mut self, bytes: &[u8]) -> bool {
        let is_chained = self.open.as_ref().is_some_and(|open| !open.is_flat);
        if is_chained && self.frames.add_known(bytes) {
            return true;
        }
        let line = &*String::from_utf8_lossy(bytes);
        if line.is_empty() {
            self.close();
            return true;
        } else if line.starts_with('\t') {
            match &mut self.open {
                None => self.begin(&SampleLine::default()),
                // What looked like its one frame was the data's address, of `-F addr`.
                Some(open) if open.is_flat => {
                    open.is_flat = false;
                    self.frames.current.clear();
                }
                Some(_) => {}
            }
            return self.add_frame(line);
        } else if is_skipped(line) || self.frames.add_source(line, &mut self.builder) {
            return true;
        }
        let heading = SampleLine::parse(line);
        // A text that was pasted may have lost its tabs.
        let is_frame = heading.is_bare() || !heading.is_certain() && line.ends_with(')');
        if is_chained && is_frame && self.add_frame(line) {
            return true;
        }
        // Any text could be a command's name, so that will do only where no sample has more.
        if !heading.is_certain()
            && (self.has_fields || heading.frame.is_none() && self.open.is_some())
        {
            return false;
        }
        self.has_fields = heading.is_certain();
        self.begin(&heading);
        heading.frame.is_none_or(|frame| self.add_frame(frame))
    }

    fn add_frame(&mut self, line: &str) -> bool {
        self.has_dsos = line.ends_with(')');
        self.frames.add(line, &mut self.builder)
    }

    /// Whether a last line that has no end is incomplete. If so, its sample is dropped.
    fn is_cut(&mut self, line: &[u8]) -> bool {
        let is_cut = self.has_dsos && !line.ends_with(b")");
        self.open.take_if(|open| is_cut && !open.is_flat);
        is_cut
    }

    fn begin(&mut self, heading: &SampleLine) {
        self.close();
        self.samples += 1;
        if self.samples == MOST_TIMED + 1 {
            self.forget_times();
        }
        let mut offset = None;
        if let Some(time) = heading.time {
            let time = Duration::from_nanos(time.saturating_sub(*self.first.get_or_insert(time)));
            self.advance(time);
            if self.samples <= MOST_TIMED {
                offset = Offset::of(time.saturating_sub(self.slice_start()));
            }
        }
        let name = heading.event.unwrap_or("samples");
        let event = self.events.iter().position(|event| event.name == name).unwrap_or_else(|| {
            let is_time = heading.period.is_some()
                && ["cpu-clock", "task-clock"].iter().any(|it| name.starts_with(it));
            let unit = if is_time { NANOSECONDS } else { COUNT }.into();
            self.events.push(Event {
                name: name.into(),
                unit,
                rate: None,
                lost: None,
                is_exact: false,
            });
            self.events.len() - 1
        });
        let ids = heading.ids.unwrap_or_default();
        let known = self.threads.entry(ids).or_default();
        let recent =
            known.iter().rev().take(8).find(|&&id| self.builder.profile[id].comm == heading.comm);
        let thread = recent.copied().unwrap_or_else(|| {
            *known.push_mut(self.builder.thread(Thread::new(
                Pid(ids[0]),
                Pid(ids[1]),
                heading.comm.into(),
            )))
        });
        let sample = Sample {
            event: EventId(event as u16),
            stack: StackId(0),
            thread,
            cpu: heading.cpu.map(Cpu).and_then(PackedCpu::of),
            count: 1,
            weight: heading.period.unwrap_or(1),
            offset,
        };
        self.open = Some(Open { sample, is_flat: heading.frame.is_some() });
    }

    fn close(&mut self) {
        let Some(Open { sample, .. }) = self.open.take() else { return };
        let stack = self.frames.take_stack(&mut self.builder);
        if sample.offset.is_some() {
            self.timed.push(Sample { stack, ..sample });
            return;
        }
        let empty = Sample { stack, count: 0, weight: 0, ..sample };
        let sum =
            self.sums.entry((sample.event.0, sample.thread, sample.cpu, stack)).or_insert(empty);
        (sum.count, sum.weight) = (sum.count + 1, sum.weight.saturating_add(sample.weight));
    }

    /// From here on, memory grows only with the distinct stacks.
    fn forget_times(&mut self) {
        self.timed.iter_mut().for_each(|sample| sample.offset = None);
        self.slices = self.slices.chunks(1).map(Slice::merged).collect();
        self.bound.recount(&self.slices);
    }

    fn slice_start(&self) -> Duration {
        self.slices.last().map_or(Duration::ZERO, |last| last.time.end)
    }

    fn advance(&mut self, time: Duration) {
        let start_of = |time: Duration| {
            time.saturating_sub(Duration::from_nanos((time.as_nanos() % SLICE.as_nanos()) as u64))
        };
        let end = start_of(self.latest) + SLICE;
        if time >= end {
            self.end_slice(end);
            if start_of(time) > end {
                self.end_slice(start_of(time));
            }
        }
        self.latest = self.latest.max(time);
    }

    fn end_slice(&mut self, end: Duration) {
        let mut samples = std::mem::take(&mut self.timed);
        samples.extend(self.sums.drain().map(|(_, sum)| sum));
        let slice = Slice::new(self.slice_start()..end, samples);
        for sample in &slice.samples {
            self.bound.count(sample);
        }
        self.slices.push(slice);
        self.bound.keep(&mut self.slices, |slices| {
            *slices = slices.chunks(2).map(Slice::merged).collect();
        });
    }

    fn finish(mut self) -> io::Result<Profile> {
        self.close();
        if self.events.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.end_slice(
            self.first.map_or(Duration::ZERO, |_| self.latest + Duration::from_nanos(1)),
        );
        let header = Header { duration: self.latest, with_idle: true, ..Header::default() };
        let mut profile = self.builder.finish(header, self.events, self.slices);
        frames::shorten_names(&mut profile);
        Ok(profile)
    }
}
