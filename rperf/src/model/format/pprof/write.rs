//! Writes a recording.

use std::io::{self, BufWriter, Write};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;

use super::{VERSION, embedded_code, proto};
use crate::model::profile::rate::Rate;
use crate::model::profile::{CallGraph, Event, Losses, Profile, Sample, Slice};

pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    compressed(Compression::default(), out, |out| encode(profile, false, out))
}

/// A checkpoint, which additions may follow.
pub fn write_unfinished(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    compressed(Compression::fast(), out, |out| encode(profile, true, out))
}

/// Appends a checkpoint as a gzip member of its own, in a field that other readers skip.
pub fn write_addition(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut addition = Vec::new();
    encode(profile, true, &mut addition)?;
    let field = proto::Profile { additions: vec![addition], ..Default::default() };
    compressed(Compression::fast(), out, |out| out.write_all(&field.encode_to_vec()))
}

fn compressed(
    level: Compression,
    out: &mut dyn Write,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(GzEncoder::new(out, level));
    contents(&mut out)?;
    out.into_inner()?.finish().map(drop)
}

fn encode(profile: &Profile, is_unfinished: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut strings = Strings::default();
    strings.id("");

    // Sorted samples compress best.
    let mut samples: Vec<(&Slice, &Sample)> = profile
        .slices
        .iter()
        .flat_map(|slice| slice.samples.iter().map(move |sample| (slice, sample)))
        .collect();
    samples.sort_by_key(|(_, sample)| (sample.thread, sample.stack));
    // Concatenated protobuf messages merge, so the samples can be encoded in batches.
    for batch in samples.chunks(256) {
        let sample =
            batch.iter().map(|(slice, sample)| encode_sample(profile, slice, sample, &mut strings));
        out.write_all(
            &proto::Profile { sample: sample.collect(), ..Default::default() }.encode_to_vec(),
        )?;
    }
    let rperf = Some(proto::Extension { is_unfinished, ..encode_extension(profile) });
    out.write_all(&proto::Profile { rperf, ..encode_tables(profile, strings) }.encode_to_vec())
}

#[derive(Default)]
struct Strings<'a>(IndexSet<&'a str, foldhash::fast::RandomState>);

impl<'a> Strings<'a> {
    fn id(&mut self, text: &'a str) -> i64 {
        (self.0.insert_full(text).0 as u64).cast_signed()
    }

    fn text_label(&mut self, key: &'a str, text: &'a str) -> proto::Label {
        proto::Label { key: self.id(key), text: self.id(text), ..Default::default() }
    }

    /// With no unit, pprof would drop a label whose number is zero.
    fn number_label(&mut self, key: &'a str, number: i64, unit: &'a str) -> proto::Label {
        proto::Label { key: self.id(key), number, number_unit: self.id(unit), text: 0 }
    }

    fn value_type(&mut self, kind: &'a str, unit: &'a str) -> proto::ValueType {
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

fn encode_sample<'a>(
    profile: &'a Profile,
    slice: &Slice,
    sample: &Sample,
    strings: &mut Strings<'a>,
) -> proto::Sample {
    let thread = &profile[sample.thread];
    let mut label = vec![
        strings.text_label("comm", &thread.comm),
        strings.number_label("pid", thread.pid.0.into(), "id"),
        strings.number_label("tid", thread.tid.0.into(), "id"),
    ];
    label.extend(thread.process.as_deref().map(|name| strings.text_label("process", name)));
    label.extend(thread.cgroup.as_deref().map(|path| strings.text_label("cgroup", path)));
    label.extend(thread.cmdline.as_deref().map(|line| strings.text_label("cmdline", line)));
    label.extend(thread.state.map(|state| strings.text_label("state", state.name())));
    label.extend(sample.cpu.map(|cpu| strings.number_label("cpu", cpu.0.into(), "id")));
    label.push(strings.number_label("slice", nanoseconds(slice.time.start), "nanoseconds"));
    let mut value = vec![0; 1 + profile.events.len()];
    value[0] = sample.count.cast_signed();
    value[1 + usize::from(sample.event.0)] = sample.weight.cast_signed();
    proto::Sample {
        location_id: profile[sample.stack].iter().map(|location| id(location.0)).collect(),
        value,
        label,
    }
}

fn encode_tables<'a>(profile: &'a Profile, mut strings: Strings<'a>) -> proto::Profile {
    let header = &profile.header;
    let weights = profile.events.iter().map(|event| strings.value_type(&event.name, &event.unit));
    let mut sample_type: Vec<proto::ValueType> = weights.collect();
    let weight = sample_type[0];
    sample_type.insert(0, strings.value_type("samples", "count"));
    let location = (1..).zip(&profile.locations).map(|(location_id, location)| proto::Location {
        id: location_id,
        mapping_id: id(location.module.0),
        address: location.offset,
        line: (location.lines.iter())
            .map(|line| proto::Line { function_id: id(line.function.0), line: line.number.into() })
            .collect(),
    });
    let function = (1..).zip(&profile.functions).map(|(id, function)| proto::Function {
        id,
        name: strings.id(&function.name),
        system_name: strings.id(&function.mangled),
        filename: strings.id(&function.source_file),
    });
    proto::Profile {
        sample: Vec::new(),
        function: function.collect(),
        location: location.collect(),
        mapping: encode_mappings(profile, &mut strings),
        sample_type,
        default_sample_type: weight.kind,
        period_type: Some(weight),
        period: profile.events[0].period().unwrap_or(0).cast_signed(),
        time_nanos: (header.started)
            .and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok())
            .map_or(0, nanoseconds),
        duration_nanos: nanoseconds(header.duration),
        drop_frames: 0,
        keep_frames: 0,
        rperf: None,
        additions: Vec::new(),
        string_table: strings.0.into_iter().map(Vec::from).collect(),
    }
}

/// Each mapping starts at address and offset zero, so that a location's address is its offset.
fn encode_mappings<'a>(profile: &'a Profile, strings: &mut Strings<'a>) -> Vec<proto::Mapping> {
    let mut mappings: Vec<proto::Mapping> = (1..)
        .zip(&profile.modules)
        .map(|(id, module)| proto::Mapping {
            id,
            filename: strings.id(&module.path),
            build_id: strings.id(&module.build_id),
            has_functions: true,
            ..Default::default()
        })
        .collect();
    for location in &profile.locations {
        let mapping = &mut mappings[location.module.0 as usize];
        mapping.memory_limit = mapping.memory_limit.max(location.offset.saturating_add(1));
        let has_dwarf = location.lines.iter().any(|line| line.number != 0);
        mapping.has_filenames |= has_dwarf;
        mapping.has_line_numbers |= has_dwarf;
        mapping.has_inline_frames |= has_dwarf;
    }
    // pprof takes the first mapping for the main program.
    mappings.sort_by_key(|mapping| {
        let module = &profile.modules[mapping.id as usize - 1];
        (module.path.starts_with('['), module.name().contains(".so"))
    });
    mappings
}

fn encode_extension(profile: &Profile) -> proto::Extension {
    let header = &profile.header;
    let modules = || (1..).zip(&profile.modules);
    let embedded_code = profile.embedded_code.iter().filter_map(|kept| {
        let (id, _) = modules().find(|(_, module)| **module == kept.module)?;
        Some(embedded_code::encode(kept, id))
    });
    let (first, usage) = (encode_event(&profile.events[0]), header.usage.unwrap_or_default());
    proto::Extension {
        version: VERSION,
        target: header.target.clone(),
        frequency: first.frequency,
        lost: first.lost,
        more_events: profile.events[1..].iter().map(encode_event).collect(),
        cpus: usage.cpus,
        busy_cpus: usage.busy,
        stolen_cpus: usage.stolen,
        call_graph: header.call_graph.map(CallGraph::name).unwrap_or_default().to_owned(),
        cpu_speed: header.cpu_speed.unwrap_or(0),
        process_cpus: header.cost.unwrap_or_default().process,
        program_cpus: header.cost.unwrap_or_default().program,
        half_life_nanos: header.half_life.unwrap_or_default().as_nanos() as u64,
        is_unfinished: false,
        is_partial: header.is_partial,
        failed_at_once: header.failed_at_once,
        with_idle: header.with_idle,
        slice_ends: profile.slices.iter().map(|slice| slice.time.end.as_nanos() as u64).collect(),
        biases: modules().filter_map(|(id, module)| Some((id, module.bias?))).collect(),
        embedded_code: embedded_code.collect(),
        is_exact: first.is_exact,
        kernel_mappings: modules()
            .filter(|(_, module)| module.is_kernel)
            .map(|(id, _)| id)
            .collect(),
        function_starts: profile.functions.iter().map(|function| function.start).collect(),
    }
}

fn encode_event(event: &Event) -> proto::Event {
    let lost = event.lost.into_iter().flat_map(Losses::by_cause);
    proto::Event {
        frequency: if let Some(Rate::Frequency(hertz)) = event.rate { hertz } else { 0 },
        period: event.period().unwrap_or(0),
        is_exact: event.is_exact,
        lost: lost.map(|(cause, count)| (cause.to_owned(), count)).collect(),
    }
}
