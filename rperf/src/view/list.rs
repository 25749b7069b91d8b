//! The output of `rperf list`.

use std::io::{self, Write};

use serde::Serialize;

use super::json::pretty;
use crate::base::text::printable;
use crate::model::event_list::{EventKind, ListedEvent};

const VENDORS_DIFFER: &str = "Each vendor maps the hardware and cache events to counters of its \
                              own, and not always to what the name suggests. Compare them only \
                              within one model of processor.";

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct EventJson<'a> {
    event_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    event_alias: Option<&'a str>,
    event_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    metric_group: Option<&'static str>,
    available: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    brief_description: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale_unit: Option<&'a str>,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    details: &'a [String],
}

pub fn text(entries: &[ListedEvent], with_details: bool, out: &mut dyn Write) -> io::Result<()> {
    for entry in entries {
        let names: Vec<&str> =
            [&entry.name].into_iter().chain(&entry.aliases).map(String::as_str).collect();
        let note = if entry.is_available { "" } else { " (not available here)" };
        let group = entry.group.map(|group| format!(" in {group}")).unwrap_or_default();
        writeln!(
            out,
            "  {:50} [{}{group}]{note}",
            printable(&names.join(" OR ")),
            title(entry.kind)
        )?;
        if with_details {
            let meaning = Some(entry.meaning.clone()).filter(|meaning| !meaning.is_empty());
            let scale = entry.scale_unit.as_ref().map(|scale| format!("one count is {scale}"));
            for line in meaning.iter().chain(&entry.encoding).chain(&scale).chain(&entry.details) {
                writeln!(out, "       {}", printable(line))?;
            }
        }
    }
    if with_details
        && entries.iter().any(|entry| matches!(entry.kind, EventKind::Hardware | EventKind::Cache))
    {
        writeln!(out, "\n{VENDORS_DIFFER}")?;
    }
    Ok(())
}

pub fn names(entries: &[ListedEvent], out: &mut dyn Write) -> io::Result<()> {
    let events = entries.iter().filter(|entry| {
        !matches!(entry.kind, EventKind::Raw | EventKind::Breakpoint | EventKind::Histogram)
    });
    let names = events.flat_map(|entry| [&entry.name].into_iter().chain(&entry.aliases));
    writeln!(out, "{}", printable(&names.map(String::as_str).collect::<Vec<&str>>().join(" ")))
}

pub fn json(entries: &[ListedEvent], out: &mut dyn Write) -> io::Result<()> {
    let objects = entries.iter().map(|entry| EventJson {
        event_name: &entry.name,
        event_alias: entry.aliases.first().map(String::as_str),
        event_type: title(entry.kind),
        metric_group: entry.group,
        available: entry.is_available,
        brief_description: &entry.meaning,
        encoding: entry.encoding.as_deref(),
        scale_unit: entry.scale_unit.as_deref(),
        details: &entry.details,
    });
    pretty(&objects.collect::<Vec<EventJson>>(), out)
}

fn title(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Hardware => "Hardware event",
        EventKind::Software => "Software event",
        EventKind::Tool => "Tool event",
        EventKind::Cache => "Hardware cache event",
        EventKind::Pmu => "Kernel PMU event",
        EventKind::Vendor => "Vendor event",
        EventKind::Metric => "Metric",
        EventKind::Raw => "Raw hardware event descriptor",
        EventKind::Breakpoint => "Hardware breakpoint",
        EventKind::Histogram => "For rperf hist",
        EventKind::Usdt => "USDT probe",
        EventKind::Function => "Function",
        EventKind::Tracepoint => "Tracepoint event",
    }
}
