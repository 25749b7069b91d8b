//! What was measured, what was lost, and what 100% is.

use std::time::Duration;

use super::Palette;
use crate::event::Rate;
use crate::profile::query::Summary;
use crate::profile::{CallGraph, Header, Usage};
use crate::render::{count, printable, seconds};

pub fn lines(summary: &Summary, palette: &Palette) -> Vec<String> {
    let header = &summary.profile.header;
    let rate = match header.rate {
        Rate::Frequency(hertz) => format!("at {hertz} Hz"),
        Rate::Period(period) if header.is_clock => format!("every {} ns", count(period)),
        Rate::Period(1) => "at every event".to_owned(),
        Rate::Period(period) => format!("every {} events", count(period)),
    };
    let event = format!(
        "{} {rate} for {} on {}",
        header.event,
        seconds(header.duration),
        printable(&header.target)
    );
    let samples = format!("{}; {}", count(summary.total.samples), losses(summary, palette));
    [
        ("Event:", event),
        ("Samples:", samples),
        ("Stacks:", stacks(summary, palette)),
        ("Busy:", busy(header)),
        ("100% is:", whole(summary)),
    ]
    .map(|(label, text)| format!("{} {text}", palette.faint.apply_to(format!("# {label:8}"))))
    .into()
}

fn busy(header: &Header) -> String {
    let Some(Usage { cpus, busy, stolen }) = header.reliable_usage() else {
        return "too short a run to tell how many CPUs were".to_owned();
    };
    let busy = format!("{busy:.2} of {cpus} CPU{} on average", if cpus == 1 { "" } else { "s" });
    if stolen < f64::from(cpus) / 100.0 {
        busy
    } else {
        format!("{busy}; the hypervisor took {stolen:.2}")
    }
}

fn losses(summary: &Summary, palette: &Palette) -> String {
    let lost = summary.profile.header.lost.by_cause();
    let all = summary.total.samples + lost.iter().map(|(_, count)| count).sum::<u64>();
    let causes: Vec<String> = (lost.iter().filter(|(_, number)| *number > 0))
        .map(|&(cause, number)| {
            let percent = 100.0 * number as f64 / all as f64;
            let style = if percent >= 1.0 { &palette.alarm } else { &palette.plain };
            style.apply_to(format!("{} {cause} ({percent:.1}%)", count(number))).to_string()
        })
        .collect();
    if causes.is_empty() { "none lost".to_owned() } else { format!("lost {}", causes.join(", ")) }
}

fn stacks(summary: &Summary, palette: &Palette) -> String {
    let wholeness = summary.profile.wholeness();
    let Some(share) = wholeness.share() else {
        let is_off = summary.profile.header.call_graph == CallGraph::None;
        return if is_off { "not taken" } else { "none in user space" }.to_owned();
    };
    // Rounded down, so that 100% means all.
    let percent = (share * 1000.0).floor() / 10.0;
    let style = if percent < 90.0 { &palette.alarm } else { &palette.plain };
    let mut parts = vec![style.apply_to(format!("{percent:.1}% whole")).to_string()];
    let causes: Vec<String> = (wholeness.by_cause().filter(|(_, number)| *number > 0))
        .map(|(cause, number)| format!("{} {cause}", count(number)))
        .collect();
    if !causes.is_empty() {
        parts.push(format!("truncated {}", causes.join(", ")));
    }
    if wholeness.kernel_only > 0 {
        parts.push(format!("{} more in the kernel only", count(wholeness.kernel_only)));
    }
    parts.join("; ")
}

fn whole(summary: &Summary) -> String {
    let header = &summary.profile.header;
    let idle = if header.with_idle { "idle included" } else { "idle left out" };
    if !header.is_clock {
        return format!("{} events, {idle}", count(summary.total.weight));
    }
    let time = Duration::from_nanos(summary.total.weight);
    let cpus = time.as_secs_f64() / header.duration.as_secs_f64().max(f64::MIN_POSITIVE);
    format!("{} of CPU time ({cpus:.2} CPUs), {idle}", seconds(time))
}
