//! Writes a recording.
//!
//! Concatenated protobuf messages merge: lists are joined, and a later value replaces an earlier. So
//! a recording is written piece by piece, and a checkpoint adds to it only what is new.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;
use prost::encoding::{bytes, message};

use super::extension::{self, Written};
use super::proto::{LABEL, LOCATION, SAMPLE};
use super::timeline::Encoder;
use super::{VERSION, proto};
use crate::model::profile::{Profile, Sample, Thread};

/// Neighbouring samples are so alike that the default level, in twice the time, saves only 5%.
const LEVEL: u32 = 3;

/// The compressor is given this many bytes at a time.
const BATCH: usize = 1 << 16;

pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    Writer::default().write(profile, false, GzEncoder::new(out, Compression::new(LEVEL)))
}

/// Remembers what a file holds.
#[derive(Default)]
pub struct Writer {
    strings: IndexSet<Box<str>, foldhash::fast::RandomState>,
    written: Written,
}

impl Writer {
    /// Writes a checkpoint as a gzip member. After the first, `profile` has the samples since the last,
    /// and tables that begin with those of the last.
    pub fn write_checkpoint(&mut self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        self.write(profile, true, GzEncoder::new(out, Compression::fast()))
    }

    fn write(
        &mut self,
        profile: &Profile,
        is_unfinished: bool,
        mut out: GzEncoder<&mut dyn Write>,
    ) -> io::Result<()> {
        self.id("");
        let mut batch = Vec::with_capacity(2 * BATCH);
        let mut flush = |batch: &mut Vec<u8>, least: usize| {
            if batch.len() < least { Ok(()) } else { out.write_all(batch).map(|()| batch.clear()) }
        };
        let timeline = self.write_samples(profile, &mut batch, &mut flush)?;
        let mut encoded = proto::Location::default();
        for (index, location) in (0..).zip(&profile.locations).skip(self.written.locations) {
            (encoded.id, encoded.mapping_id, encoded.address) =
                (id(index), id(location.module.0), location.offset);
            encoded.line.clear();
            encoded.line.extend((location.lines.iter()).map(|line| proto::Line {
                function_id: id(line.function.0),
                line: line.number.into(),
            }));
            message::encode(LOCATION, &encoded, &mut batch);
            flush(&mut batch, BATCH)?;
        }
        let mut rperf = extension::encode(profile, self.written, timeline);
        if is_unfinished {
            (rperf.version, rperf.is_unfinished) = (VERSION, true);
        }
        proto::Profile { rperf: Some(rperf), ..self.encode_tables(profile) }.encode(&mut batch)?;
        flush(&mut batch, 0)?;
        self.written = Written {
            modules: profile.modules.len(),
            functions: profile.functions.len(),
            locations: profile.locations.len(),
            strings: self.strings.len(),
        };
        out.finish().map(drop)
    }

    fn write_samples(
        &mut self,
        profile: &Profile,
        batch: &mut Vec<u8>,
        flush: &mut dyn FnMut(&mut Vec<u8>, usize) -> io::Result<()>,
    ) -> io::Result<Encoder> {
        // Each sample's stack, slice and index there, by its thread.
        let mut counts = vec![0; profile.threads.len()];
        profile.samples().for_each(|sample| counts[sample.thread.0 as usize] += 1);
        let mut by_thread: Vec<Vec<[u32; 3]>> =
            counts.into_iter().map(Vec::with_capacity).collect();
        for (at, slice) in (0..).zip(&profile.slices) {
            for (index, sample) in (0..).zip(&slice.samples) {
                by_thread[sample.thread.0 as usize].push([sample.stack.0, at, index]);
            }
        }
        let cpu_label =
            profile.samples().any(|it| it.cpu.is_some()).then(|| self.number_label("cpu", 0, "id"));
        let slice_label = self.number_label("slice", 0, "nanoseconds");
        let (mut encoded, mut body) = (proto::Sample::default(), Vec::new());
        let (mut timeline, has_timeline) = (Encoder::default(), profile.has_timeline());
        let sample_at =
            |&[_, at, index]: &[u32; 3]| &profile.slices[at as usize].samples[index as usize];
        // The samples of a timeline that differ only in their times are one in the file.
        let key = |place: &[u32; 3]| {
            let Sample { stack, event, cpu, offset, .. } = *sample_at(place);
            (stack, place[1], event, cpu, offset.is_some())
        };
        for (thread, mut order) in
            profile.threads.iter().zip(by_thread).filter(|(_, it)| !it.is_empty())
        {
            let thread_labels = self.encode_labels(thread);
            // Its stacks compress best in the order in which they were first seen.
            order.sort_unstable();
            for alike in order.chunk_by_mut(|a, b| has_timeline && a[..2] == b[..2]) {
                // They come in long runs that are in order, which only the stable sort gains from.
                alike.sort_by_key(|place| (key(place), sample_at(place).offset));
            }
            for alike in order.chunk_by(|a, b| has_timeline && key(a) == key(b)) {
                let start = profile.slices[alike[0][1] as usize].time.start;
                let sum = |of: fn(&Sample) -> u64| {
                    alike.iter().map(sample_at).map(of).fold(0, u64::saturating_add)
                };
                let (count, weight) = (sum(|it| it.count), sum(|it| it.weight));
                let sample = Sample { count, weight, ..*sample_at(&alike[0]) };
                encoded.more_times = sample.offset.map(|_| {
                    timeline.add(alike.iter().map(sample_at), thread.is_waiting());
                    (alike.len() as u64).wrapping_sub(count).cast_signed()
                });
                encoded.location_id.clear();
                encoded
                    .location_id
                    .extend(profile[sample.stack].iter().map(|location| id(location.0)));
                let unfolded = profile.unfolded.get(sample.stack.0 as usize).into_iter().flatten();
                encoded.unfolded_id.clear();
                encoded.unfolded_id.extend(unfolded.map(|location| id(location.0)));
                encoded.value.clear();
                encoded.value.resize(1 + profile.events.len(), 0);
                encoded.value[0] = sample.count.cast_signed();
                encoded.value[1 + usize::from(sample.event.0)] = sample.weight.cast_signed();
                body.clear();
                encoded.encode_raw(&mut body);
                body.extend_from_slice(&thread_labels);
                if let Some((label, cpu)) = cpu_label.zip(sample.cpu) {
                    message::encode(
                        LABEL,
                        &proto::Label { number: cpu.get().0.into(), ..label },
                        &mut body,
                    );
                }
                message::encode(
                    LABEL,
                    &proto::Label { number: nanoseconds(start), ..slice_label },
                    &mut body,
                );
                bytes::encode(SAMPLE, &body, batch);
                flush(batch, BATCH)?;
            }
        }
        Ok(timeline)
    }

    /// As the start of a sample's labels.
    fn encode_labels(&mut self, thread: &Thread) -> Vec<u8> {
        let mut label = vec![
            self.text_label("comm", &thread.comm),
            self.number_label("pid", thread.pid.0.into(), "id"),
            self.number_label("tid", thread.tid.0.into(), "id"),
        ];
        label.extend(thread.process.as_deref().map(|name| self.text_label("process", name)));
        label.extend(thread.cgroup.as_deref().map(|path| self.text_label("cgroup", path)));
        label.extend(thread.pod.as_deref().map(|pod| self.text_label("pod", pod)));
        label.extend(thread.cmdline.as_deref().map(|line| self.text_label("cmdline", line)));
        label.extend(thread.state.map(|state| self.text_label("state", state.name())));
        if let Some(waker) = &thread.waker {
            let frames: Vec<String> = waker.frames.iter().map(|it| it.replace('\n', " ")).collect();
            label.extend([
                self.text_label("waker", &waker.comm),
                self.number_label("waker_pid", waker.pid.0.into(), "id"),
                self.number_label("waker_tid", waker.tid.0.into(), "id"),
                self.text_label("waker_site", &waker.site),
                self.text_label("waker_stack", &frames.join("\n")),
            ]);
        }
        proto::Sample { label, ..Default::default() }.encode_to_vec()
    }

    /// All but the samples, the locations and rperf's own fields.
    fn encode_tables(&mut self, profile: &Profile) -> proto::Profile {
        let functions = (1..).zip(&profile.functions).skip(self.written.functions);
        let function = functions.map(|(id, function)| proto::Function {
            id,
            name: self.id(&function.name),
            system_name: self.id(&function.mangled),
            filename: self.id(&function.source_file),
        });
        let (function, mapping) = (function.collect(), self.encode_mappings(profile));
        // pprof takes a second start time for a second profile, and refuses the file.
        let head = (self.written.strings == 0).then(|| self.encode_head(profile));
        let strings = self.strings.iter().skip(self.written.strings);
        proto::Profile {
            function,
            mapping,
            duration_nanos: nanoseconds(profile.header.duration),
            string_table: strings.map(|text| text.as_bytes().to_vec()).collect(),
            ..head.unwrap_or_default()
        }
    }

    /// The fields that no checkpoint changes.
    fn encode_head(&mut self, profile: &Profile) -> proto::Profile {
        let weights = profile.events.iter().map(|event| self.value_type(&event.name, &event.unit));
        let mut sample_type: Vec<proto::ValueType> = weights.collect();
        let weight = sample_type[0];
        sample_type.insert(0, self.value_type("samples", "count"));
        proto::Profile {
            sample_type,
            default_sample_type: weight.kind,
            period_type: Some(weight),
            period: profile.events[0].period().unwrap_or(0).cast_signed(),
            time_nanos: (profile.header.started)
                .and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok())
                .map_or(0, nanoseconds),
            ..Default::default()
        }
    }

    /// Each mapping starts at address and offset zero, so that a location's address is its offset.
    fn encode_mappings(&mut self, profile: &Profile) -> Vec<proto::Mapping> {
        let Written { modules, locations, .. } = self.written;
        let mappings =
            (1..).zip(&profile.modules).skip(modules).map(|(id, module)| proto::Mapping {
                id,
                filename: self.id(&module.path),
                build_id: self.id(&module.build_id),
                has_functions: true,
                ..Default::default()
            });
        let mut mappings: Vec<proto::Mapping> = mappings.collect();
        for location in &profile.locations[locations..] {
            let Some(index) = (location.module.0 as usize).checked_sub(modules) else { continue };
            let mapping = &mut mappings[index];
            mapping.memory_limit = mapping.memory_limit.max(location.offset.saturating_add(1));
            let has_dwarf = location.lines.iter().any(|line| line.number != 0);
            mapping.has_filenames |= has_dwarf;
            mapping.has_line_numbers |= has_dwarf;
            mapping.has_inline_frames |= has_dwarf;
        }
        // pprof takes the first mapping for the main program.
        mappings.sort_by_cached_key(|mapping| {
            let module = &profile.modules[mapping.id as usize - 1];
            (!module.is_file(), module.name().contains(".so"))
        });
        mappings
    }

    fn id(&mut self, text: &str) -> i64 {
        let index = self.strings.get_index_of(text);
        (index.unwrap_or_else(|| self.strings.insert_full(text.into()).0) as u64).cast_signed()
    }

    fn text_label(&mut self, key: &str, text: &str) -> proto::Label {
        proto::Label { key: self.id(key), text: self.id(text), ..Default::default() }
    }

    /// With no unit, pprof would drop a label whose number is zero.
    fn number_label(&mut self, key: &str, number: i64, unit: &str) -> proto::Label {
        proto::Label { key: self.id(key), number, number_unit: self.id(unit), text: 0 }
    }

    fn value_type(&mut self, kind: &str, unit: &str) -> proto::ValueType {
        proto::ValueType { kind: self.id(kind), unit: self.id(unit) }
    }
}

/// pprof's ids start at one.
fn id(index: u32) -> u64 {
    u64::from(index) + 1
}

fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos() as i64
}
