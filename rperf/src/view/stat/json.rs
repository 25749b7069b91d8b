//! The objects of `perf stat -j`, one to a line, with its keys, its types and its spacing.

use super::line::{CountLine, LinePrefix, Marks, TimeSpan, timestamp};
use crate::model::stat::split::Split;

/// The keys before the count.
pub fn place<'a>(place: &LinePrefix) -> Vec<(&'a str, String)> {
    let mut fields: Vec<(&str, String)> = Vec::new();
    if let TimeSpan::Interval(time) = place.span {
        fields.push(("interval", timestamp(time).trim_start().to_owned()));
    }
    let key = match place.split {
        Split::None => None,
        Split::Cpu => Some("cpu"),
        Split::Core => Some("core"),
        Split::Cluster => Some("cluster"),
        Split::Cache(_) => Some("cache"),
        Split::Die => Some("die"),
        Split::Socket => Some("socket"),
        Split::Node => Some("node"),
        Split::Thread => Some("thread"),
    };
    fields.extend(key.map(|key| (key, string(place.name))));
    fields.extend(place.split.is_topology().then(|| ("aggregate-number", place.cpus.to_string())));
    fields
}

pub fn line(line: &CountLine) -> String {
    let mut fields = place(&line.place);
    let value = line.row.value.number().map(|count| format!("{:.6}", count * line.event.scale));
    fields.push(("counter-value", string(&value.unwrap_or_else(|| line.value(&Marks::plain())))));
    fields.extend([("unit", string(&line.event.unit)), ("event", string(&line.event.name))]);
    fields.extend(line.cgroup.as_deref().map(|name| ("cgroup", string(name))));
    fields.extend(line.row.spread.map(|percent| ("variance", format!("{percent:.2}"))));
    fields.push(("event-runtime", line.row.running.to_string()));
    fields.push(("pcnt-running", format!("{:.2}", line.percent_running())));
    // `perf` has these keys on every line, with an empty unit where there is no figure.
    let (value, unit) =
        line.row.metric.as_ref().map_or((0.0, ""), |metric| (metric.value, metric.unit));
    fields.extend([("metric-value", format!("{value:.6}")), ("metric-unit", string(unit))]);
    object(&fields)
}

pub fn object(fields: &[(&str, String)]) -> String {
    let fields: Vec<String> =
        fields.iter().map(|(key, value)| format!("{} : {value}", string(key))).collect();
    format!("{{{}}}", fields.join(", "))
}

pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
