//! Pyroscope's `push.v1`: a pprof profile with the labels of its series.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::series::{Encoded, SeriesPart, Strings, id_of};
use crate::model::format::pprof::proto;

#[derive(Message)]
struct PushRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<RawSeries>,
}

#[derive(Message)]
struct RawSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<RawSample>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct RawSample {
    #[prost(bytes = "vec", tag = "1")]
    raw_profile: Vec<u8>,
    #[prost(string, tag = "2")]
    id: String,
}

pub fn request(part: &SeriesPart) -> Encoded {
    let (profile, mut packer) = (pprof(part), GzEncoder::new(Vec::new(), Compression::fast()));
    let id = id_of(part.series, &profile);
    let raw_profile =
        packer.write_all(&profile).and_then(|()| packer.finish()).expect("it is in memory");
    // Else the store takes `alloc_space` for a running total, and subtracts the last one.
    let own = [("__delta__", "false"), ("__name__", &*part.series.kind.name)];
    let labels =
        own.into_iter().chain(part.series.labels.iter().map(|(name, value)| (&**name, &**value)));
    let labels =
        labels.map(|(name, value)| Label { name: name.into(), value: value.into() }).collect();
    let uuid = [0..4, 4..6, 6..8, 8..10, 10..16].map(|bytes| hex::encode(&id[bytes])).join("-");
    let series = RawSeries { labels, samples: vec![RawSample { raw_profile, id: uuid }] };
    Encoded {
        id,
        body: PushRequest { series: vec![series] }.encode_to_vec(),
        unpacked: profile.len(),
    }
}

fn pprof(part: &SeriesPart) -> Vec<u8> {
    let (mut strings, series) = (Strings::new(), part.series);
    let mut string = |text| i64::from(strings.index(text));
    let id = |index: usize| index as u64 + 1;
    let unit = string(&series.kind.unit);
    let mapping = part.modules.iter().zip(1..).map(|([path, build_id], id)| proto::Mapping {
        id,
        memory_limit: u64::MAX,
        filename: string(path),
        build_id: string(build_id),
        has_functions: true,
        ..Default::default()
    });
    let mapping = mapping.collect();
    let function = part.functions.iter().zip(1..).map(|([name, file], id)| proto::Function {
        id,
        name: string(name),
        system_name: string(name),
        filename: string(file),
    });
    let function = function.collect();
    let location = part.locations.iter().zip(1..).map(|((module, address, lines), own)| {
        let line = lines
            .iter()
            .map(|&(function, line)| proto::Line { function_id: id(function), line: line.into() });
        proto::Location {
            id: own,
            mapping_id: id(*module),
            address: *address,
            line: line.collect(),
        }
    });
    let mut profile = proto::Profile {
        sample_type: vec![proto::ValueType { kind: string(&series.kind.sample_type), unit }],
        period_type: Some(proto::ValueType { kind: string(&series.kind.period_type), unit }),
        period: series.kind.period.cast_signed(),
        time_nanos: series.start.as_nanos() as i64,
        duration_nanos: series.duration.as_nanos() as i64,
        mapping,
        function,
        location: location.collect(),
        ..Default::default()
    };
    profile.string_table = strings.0.iter().map(|text| text.as_bytes().into()).collect();
    let mut bytes = profile.encode_to_vec();
    for (stack, weight) in &part.stacks {
        let location_id = stack.iter().copied().map(id).collect();
        let sample = proto::Sample { location_id, value: vec![*weight], ..Default::default() };
        prost::encoding::message::encode(proto::SAMPLE, &sample, &mut bytes);
    }
    bytes
}
