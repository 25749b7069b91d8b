//! The samples of one event, or of one side of a diff, by column.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Serialize;

use super::tracks::microseconds;
use crate::base::text::printable;
use crate::model::profile::memory::MemoryEvent;
use crate::model::query::moments::Moment;
use crate::model::query::summary::{Amount, SampleKey, Summary};
use crate::view::header::{self, Extras, Fact};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SeriesJson<'a> {
    name: Cow<'a, str>,
    unit: Cow<'a, str>,
    /// The unit of a weight divided by its time.
    load: &'static str,
    /// The mean weight of a sample.
    period: u64,
    facts: Vec<Fact>,
    /// The nodes at which waits end, each with how many levels its site lies above it.
    sites: Vec<[u32; 2]>,
    /// The samples that have only their slice, in the order of their nodes.
    summed: Columns,
    /// Those with their own times, by thread and then by time.
    timed: Columns,
    /// With waits, the count of each of the summed samples.
    counts: Runs,
    /// Whether its weights are memory that is held, and so add up over time.
    is_level: bool,
}

/// A column in whose order the samples are holds each value's difference from the one before.
#[derive(Default, Serialize)]
struct Columns {
    nodes: Vec<i64>,
    owners: Runs,
    /// Slices, or microseconds.
    times: Vec<i64>,
    weights: Runs,
}

/// Values, each followed by the number of times that it comes in a row.
#[derive(Default, Serialize)]
struct Runs(Vec<u64>);

impl Runs {
    fn push(&mut self, value: u64) {
        match &mut self.0[..] {
            [.., last, times] if *last == value => *times += 1,
            _ => self.0.extend([value, 1]),
        }
    }
}

impl Columns {
    fn push(&mut self, node: u32, owner: u32, time: u64, weight: u64) {
        self.nodes.push(node.into());
        self.owners.push(owner.into());
        self.times.push(time.cast_signed());
        self.weights.push(weight);
    }
}

fn to_steps(column: &mut [i64]) {
    let mut last = 0;
    for value in column {
        *value = value.wrapping_sub(std::mem::replace(&mut last, *value));
    }
}

impl<'a> SeriesJson<'a> {
    /// `ends` has the node of each of the summary's stacks. Each moment comes with its owner.
    pub fn new<'m>(
        summary: &Summary<'a>,
        ends: &[u32],
        moments: impl Iterator<Item = (&'m Moment, u32)>,
        track_of: impl Fn(u32) -> usize,
    ) -> Self {
        let nodes: HashMap<SampleKey, u32> =
            summary.stacks.iter().zip(ends).map(|((source, _), &node)| (*source, node)).collect();
        let (mut summed, mut timed) = (Vec::new(), Vec::new());
        for (moment, owner) in moments.filter(|(it, _)| it.sample.event == summary.event_id) {
            let Some(&node) = nodes.get(&SampleKey::of(&moment.sample)) else { continue };
            match moment.sample.offset {
                Some(_) => {
                    timed.push((node, owner, microseconds(moment.time), moment.sample.weight));
                }
                None => {
                    summed.push(([node, owner, moment.slice as u32], Amount::of(&moment.sample)));
                }
            }
        }
        let mut series = Self::of_sums(summary, summed);
        timed.sort_by_key(|&(_, owner, ..)| track_of(owner));
        for (node, owner, time, weight) in timed {
            series.timed.push(node, owner, time, weight);
        }
        to_steps(&mut series.timed.times);
        let sites = summary.stacks.iter().zip(ends).filter_map(|((source, _), &node)| {
            Some([node, summary.frames_below_site(source)? as u32])
        });
        series.sites = sites.collect();
        series.sites.sort_unstable();
        series.sites.dedup();
        series
    }

    /// A side of a diff has neither threads nor times.
    pub fn of_side(summary: &Summary<'a>, ends: &[u32]) -> Self {
        let sums =
            summary.stacks.iter().zip(ends).map(|((_, amount), &node)| ([node, 0, 0], *amount));
        Self::of_sums(summary, sums.collect())
    }

    /// Each amount comes with its node, its owner and its slice.
    fn of_sums(summary: &Summary<'a>, mut sums: Vec<([u32; 3], Amount)>) -> Self {
        sums.sort_unstable_by_key(|&(key, _)| key);
        let (mut summed, mut counts, has_waits) =
            (Columns::default(), Runs::default(), summary.has_waits());
        for alike in sums.chunk_by(|a, b| a.0 == b.0) {
            let [node, owner, slice] = alike[0].0;
            let mut sum = Amount::default();
            for &(_, amount) in alike {
                sum += amount;
            }
            summed.push(node, owner, slice.into(), sum.weight);
            counts.push(if has_waits { sum.samples } else { 0 });
        }
        to_steps(&mut summed.nodes);
        let period = summary.event.period().filter(|_| summary.event.is_clock());
        Self {
            name: printable(&summary.event.name),
            unit: printable(header::units(summary.event)),
            load: match (summary.event.is_clock(), summary.has_waits()) {
                (true, true) => "threads",
                (true, false) => "busy CPUs",
                (false, _) => "a second",
            },
            period: period.unwrap_or(summary.total.weight / summary.total.samples.max(1)),
            facts: header::all(summary, Extras::default()),
            sites: Vec::new(),
            summed,
            timed: Columns::default(),
            counts,
            is_level: summary.event.memory().is_some_and(MemoryEvent::is_level),
        }
    }
}
