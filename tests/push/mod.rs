//! `--push` and `rperf push`, against a store of the tests' own.

mod protocols;
mod spool;
mod stress;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::harness::{Lab, Running};

struct Store {
    _server: Running,
    port: u32,
    url: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Request {
    id: String,
    labels: BTreeMap<String, String>,
    #[serde(rename = "type")]
    kind: String,
    total: u64,
    answer: String,
    is_taken: bool,
    secrets: [Option<String>; 2],
    hash: String,
    time: f64,
    fault: Option<String>,
}

impl Store {
    fn start(lab: &Lab, answers: &str) -> Self {
        let mut server = lab.start(&format!(
            "env PYTHONPATH=\"$OTLP_CLASSES\" python3 \"$WORKLOADS/store.py\" {answers}"
        ));
        let port = server.announcement();
        Self { _server: server, port, url: format!("http://127.0.0.1:{port}") }
    }
}

fn has_otlp_classes() -> bool {
    std::env::var_os("OTLP_CLASSES").is_some()
}

/// All that any store has got. None may be malformed, and one id is always the same request.
#[track_caller]
fn requests(lab: &Lab) -> Vec<Request> {
    let text = lab.read("requests");
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let all: Vec<Request> = whole.map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut hashes = BTreeMap::new();
    for request in &all {
        assert_eq!(request.fault, None);
        assert_eq!(*hashes.entry(&request.id).or_insert(&request.hash), &request.hash);
    }
    all
}

/// Each profile that a store has, once.
fn taken(lab: &Lab) -> Vec<Request> {
    let taken = requests(lab).into_iter().filter(|it| it.is_taken).map(|it| (it.id.clone(), it));
    taken.collect::<BTreeMap<_, _>>().into_values().collect()
}

fn total(requests: &[Request]) -> u64 {
    requests.iter().map(|it| it.total).sum()
}

#[track_caller]
fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(2);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
