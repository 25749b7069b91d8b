//! The values of the sampling flags.

use std::time::Duration;

use rperf_common::record::MAX_FRAMES;
use rperf_common::trace::plan::blocked;

use crate::base::units::whole_number;
use crate::cli::flags::duration;
use crate::model::profile::CallGraph;

const SHORTEST_SLICE: Duration = Duration::from_millis(50);

pub fn period(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase().replace(' ', "");
    let binary = [("kib", 10), ("mib", 20), ("gib", 30)].into_iter().find_map(|(unit, bits)| {
        text.strip_suffix(unit)?.parse::<u32>().ok().map(|number| u64::from(number) << bits)
    });
    (binary.filter(|it| (1..=i64::MAX.unsigned_abs()).contains(it)))
        .or_else(|| whole_number(text.strip_suffix('b').unwrap_or(&text)))
        .ok_or("give a whole number, at least 1, such as 1000, 64k or 1500k")
}

/// Parses `--call-graph`. As in perf, a number after `fp` is the most frames. One after `dwarf` is
/// perf's size of a stack copy, and is ignored.
pub fn call_graph(text: &str) -> Result<(CallGraph, u32), &'static str> {
    let text = text.to_ascii_lowercase();
    let (name, number) = text.split_once(',').unwrap_or((&text, ""));
    let mode = match (name.trim(), number.trim()) {
        ("no", _) => CallGraph::None,
        ("lbr", _) => return Err("rperf does not read branch records; `auto` gives whole stacks"),
        (name, _) => (CallGraph::ALL.into_iter().find(|mode| mode.name() == name))
            .ok_or("give `auto`, `fp`, `dwarf` or `none`")?,
    };
    let most = MAX_FRAMES as u64;
    let frames = match (mode, number.trim()) {
        (_, "") => most,
        (CallGraph::Tables, size) => {
            whole_number(size).and(Some(most)).ok_or("after `dwarf,` give a size, such as 8192")?
        }
        (CallGraph::None, _) => return Err("`none` takes no number"),
        (_, frames) => whole_number(frames).ok_or("after the comma, give a number of frames")?,
    };
    Ok((mode, frames.min(most) as u32))
}

pub fn slice(text: &str) -> Result<Duration, &'static str> {
    duration::parse(text)
        .filter(|slice| (SHORTEST_SLICE..=duration::LONGEST).contains(slice))
        .ok_or("give a duration of at least 50ms, such as 100ms or 5s")
}

pub fn shortest_block(text: &str) -> Result<Duration, &'static str> {
    duration::with_unit(text)
        .or_else(|| duration::parse(text).filter(Duration::is_zero))
        .ok_or("give a time with its unit, such as 1ms or 500us")
}

pub fn states(text: &str) -> Result<u32, &'static str> {
    let words = text.split([',', ' ']).filter(|word| !word.is_empty());
    let states = words.map(|word| match word.to_ascii_lowercase().as_str() {
        "s" | "interruptible" | "1" => Some(blocked::INTERRUPTIBLE),
        "d" | "uninterruptible" | "2" => Some(blocked::UNINTERRUPTIBLE),
        "i" | "idle" => Some(blocked::IDLE),
        "t" | "stopped" => Some(blocked::STOPPED),
        _ => None,
    });
    let states = states.reduce(|all, state| Some(all? | state?)).flatten();
    states.ok_or("give any of S, D, I and T, with commas between them")
}
