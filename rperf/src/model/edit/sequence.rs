//! Joins the pieces of one long run, each at its own time, with only one of them in memory at once.

use std::time::{Duration, SystemTime};

use super::builder::ProfileBuilder;
use crate::model::profile::memory::MemoryEvent;
use crate::model::profile::{Bound, Cost, Event, Header, Losses, Profile, Slice, Usage, names};

/// Pieces this close count as adjacent, since the wall clock drifts.
const SMALLEST_GAP: Duration = Duration::from_millis(100);

/// Past this many samples in all slices, the slices are merged in pairs.
const MOST_SAMPLES: usize = 1 << 22;

#[derive(Default)]
pub struct Sequence {
    builder: ProfileBuilder,
    /// The zero of all times. By default it is the start of the first piece.
    origin: Option<SystemTime>,
    header: Option<Header>,
    /// The total time that no piece covers, and the longest overlap of two pieces.
    pub gaps: Duration,
    pub overlaps: Duration,
    events: Vec<Event>,
    slices: Vec<Slice>,
    bound: Bound<MOST_SAMPLES>,
}

impl Sequence {
    pub fn counted_from(origin: SystemTime) -> Self {
        Self { origin: Some(origin), ..Self::default() }
    }

    pub fn push(&mut self, piece: Profile) {
        let mut start = self.slices.last().map_or(Duration::ZERO, |last| last.time.end);
        self.origin = self.origin.or(piece.header.started);
        let apart = piece.header.started.zip(self.origin);
        match apart.and_then(|(own, origin)| own.duration_since(origin).ok()) {
            Some(own) if own.abs_diff(start) <= SMALLEST_GAP => {}
            Some(own) if own > start => {
                self.gaps +=
                    self.header.as_ref().map_or(Duration::ZERO, |_| own.saturating_sub(start));
                self.slices.push(Slice::new(start..own, Vec::new()));
                start = own;
            }
            Some(own) => self.overlaps = self.overlaps.max(start.saturating_sub(own)),
            None => {}
        }
        match &mut self.header {
            Some(header) => go_on(header, &piece.header),
            None => self.header = Some(Header { started: self.origin, ..piece.header.clone() }),
        }
        self.forget_levels();
        for slice in self.builder.append(piece, &mut self.events, start) {
            slice.samples.iter().for_each(|sample| self.bound.count(sample));
            self.slices.push(slice);
        }
        self.bound.keep(&mut self.slices, coarsen);
    }

    /// The next piece tells afresh how much memory is in use.
    fn forget_levels(&mut self) {
        let is_level = |event: &Event| event.memory().is_some_and(MemoryEvent::is_level);
        if !self.events.iter().any(is_level) {
            return;
        }
        for slice in &mut self.slices {
            slice.samples.retain(|sample| !is_level(&self.events[usize::from(sample.event.0)]));
        }
        self.bound.recount(&self.slices);
        self.events
            .iter_mut()
            .filter(|it| is_level(it))
            .for_each(|it| it.lost = Some(Losses::default()));
    }

    /// Gives `None` if there was no piece.
    pub fn finish(self) -> Option<Profile> {
        let mut profile = self.builder.finish(self.header?, self.events, self.slices);
        names::agree_on_overloads(&mut [&mut profile]);
        Some(profile)
    }
}

/// Merges slices so that there are half as many, of equal length.
fn coarsen(slices: &mut Vec<Slice>) {
    let end = slices.last().map_or(Duration::ZERO, |last| last.time.end);
    let length = (2 * end.as_nanos() / slices.len() as u128).max(1);
    let bin = |slice: &Slice| slice.time.start.as_nanos() / length;
    *slices = slices.chunk_by(|a, b| bin(a) == bin(b)).map(Slice::merged).collect();
}

/// Extends the header by the next piece. Unlike separate runs, pieces keep their start time and
/// their averages.
fn go_on(header: &mut Header, next: &Header) {
    let earlier = header.clone();
    header.append(next);
    let share = next.duration.div_duration_f64(header.duration.max(Duration::from_nanos(1)));
    let mean = |own: f64, other: f64| own + (other - own) * share;
    (header.started, header.memory) = (earlier.started, next.memory);
    header.usage = earlier.usage.zip(next.usage).map(|(own, other)| Usage {
        cpus: own.cpus.max(other.cpus),
        busy: mean(own.busy, other.busy),
        stolen: mean(own.stolen, other.stolen),
    });
    header.cost = earlier.cost.zip(next.cost).map(|(own, other)| Cost {
        process: mean(own.process, other.process),
        program: mean(own.program, other.program),
    });
    header.is_unfinished |= next.is_unfinished;
}
