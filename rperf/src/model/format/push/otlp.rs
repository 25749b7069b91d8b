//! OpenTelemetry's profiles, in the layout of OTLP 1.10. Entry 0 of each table is its zero value.

use prost::Message;

use super::series::{Encoded, SeriesPart, Strings, id_of};

/// Declares messages, of which only the fields that rperf uses are here.
macro_rules! messages {
    ($($name:ident { $($field:ident: $kind:ty = ($($form:tt)*),)* })*) => {$(
        #[derive(Message)]
        struct $name { $(#[prost($($form)*)] $field: $kind,)* }
    )*};
}

messages! {
    ExportRequest {
        resource_profiles: Vec<ResourceProfiles> = (message, repeated, tag = "1"),
        dictionary: Dictionary = (message, required, tag = "2"),
    }
    ResourceProfiles {
        resource: Resource = (message, required, tag = "1"),
        scope_profiles: Vec<ScopeProfiles> = (message, repeated, tag = "2"),
    }
    Resource {
        attributes: Vec<KeyValue> = (message, repeated, tag = "1"),
    }
    KeyValue {
        key: String = (string, tag = "1"),
        value: AnyValue = (message, required, tag = "2"),
    }
    AnyValue {
        string_value: Option<String> = (string, optional, tag = "1"),
    }
    ScopeProfiles {
        scope: Scope = (message, required, tag = "1"),
        profiles: Vec<Profile> = (message, repeated, tag = "2"),
    }
    Scope {
        name: String = (string, tag = "1"),
        version: String = (string, tag = "2"),
    }
    Profile {
        sample_type: ValueType = (message, required, tag = "1"),
        samples: Vec<Sample> = (message, repeated, tag = "2"),
        time_unix_nano: u64 = (fixed64, tag = "3"),
        duration_nano: u64 = (uint64, tag = "4"),
        period_type: ValueType = (message, required, tag = "5"),
        period: i64 = (int64, tag = "6"),
        id: Vec<u8> = (bytes = "vec", tag = "7"),
    }
    ValueType {
        kind: i32 = (int32, tag = "1"),
        unit: i32 = (int32, tag = "2"),
    }
    Sample {
        stack_index: i32 = (int32, tag = "1"),
        values: Vec<i64> = (int64, repeated, tag = "4"),
    }
    Dictionary {
        mappings: Vec<Mapping> = (message, repeated, tag = "1"),
        locations: Vec<Location> = (message, repeated, tag = "2"),
        functions: Vec<Function> = (message, repeated, tag = "3"),
        links: Vec<()> = (message, repeated, tag = "4"),
        strings: Vec<String> = (string, repeated, tag = "5"),
        attributes: Vec<Attribute> = (message, repeated, tag = "6"),
        stacks: Vec<Stack> = (message, repeated, tag = "7"),
    }
    Mapping {
        filename: i32 = (int32, tag = "4"),
        attribute_indices: Vec<i32> = (int32, repeated, tag = "5"),
    }
    Location {
        mapping_index: i32 = (int32, tag = "1"),
        address: u64 = (uint64, tag = "2"),
        lines: Vec<Line> = (message, repeated, tag = "3"),
    }
    Line {
        function_index: i32 = (int32, tag = "1"),
        number: i64 = (int64, tag = "2"),
    }
    Function {
        name: i32 = (int32, tag = "1"),
        filename: i32 = (int32, tag = "3"),
    }
    Attribute {
        key: i32 = (int32, tag = "1"),
        value: Option<AnyValue> = (message, optional, tag = "2"),
    }
    Stack {
        location_indices: Vec<i32> = (int32, repeated, tag = "1"),
    }
    ExportResponse {
        partial_success: Option<PartialSuccess> = (message, optional, tag = "1"),
    }
    PartialSuccess {
        rejected_profiles: i64 = (int64, tag = "1"),
        error_message: String = (string, tag = "2"),
    }
    Status {
        message: String = (string, tag = "2"),
    }
}

/// The names that OpenTelemetry's conventions have for rperf's labels.
const ATTRIBUTES: [(&str, &str); 6] = [
    ("service_name", "service.name"),
    ("host", "host.name"),
    ("command", "process.executable.name"),
    ("container", "container.id"),
    ("pod", "k8s.pod.name"),
    ("namespace", "k8s.namespace.name"),
];

pub fn request(part: &SeriesPart) -> Encoded {
    let (series, mut strings) = (part.series, Strings::new());
    let unit = strings.index(&series.kind.unit);
    let samples = part.stacks.iter().zip(1..);
    let profile = Profile {
        sample_type: ValueType { kind: strings.index(&series.kind.sample_type), unit },
        samples: samples
            .map(|((_, weight), stack_index)| Sample { stack_index, values: vec![*weight] })
            .collect(),
        time_unix_nano: series.start.as_nanos() as u64,
        duration_nano: series.duration.as_nanos() as u64,
        period_type: ValueType { kind: strings.index(&series.kind.period_type), unit },
        period: series.kind.period.cast_signed(),
        id: Vec::new(),
    };
    let mut attributes = series.labels.clone();
    for (own, usual) in ATTRIBUTES {
        // The user may have given it by its usual name.
        if let Some(value) = attributes.remove(own) {
            attributes.entry(usual.into()).or_insert(value);
        }
    }
    let attributes =
        attributes.into_iter().map(|(key, value)| KeyValue { key, value: text(&value) });
    let scope = Scope { name: "rperf".into(), version: env!("CARGO_PKG_VERSION").into() };
    let resource = ResourceProfiles {
        resource: Resource::default(),
        scope_profiles: vec![ScopeProfiles { scope, profiles: vec![profile] }],
    };
    let mut request =
        ExportRequest { resource_profiles: vec![resource], dictionary: dictionary(part, strings) };
    let id = id_of(series, &request.encode_to_vec());
    request.resource_profiles[0].scope_profiles[0].profiles[0].id = id.into();
    request.resource_profiles[0].resource.attributes = attributes.collect();
    let body = request.encode_to_vec();
    Encoded { id, unpacked: body.len(), body }
}

fn text(value: &str) -> AnyValue {
    AnyValue { string_value: Some(value.into()) }
}

fn dictionary<'a>(part: &SeriesPart<'a>, mut strings: Strings<'a>) -> Dictionary {
    fn after_zero<T: Default>(items: impl Iterator<Item = T>) -> Vec<T> {
        [T::default()].into_iter().chain(items).collect()
    }
    let entry = |index: usize| i32::try_from(index + 1).unwrap_or_default();
    let mut attributes = vec![Attribute::default()];
    let mappings = after_zero(part.modules.iter().map(|&[path, build_id]| {
        let attribute = (!build_id.is_empty()).then(|| {
            let key = strings.index("process.executable.build_id.gnu");
            attributes.push(Attribute { key, value: Some(text(build_id)) });
            entry(attributes.len() - 2)
        });
        Mapping {
            filename: strings.index(path),
            attribute_indices: attribute.into_iter().collect(),
        }
    }));
    let functions = part.functions.iter().map(|names| names.map(|name| strings.index(name)));
    let functions = after_zero(functions.map(|[name, filename]| Function { name, filename }));
    let locations = after_zero(part.locations.iter().map(|(module, address, lines)| {
        let lines = lines
            .iter()
            .map(|&(function, line)| Line { function_index: entry(function), number: line.into() });
        Location { mapping_index: entry(*module), address: *address, lines: lines.collect() }
    }));
    let stacks = part.stacks.iter().map(|(stack, _)| stack.iter().copied().map(entry).collect());
    let stacks = after_zero(stacks.map(|location_indices| Stack { location_indices }));
    let strings = strings.0.into_iter().map(str::to_owned).collect();
    Dictionary { mappings, locations, functions, links: vec![()], strings, attributes, stacks }
}

pub fn rejection(answer: &[u8]) -> Option<String> {
    let partial = ExportResponse::decode(answer).ok()?.partial_success?;
    (partial.rejected_profiles > 0).then_some(partial.error_message)
}

pub fn reason(answer: &[u8]) -> Option<String> {
    Some(Status::decode(answer).ok()?.message).filter(|message| !message.is_empty())
}
