//! Reads the lists of `-e`, which may have functions and USDT probes among their events.

use indexmap::IndexSet;

use crate::base::error::{Error, Result};
use crate::base::text::list_items;
use crate::collect::trace::{self, ready_made};
use crate::measure::event::{EventSpec, Machine};
use crate::os::perf_event::abi;

/// Cuts a list before and after each probe, whose symbol may have commas within brackets.
pub fn split_probes(list: &str) -> Vec<String> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, letter) in list.char_indices() {
        depth += i32::from("<(".contains(letter)) - i32::from(">)".contains(letter));
        let is_edge = || [&list[start..], &list[at + 1..]].iter().any(|it| trace::names_probe(it));
        if letter == ',' && depth <= 0 && is_edge() {
            pieces.push(list[start..at].to_owned());
            start = at + 1;
        }
    }
    pieces.push(list[start..].to_owned());
    pieces
}

/// The names in some lists, of which only a probe's may hold a comma.
pub fn split_events(lists: &[String]) -> Vec<String> {
    let pieces = lists.iter().flat_map(|list| split_probes(list));
    let names = pieces.flat_map(|piece| {
        if trace::names_probe(&piece) {
            vec![piece]
        } else {
            list_items(&piece).map(str::to_owned).collect()
        }
    });
    names.collect::<IndexSet<String>>().into_iter().collect()
}

pub fn events(machine: &Machine, lists: &[String]) -> Result<Vec<EventSpec>> {
    let (text, mut events) = (lists.join(","), Vec::<EventSpec>::new());
    let point_to_hist = |error: Error| match ready_made::find(&text) {
        Some(_) => error.hint(format!("`rperf hist {text}` measures that")),
        None => error,
    };
    let groups =
        if lists.is_empty() { Vec::new() } else { machine.parse(&text).map_err(point_to_hist)? };
    for event in groups.into_iter().flatten() {
        if event.tool.is_some() {
            return Err(Error::usage(format!(
                "cannot sample `{text}`: tool events can be counted, but not sampled"
            ))
            .hint("`rperf stat` counts them"));
        }
        if let Some(same) = events
            .last_mut()
            .filter(|it| it.written_at == event.written_at && !it.is_of(abi::PERF_TYPE_TRACEPOINT))
        {
            // It is the same event on another kind of core.
            same.encodings.extend(event.encodings);
            let written = text[event.written_at..].split([',', '}']).next().unwrap_or_default();
            written.trim().clone_into(&mut same.name);
        } else if events.iter().all(|other| other.name != event.name) {
            events.push(event);
        }
    }
    Ok(events)
}
