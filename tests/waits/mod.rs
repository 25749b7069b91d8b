//! Why it was slow: who waited, for whom, and in which calls.

mod database;
mod locks;
mod sched;
mod sites;
mod trace;

use serde_json::Value;

use crate::harness::Lab;

#[track_caller]
fn json(lab: &Lab, line: &str) -> Value {
    serde_json::from_str(&lab.run(&format!("rperf {line}")).succeeds().stdout).unwrap()
}

/// The item of `list` that has `value` under `key`.
#[track_caller]
fn with<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = list.as_array().into_iter().flatten().find(|item| item[key] == value);
    found.unwrap_or_else(|| panic!("no {key} {value} in {list:#}"))
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
