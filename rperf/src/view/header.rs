//! What was measured, what was lost, and what 100% is.

use std::time::Duration;

use serde::Serialize;

use crate::base::text::{bytes, count, printable, seconds};
use crate::model::profile::memory::MemoryEvent;
use crate::model::profile::rate::Rate;
use crate::model::profile::{
    COUNT, CallGraph, Cost, Event, Header, Losses, MOST_TIMED, Profile, Slice, ThreadState, Usage,
};
use crate::model::query::summary::{Amount, Summary};
use crate::view::{causes, memory};

/// One line of a header.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fact {
    pub label: &'static str,
    pub text: String,
    /// Whether it should make a reader doubt the figures.
    pub is_alarming: bool,
}

impl Fact {
    pub fn new(label: &'static str, text: String) -> Self {
        Self { label, text, is_alarming: false }
    }
}

/// The header lines that appear only on request.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// When and how it was recorded.
    pub origin: bool,
    pub cost: bool,
}

/// The header's lines. A line is left out if the profile lacks its data.
pub fn all(summary: &Summary, extras: Extras) -> Vec<Fact> {
    let header = &summary.profile.header;
    let time = summary.view.time.as_ref().map(|time| {
        let decimals = if time.end.saturating_sub(time.start).as_millis() < 10 { 6 } else { 3 };
        let gaps = summary.view.gaps.iter().flat_map(|gap| [gap.start, gap.end]);
        let edges = [time.start].into_iter().chain(gaps).chain([time.end]);
        let edges: Vec<f64> = edges.map(|it| it.as_secs_f64()).collect();
        let stretch = |it: &[f64]| format!("from {:.decimals$} s to {:.decimals$} s", it[0], it[1]);
        edges.chunks(2).map(stretch).collect::<Vec<String>>().join(" and ")
    });
    let shown = summary.percent_shown().map(|percent| {
        format!("{} samples ({percent:.2}%) pass the filters", count(summary.shown.samples))
    });
    let is_resident =
        matches!(summary.event.memory(), Some(MemoryEvent::Resident | MemoryEvent::PeakResident));
    let account = header.memory.as_ref().filter(|_| summary.event_id.0 == 0 || is_resident);
    let plain = |label: &'static str, text: Option<String>| Some(Fact::new(label, text?));
    let facts = [
        plain("Origin", extras.origin.then(|| origin(summary))),
        plain("Event", Some(event(summary))),
        plain("Time", time),
        Some(samples(summary)),
        plain("Timeline", untimed(summary.profile)),
        plain("Shown", shown),
        header.call_graph.filter(|_| !summary.shown.is_empty()).map(|_| stacks(summary)),
        runtime_frames(summary),
        plain(
            "Busy",
            header.usage.filter(|_| !summary.profile.is_of_memory()).map(|_| busy(header)),
        ),
        plain("100% is", Some(whole(summary))),
        plain("Also", memory::others(summary)),
        plain("Pages", is_resident.then(|| memory::FIRST_TOUCH.into())),
        plain("Kernel", account.filter(|_| !summary.is_partial()).map(memory::kernels_count)),
        plain("Heap", account.filter(|_| summary.event_id.0 == 0).and_then(memory::heap)),
        plain("Cost", header.cost.filter(|_| extras.cost).map(cost)),
    ];
    facts.into_iter().flatten().collect()
}

fn origin(summary: &Summary) -> String {
    let profile = summary.profile;
    let started = profile.header.started.and_then(|at| jiff::Zoned::try_from(at).ok());
    let parts = [
        started.map(|at| at.strftime("started %F %T %Z").to_string()),
        profile.header.call_graph.map(|how| format!("--call-graph {}", how.name())),
        Some(format!("time slices: {}", count(profile.slices.len() as u64))),
        Some(format!("threads: {}", count(profile.threads.len() as u64))),
    ];
    parts.into_iter().flatten().collect::<Vec<String>>().join("; ")
}

/// Tells of the samples of a timeline that lack their own times.
pub fn untimed(profile: &Profile) -> Option<String> {
    let untimed = |slice: &Slice| -> u64 {
        slice
            .samples
            .iter()
            .filter(|it| it.offset.is_none())
            .fold(0, |sum, it| sum.saturating_add(it.count))
    };
    let last =
        profile.has_timeline().then(|| profile.slices.iter().rfind(|it| untimed(it) > 0))??;
    let cause = if last.has_times() {
        "they came faster than rperf could read them".to_owned()
    } else {
        format!("a timeline holds the last {}", count(MOST_TIMED as u64))
    };
    let samples = count(profile.slices.iter().map(untimed).fold(0, u64::saturating_add));
    Some(format!(
        "{samples} samples up to {} have only their time slice ({cause})",
        seconds(last.time.end)
    ))
}

pub fn event(summary: &Summary) -> String {
    let (header, event) = (&summary.profile.header, summary.event);
    let rate = event.rate.map(|rate| match rate {
        Rate::Frequency(hertz) => format!("at {hertz} Hz"),
        Rate::Period(period) if event.is_clock() => format!("every {} ns", count(period)),
        Rate::Period(period) if event.is_size() => format!("sampled every {}", bytes(period)),
        Rate::Period(1) => "at every event".to_owned(),
        Rate::Period(period) => format!("every {} {}", count(period), units(event)),
    });
    let parts = [
        Some(event.name.clone()),
        rate,
        (!header.duration.is_zero() && header.half_life.is_none())
            .then(|| format!("for {}", seconds(header.duration))),
        (!header.target.is_empty()).then(|| format!("on {}", header.target)),
        header.half_life.map(|time| format!("(half-life {})", seconds(time))),
    ];
    printable(&parts.into_iter().flatten().collect::<Vec<String>>().join(" ")).into_owned()
}

pub fn units(event: &Event) -> &str {
    if event.unit == COUNT { "events" } else { &event.unit }
}

fn busy(header: &Header) -> String {
    let Some(Usage { cpus, busy, stolen }) = header.reliable_usage() else {
        return "unknown (the run was too short)".to_owned();
    };
    let plural = if cpus == 1 { "" } else { "s" };
    let busy = format!("{busy:.2} of {cpus} CPU{plural} on average, with all tasks");
    if stolen < f64::from(cpus) / 100.0 {
        busy
    } else {
        format!("{busy}; the hypervisor took {stolen:.2}")
    }
}

fn cost(Cost { process, program }: Cost) -> String {
    let process = format!("{:.1}% of a CPU in rperf", 100.0 * process);
    if program > 0.0 { format!("{process}, and {:.1}% in eBPF", 100.0 * program) } else { process }
}

fn samples(summary: &Summary) -> Fact {
    let taken = count(summary.total.samples);
    let Some(lost) = summary.event.lost.filter(|_| !summary.is_partial()).map(Losses::by_cause)
    else {
        let part = if summary.profile.header.is_partial {
            " (filtered from a larger recording)"
        } else {
            ""
        };
        return Fact::new("Samples", taken + part);
    };
    let all = lost.iter().fold(summary.total.samples as f64, |all, &(_, count)| all + count as f64);
    let percent = |number: u64| 100.0 * number as f64 / all;
    let causes: Vec<String> = (lost.iter().filter(|(_, number)| *number > 0))
        .map(|&(cause, number)| {
            format!("{} lost ({:.1}%, {})", count(number), percent(number), causes::explain(cause))
        })
        .collect();
    let text = format!("{taken}; {}", causes::list(&causes));
    Fact { label: "Samples", text, is_alarming: lost.iter().any(|&(_, it)| percent(it) >= 1.0) }
}

fn stacks(summary: &Summary) -> Fact {
    let wholeness = summary.wholeness();
    let Some(share) = wholeness.share() else {
        let is_off = summary.profile.header.call_graph == Some(CallGraph::None);
        return Fact::new("Stacks", if is_off { "not taken" } else { "none in user space" }.into());
    };
    // Rounded down, so that 100% means all.
    let percent = (share * 1000.0).floor() / 10.0;
    let mut parts = vec![format!("{percent:.1}% whole")];
    let truncated = wholeness.by_cause().filter(|(_, number)| *number > 0);
    parts.extend(truncated.map(|(cause, number)| {
        format!("{} truncated ({})", count(number), causes::explain(cause))
    }));
    if wholeness.kernel_only > 0 {
        parts.push(format!("{} kernel-only", count(wholeness.kernel_only)));
    }
    Fact { label: "Stacks", text: parts.join("; "), is_alarming: percent < 90.0 }
}

fn runtime_frames(summary: &Summary) -> Option<Fact> {
    let coverage = Some(summary.coverage()).filter(|it| it.all() > 0)?;
    // Rounded down, so that 100% means all.
    let percent = (coverage.present as f64 / coverage.all() as f64 * 1000.0).floor() / 10.0;
    let languages = coverage.languages.iter().copied().collect::<Vec<_>>().join(" or ");
    let all = count(coverage.all());
    let mut parts = vec![format!(
        "{percent:.1}% of {all} samples in {} have its frames",
        printable(&languages)
    )];
    let missing = coverage.by_cause().filter(|(_, number)| *number > 0);
    parts.extend(missing.map(|(cause, number)| {
        let verb = if number == 1 { "does" } else { "do" };
        format!("{} {verb} not ({})", count(number), causes::explain(cause))
    }));
    Some(Fact { label: "Runtime", text: parts.join("; "), is_alarming: percent < 90.0 })
}

pub fn whole(summary: &Summary) -> String {
    let (header, event) = (&summary.profile.header, summary.event);
    if let Some(kind) = event.memory() {
        return memory::whole(summary, kind);
    } else if event.is_size() {
        return bytes(summary.total.weight);
    }
    let left_out = match (header.with_idle, samples(summary).is_alarming) {
        _ if event.lost.is_none() || event.rate.is_none() => "",
        (true, false) => ", idle included",
        (true, true) => ", idle included, lost samples left out",
        (false, false) => ", idle left out",
        (false, true) => ", idle and lost samples left out",
    };
    if !event.is_clock() {
        return format!("{} {}{left_out}", count(summary.total.weight), printable(units(event)));
    }
    let time = Duration::from_nanos(summary.total.weight);
    // Another tool's time may be of anything, such as of waiting.
    if event.lost.is_none() {
        return seconds(time);
    }
    let mut states = [Amount::default(); ThreadState::ALL.len()];
    for (source, amount) in &summary.stacks {
        summary.profile[source.thread]
            .state
            .into_iter()
            .for_each(|it| states[it as usize] += *amount);
    }
    let states = ThreadState::ALL.iter().zip(states).filter(|(_, amount)| !amount.is_empty());
    let states: Vec<String> = states
        .map(|(state, it)| format!("{:.1}% {}", it.percent_of(summary.total), state.name()))
        .collect();
    if !states.is_empty() {
        let shown = if summary.percent_shown().is_some() { "; shown are" } else { ":" };
        return format!("{} of thread time{shown} {}", seconds(time), states.join(", "));
    }
    let span = summary.view.length().unwrap_or(header.duration);
    let cpus = (!span.is_zero()).then(|| format!(" ({:.2} CPUs)", time.div_duration_f64(span)));
    format!("{} of CPU time{}{left_out}", seconds(time), cpus.unwrap_or_default())
}
