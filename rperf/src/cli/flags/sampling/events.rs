//! Reads the lists of `-e`, which may have functions and USDT probes among their events.

use indexmap::IndexSet;
use log::warn;
use nix::libc;
use rperf_common::record::MAX_FRAMES;

use super::values::call_graph;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::text::list_items;
use crate::base::units::Pid;
use crate::collect::trace::{self, ready_made};
use crate::measure::event::{EventSpec, Machine};
use crate::model::profile::CallGraph;
use crate::os::perf_event::{self, PerfEvent, Placement, abi};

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
        if let Some(name) = machine.name_of_raw(&event) {
            diagnostics::note(format_args!("`{}` is {name} on this CPU", event.name));
        }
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

/// The name without terms and modifiers, if the event is a tracepoint.
pub fn tracepoint_name(event: &EventSpec) -> Option<String> {
    let name = || event.name.split([':', '/']).take(2).collect::<Vec<_>>().join(":");
    event.is_of(abi::PERF_TYPE_TRACEPOINT).then(name)
}

/// How the event's stacks are taken, and their most frames. Its terms win over the `flag`.
pub fn unwinding_of(event: &EventSpec, flag: (CallGraph, u32)) -> Result<(CallGraph, u32)> {
    let own = event.call_graph.as_deref().map(call_graph).transpose().map_err(|hint| {
        Error::usage(format!("cannot read the term `call-graph` of `{}`", event.name)).hint(hint)
    })?;
    // As in perf, zero is no limit of the event's own.
    let frames = event.max_stack.filter(|&it| it > 0).map(|it| it.min(MAX_FRAMES as u64) as u32);
    Ok((own.unwrap_or(flag).0, frames.unwrap_or(flag.1)))
}

/// As in perf, the clock stands in for `cycles` on a machine that has no such counter, and for no
/// other event.
pub fn with_clock_for_cycles(machine: &Machine, events: Vec<EventSpec>) -> Result<Vec<EventSpec>> {
    let is_cycles = |it: &EventSpec| it.is(abi::PERF_TYPE_HARDWARE, abi::PERF_COUNT_HW_CPU_CYCLES);
    if !events.iter().any(is_cycles) || !lacks_cycles() {
        return Ok(events);
    }
    let (clock, mut all) = (machine.parse("cpu-clock")?.remove(0).remove(0), Vec::new());
    for mut event in events {
        if is_cycles(&event) {
            let stand_in = match [event.modifiers.counts_user(), event.modifiers.counts_kernel()] {
                [true, false] => clock.restricted_to('u'),
                [false, true] => clock.restricted_to('k'),
                _ => clock.clone(),
            };
            warn!("this machine has no counter for `{}`; sampling `{}`", event.name, stand_in.name);
            let EventSpec { rate, call_graph, max_stack, written_at, .. } = event;
            event = EventSpec { rate, call_graph, max_stack, written_at, ..stand_in };
        }
        if all.iter().all(|other: &EventSpec| other.name != event.name) {
            all.push(event);
        }
    }
    Ok(all)
}

/// Any other refusal is left for the capture to explain.
fn lacks_cycles() -> bool {
    let mut attributes =
        perf_event::attributes(abi::PERF_TYPE_HARDWARE, abi::PERF_COUNT_HW_CPU_CYCLES.into());
    attributes.set_exclude_kernel(1);
    let opened = PerfEvent::open(attributes, Placement::Task(Pid(0)), None);
    matches!(
        opened.map_err(|it| it.raw_os_error()),
        Err(Some(libc::ENOENT | libc::ENODEV | libc::ENXIO))
    )
}
