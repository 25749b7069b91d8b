//! The messages of pprof's `profile.proto`, and rperf's own. `docs/formats.md` tells their use.
//!
//! A string is an index into the profile's table of strings.

use std::collections::BTreeMap;

use prost::Message;

/// The numbers of the fields of [`Profile`] and [`Sample`] that are handled one value at a time.
pub const SAMPLE: u32 = 2;
pub const LOCATION: u32 = 4;
pub const LABEL: u32 = 3;

/// It lacks the samples, which decoded all at once would take ten times their size.
#[derive(Message)]
pub struct Profile {
    #[prost(message, repeated, tag = "1")]
    pub sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "3")]
    pub mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    pub location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    pub function: Vec<Function>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub string_table: Vec<Vec<u8>>,
    #[prost(int64, tag = "7")]
    pub drop_frames: i64,
    #[prost(int64, tag = "8")]
    pub keep_frames: i64,
    #[prost(int64, tag = "9")]
    pub time_nanos: i64,
    #[prost(int64, tag = "10")]
    pub duration_nanos: i64,
    #[prost(message, optional, tag = "11")]
    pub period_type: Option<ValueType>,
    #[prost(int64, tag = "12")]
    pub period: i64,
    #[prost(int64, tag = "14")]
    pub default_sample_type: i64,
    #[prost(message, optional, tag = "7270")]
    pub rperf: Option<Extension>,
    /// In version 1, the profiles that later checkpoints appended, in order.
    #[prost(bytes = "vec", repeated, tag = "7271")]
    pub additions: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Message)]
pub struct ValueType {
    #[prost(int64, tag = "1")]
    pub kind: i64,
    #[prost(int64, tag = "2")]
    pub unit: i64,
}

#[derive(Message)]
pub struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    pub location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    pub value: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    pub label: Vec<Label>,
    /// rperf's own: the stack with its interpreter's frames, if `location_id` lacks those.
    #[prost(uint64, repeated, tag = "7270")]
    pub unfolded_id: Vec<u64>,
    /// rperf's own: set if it has entries in the timeline, to how many more than its count.
    #[prost(sint64, optional, tag = "7271")]
    pub more_times: Option<i64>,
}

#[derive(Clone, Copy, Message)]
pub struct Label {
    #[prost(int64, tag = "1")]
    pub key: i64,
    #[prost(int64, tag = "2")]
    pub text: i64,
    #[prost(int64, tag = "3")]
    pub number: i64,
    #[prost(int64, tag = "4")]
    pub number_unit: i64,
}

#[derive(Message)]
#[expect(clippy::struct_excessive_bools, reason = "the format has them")]
pub struct Mapping {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub memory_start: u64,
    #[prost(uint64, tag = "3")]
    pub memory_limit: u64,
    #[prost(uint64, tag = "4")]
    pub file_offset: u64,
    #[prost(int64, tag = "5")]
    pub filename: i64,
    #[prost(int64, tag = "6")]
    pub build_id: i64,
    #[prost(bool, tag = "7")]
    pub has_functions: bool,
    #[prost(bool, tag = "8")]
    pub has_filenames: bool,
    #[prost(bool, tag = "9")]
    pub has_line_numbers: bool,
    #[prost(bool, tag = "10")]
    pub has_inline_frames: bool,
}

#[derive(Message)]
pub struct Location {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub mapping_id: u64,
    #[prost(uint64, tag = "3")]
    pub address: u64,
    #[prost(message, repeated, tag = "4")]
    pub line: Vec<Line>,
}

#[derive(Message)]
pub struct Line {
    #[prost(uint64, tag = "1")]
    pub function_id: u64,
    #[prost(int64, tag = "2")]
    pub line: i64,
}

#[derive(Message)]
pub struct Function {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(int64, tag = "2")]
    pub name: i64,
    #[prost(int64, tag = "3")]
    pub system_name: i64,
    #[prost(int64, tag = "4")]
    pub filename: i64,
}

/// rperf's own fields, which other pprof readers skip.
#[derive(Message)]
#[expect(clippy::struct_excessive_bools, reason = "they are the file's fields")]
pub struct Extension {
    #[prost(uint32, tag = "1")]
    pub version: u32,
    #[prost(string, tag = "2")]
    pub target: String,
    #[prost(uint64, tag = "3")]
    pub frequency: u64,
    #[prost(uint32, tag = "4")]
    pub cpus: u32,
    #[prost(double, tag = "5")]
    pub busy_cpus: f64,
    #[prost(bool, tag = "6")]
    pub with_idle: bool,
    #[prost(btree_map = "string, uint64", tag = "7")]
    pub lost: BTreeMap<String, u64>,
    #[prost(uint64, repeated, tag = "8")]
    pub slice_ends: Vec<u64>,
    #[prost(uint64, repeated, tag = "9")]
    pub kernel_mappings: Vec<u64>,
    #[prost(uint64, repeated, tag = "10")]
    pub function_starts: Vec<u64>,
    #[prost(double, tag = "11")]
    pub stolen_cpus: f64,
    #[prost(string, tag = "12")]
    pub call_graph: String,
    #[prost(message, repeated, tag = "13")]
    pub more_events: Vec<Event>,
    #[prost(btree_map = "uint64, uint64", tag = "14")]
    pub biases: BTreeMap<u64, u64>,
    #[prost(message, repeated, tag = "15")]
    pub embedded_code: Vec<EmbeddedCode>,
    #[prost(bool, tag = "16")]
    pub is_exact: bool,
    #[prost(uint64, tag = "17")]
    pub cpu_speed: u64,
    #[prost(double, tag = "18")]
    pub process_cpus: f64,
    #[prost(double, tag = "19")]
    pub program_cpus: f64,
    #[prost(uint64, tag = "20")]
    pub half_life_nanos: u64,
    #[prost(bool, tag = "21")]
    pub is_unfinished: bool,
    #[prost(bool, tag = "22")]
    pub is_partial: bool,
    #[prost(bool, tag = "23")]
    pub failed_at_once: bool,
    /// The language of each mapping that is an interpreter, a script, or stands for missing frames.
    #[prost(btree_map = "uint64, string", tag = "24")]
    pub interpreters: BTreeMap<u64, String>,
    #[prost(btree_map = "uint64, string", tag = "25")]
    pub scripts: BTreeMap<u64, String>,
    #[prost(btree_map = "uint64, string", tag = "26")]
    pub missing: BTreeMap<u64, String>,
    #[prost(message, optional, tag = "27")]
    pub memory: Option<Memory>,
    #[prost(uint32, repeated, tag = "28")]
    pub time_steps: Vec<u32>,
    #[prost(sint64, repeated, tag = "29")]
    pub weight_steps: Vec<i64>,
    #[prost(message, repeated, tag = "30")]
    pub tasks: Vec<Task>,
}

/// Its times are in microseconds.
#[derive(Message)]
pub struct Task {
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    #[prost(uint32, optional, tag = "2")]
    pub tid: Option<u32>,
    #[prost(uint32, optional, tag = "3")]
    pub parent: Option<u32>,
    #[prost(uint64, optional, tag = "4")]
    pub start: Option<u64>,
    /// From its start, as are the times of its names.
    #[prost(uint64, optional, tag = "5")]
    pub end: Option<u64>,
    #[prost(message, repeated, tag = "6")]
    pub names: Vec<TaskName>,
}

#[derive(Message)]
pub struct TaskName {
    #[prost(uint64, tag = "1")]
    pub since: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(bool, tag = "3")]
    pub is_from_exec: bool,
}

#[derive(Message)]
pub struct Memory {
    #[prost(string, tag = "1")]
    pub heap: String,
    #[prost(bool, tag = "2")]
    pub is_heap_hidden: bool,
    #[prost(double, tag = "3")]
    pub slowdown: f64,
    #[prost(uint64, tag = "4")]
    pub resident_before: u64,
    #[prost(int64, tag = "5")]
    pub resident_growth: i64,
    #[prost(bool, tag = "6")]
    pub has_exited: bool,
}

#[derive(Message)]
pub struct EmbeddedCode {
    #[prost(uint64, tag = "1")]
    pub mapping_id: u64,
    #[prost(uint64, tag = "2")]
    pub offset: u64,
    #[prost(uint64, tag = "3")]
    pub address: u64,
    #[prost(string, tag = "4")]
    pub instruction_set: String,
    #[prost(bytes = "vec", tag = "5")]
    pub code: Vec<u8>,
    #[prost(uint64, tag = "6")]
    pub built_nanos: u64,
    #[prost(message, repeated, tag = "7")]
    pub origins: Vec<Origin>,
    #[prost(message, repeated, tag = "8")]
    pub spans: Vec<Span>,
    #[prost(btree_map = "uint64, string", tag = "9")]
    pub targets: BTreeMap<u64, String>,
    #[prost(uint32, optional, tag = "10")]
    pub untrusted_owner: Option<u32>,
}

#[derive(Clone, Message)]
pub struct Origin {
    #[prost(string, tag = "1")]
    pub function: String,
    #[prost(string, tag = "2")]
    pub file: String,
}

#[derive(Message)]
pub struct Span {
    #[prost(uint32, tag = "1")]
    pub start: u32,
    #[prost(uint32, repeated, tag = "2")]
    pub origins: Vec<u32>,
    #[prost(uint32, repeated, tag = "3")]
    pub lines: Vec<u32>,
}

/// An event after the first. The first one's fields are in the profile and its extension.
#[derive(Message)]
pub struct Event {
    #[prost(uint64, tag = "1")]
    pub frequency: u64,
    #[prost(uint64, tag = "2")]
    pub period: u64,
    #[prost(btree_map = "string, uint64", tag = "3")]
    pub lost: BTreeMap<String, u64>,
    #[prost(bool, tag = "4")]
    pub is_exact: bool,
}

/// The version alone, which every format version keeps at this tag.
#[derive(Message)]
pub struct Versioned {
    #[prost(message, optional, tag = "7270")]
    pub rperf: Option<Version>,
}

#[derive(Message)]
pub struct Version {
    #[prost(uint32, tag = "1")]
    pub version: u32,
}
