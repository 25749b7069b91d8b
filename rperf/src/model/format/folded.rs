//! Reads folded stacks: `outermost;...;leaf WEIGHT`.

use std::collections::HashSet;
use std::time::Duration;

use crate::base::units::Pid;
use crate::model::edit::builder::ProfileBuilder;
use crate::model::profile::{
    COUNT, Event, EventId, Header, Line, Location, LocationId, Module, Profile, Sample, Slice,
    Thread,
};

/// Why a text cannot be read as folded stacks.
#[derive(Debug, PartialEq, Eq)]
pub enum FoldedError {
    /// The line with this number is not a folded stack.
    Line(usize),
    /// Each stack has two weights, as in a comparison.
    TwoWeights,
    /// It has columns that end in a number, as `perf script -F comm,pid` prints them.
    Columns,
}

/// Parses folded stacks. Only some tools put the command first, and nothing marks it, so it is read
/// as a frame.
pub fn read(text: &str) -> Result<Profile, FoldedError> {
    let mut builder = ProfileBuilder::default();
    let thread = builder.thread(Thread::new(Pid(0), Pid(0), String::new()));
    let mut samples = Vec::new();
    let lines = (1usize..).zip(text.lines().flat_map(|line| line.split_terminator('\r')));
    let lines = lines.filter(|(_, line)| !line.trim().is_empty() && !line.trim().starts_with("# "));
    let (mut has_two_weights, mut is_padded, mut has_callers) = (true, true, false);
    for (number, line) in lines {
        let (frames, weight) = last_word(line).ok_or(FoldedError::Line(number))?;
        let weight = weight_of(weight).ok_or(FoldedError::Line(number))?;
        has_two_weights &= last_word(frames).and_then(|(_, word)| weight_of(word)).is_some();
        is_padded &= line.starts_with(' ') || line.ends_with(' ') || frames.ends_with(' ');
        has_callers |= frames.contains(';');
        let stack = locations(frames.trim(), &mut builder);
        let stack = builder.stack(stack);
        samples.push(Sample {
            event: EventId(0),
            stack,
            thread,
            cpu: None,
            count: weight,
            weight,
            offset: None,
        });
    }
    if !samples.is_empty() && is_padded && !has_callers {
        return Err(FoldedError::Columns);
    } else if !samples.is_empty() && has_two_weights {
        return Err(FoldedError::TwoWeights);
    }
    // Weights that are times share the sampling period as a factor. Sample counts share none.
    let period = samples.iter().fold(0, |period, sample| num_integer::gcd(period, sample.weight));
    let weights: HashSet<u64> = samples.iter().map(|sample| sample.weight).collect();
    // A few round counts have a large factor in common too.
    let enough = if period.is_multiple_of(1000) { 8 } else { 2 };
    if period >= SHORTEST_PERIOD && weights.len() >= enough {
        for sample in &mut samples {
            sample.count /= period;
        }
    }
    let event = Event {
        name: "samples".into(),
        unit: COUNT.into(),
        rate: None,
        lost: None,
        is_exact: false,
    };
    let slices = vec![Slice::new(Duration::ZERO..Duration::ZERO, samples)];
    Ok(builder.finish(Header { with_idle: true, ..Header::default() }, vec![event], slices))
}

/// In nanoseconds. A smaller common factor is a coincidence.
const SHORTEST_PERIOD: u64 = 10_000;

fn last_word(text: &str) -> Option<(&str, &str)> {
    text.trim().rsplit_once([' ', '\t'])
}

/// Some tools write a whole number as `12.0`.
fn weight_of(text: &str) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// The leaf first.
fn locations(frames: &str, builder: &mut ProfileBuilder) -> Box<[LocationId]> {
    let mut stack = Vec::new();
    let mut inlined: Vec<&str> = Vec::new();
    let mut frames = frames.rsplit(';').map(str::trim).peekable();
    while let Some(frame) = frames.next() {
        if let Some(name) = frame.strip_suffix("_[i]").filter(|_| frames.peek().is_some()) {
            inlined.push(name);
            continue;
        }
        let (name, is_kernel) = frame.strip_suffix("_[k]").map_or((frame, false), |it| (it, true));
        let path = if is_kernel { "[kernel]" } else { "[unknown]" };
        let module = builder.module(Module::named(path, is_kernel));
        let names = inlined.drain(..).chain([name]);
        let lines: Vec<Line> = names.map(|name| builder.named(module, name)).collect();
        stack.push(builder.location(Location { module, offset: 0, lines }));
    }
    stack.into()
}
