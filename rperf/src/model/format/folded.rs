//! Reads folded stacks: `outermost;...;leaf WEIGHT`.

use std::collections::HashSet;
use std::time::Duration;

use crate::base::units::Pid;
use crate::model::edit::builder::ProfileBuilder;
use crate::model::profile::{
    COUNT, Event, EventId, Header, Line, Location, LocationId, Module, Profile, Sample, Slice,
    Thread,
};

/// The events of a text that has two weights for each stack.
pub const SIDES: [&str; 2] = ["old", "new"];

/// Weights are whole numbers, so those with fractions are counted in the first of these parts that will do.
const UNITS: [(u128, &str); 3] = [(1, COUNT), (1000, "thousandths"), (MILLION, "millionths")];
const MILLION: u128 = 1_000_000;

/// Why a text cannot be read as folded stacks.
#[derive(Debug, PartialEq, Eq)]
pub enum FoldedError {
    /// The line with this number is not a folded stack.
    Line(usize),
    /// It has columns that end in a number, as `perf script -F comm,pid` prints them.
    Columns,
}

/// Parses folded stacks. Only some tools put the command first, and nothing marks it, so it is read
/// as a frame.
pub fn read(text: &str) -> Result<Profile, FoldedError> {
    let lines = (1usize..).zip(text.lines().flat_map(|line| line.split_terminator('\r')));
    let lines = lines.filter(|(_, line)| !line.trim().is_empty() && !line.trim().starts_with("# "));
    let (mut has_two_weights, mut is_padded, mut has_callers) = (true, true, false);
    let mut stacks = Vec::new();
    for (number, line) in lines {
        let (frames, weight) = weighed(line).ok_or(FoldedError::Line(number))?;
        has_two_weights &= weighed(frames).is_some();
        is_padded &= line.starts_with(' ') || line.ends_with(' ') || frames.ends_with(' ');
        has_callers |= frames.contains(';');
        stacks.push((frames, vec![weight]));
    }
    if !stacks.is_empty() && is_padded && !has_callers {
        return Err(FoldedError::Columns);
    }
    let names: &[&str] = if has_two_weights && !stacks.is_empty() { &SIDES } else { &["samples"] };
    for (frames, weights) in stacks.iter_mut().filter(|_| has_two_weights) {
        if let Some((rest, old)) = weighed(frames) {
            *frames = rest;
            weights.insert(0, old);
        }
    }
    let all = || stacks.iter().flat_map(|(_, weights)| weights);
    let units = UNITS.into_iter().find(|&(scale, _)| all().all(|it| it % (MILLION / scale) == 0));
    let (scale, unit) = units.unwrap_or(UNITS[2]);

    let (mut builder, mut samples) = (ProfileBuilder::default(), Vec::new());
    let thread = builder.thread(Thread::new(Pid(0), Pid(0), String::new()));
    for (frames, weights) in &stacks {
        let stack = locations(frames.trim(), &mut builder);
        let stack = builder.stack(stack);
        for (event, &millionths) in (0..).map(EventId).zip(weights) {
            let [count, weight] = [millionths.div_ceil(MILLION), millionths / (MILLION / scale)]
                .map(|it| u64::try_from(it).unwrap_or(u64::MAX));
            samples.push(Sample { event, stack, thread, cpu: None, count, weight, offset: None });
        }
    }
    // Weights that are times share the sampling period as a factor. Sample counts share none.
    let period = samples.iter().fold(0, |period, sample| num_integer::gcd(period, sample.weight));
    let weights: HashSet<u64> = samples.iter().map(|sample| sample.weight).collect();
    // A few round counts have a large factor in common too.
    let enough = if period.is_multiple_of(1000) { 8 } else { 2 };
    if scale == 1 && period >= SHORTEST_PERIOD && weights.len() >= enough {
        for sample in &mut samples {
            sample.count /= period;
        }
    }
    let event = |name: &&str| Event {
        name: (*name).into(),
        unit: unit.into(),
        rate: None,
        lost: None,
        is_exact: false,
    };
    let slices = vec![Slice::new(Duration::ZERO..Duration::ZERO, samples)];
    Ok(builder.finish(
        Header { with_idle: true, ..Header::default() },
        names.iter().map(event).collect(),
        slices,
    ))
}

/// In nanoseconds. A smaller common factor is a coincidence.
const SHORTEST_PERIOD: u64 = 10_000;

/// Splits off the number at the end of a line, in millionths.
fn weighed(line: &str) -> Option<(&str, u128)> {
    let (frames, word) = line.trim().rsplit_once([' ', '\t'])?;
    let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
    let digits = fraction.chars().map(|digit| digit.to_digit(10)).collect::<Option<Vec<u32>>>()?;
    let millionths = (0..6).fold(0, |sum, at| 10 * sum + digits.get(at).unwrap_or(&0));
    Some((frames, u128::from(whole.parse::<u64>().ok()?) * MILLION + u128::from(millionths)))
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
