//! A profile's samples in the order of their times, with each wait in one piece.

use std::time::Duration;

use foldhash::HashMap;

use crate::model::profile::{Profile, Sample};

/// The parts of a wait meet this closely, since times and lengths are rounded.
const SEAM: Duration = Duration::from_micros(4);

pub struct Moment {
    /// Its own time, or else the start of its slice.
    pub time: Duration,
    pub sample: Sample,
    pub slice: usize,
}

impl Moment {
    /// The end of a wait.
    pub fn end(&self) -> Duration {
        self.time + Duration::from_nanos(self.sample.weight)
    }
}

impl Profile {
    pub fn moments(&self) -> Vec<Moment> {
        let mut moments = Vec::with_capacity(self.slices.iter().map(|it| it.samples.len()).sum());
        for (index, slice) in self.slices.iter().enumerate() {
            moments.extend(slice.samples.iter().map(|&sample| Moment {
                time: slice.time_of(&sample).unwrap_or(slice.time.start),
                sample,
                slice: index,
            }));
        }
        moments.sort_by_key(|moment| moment.time);
        let (mut kept, mut open) = (0, HashMap::<_, usize>::default());
        for index in 0..moments.len() {
            let Moment { time, sample, .. } = moments[index];
            if sample.offset.is_some() && self[sample.thread].is_waiting() {
                let key = (sample.event.0, sample.thread, sample.stack);
                let first =
                    open.remove(&key).filter(|&it| moments[it].end().abs_diff(time) <= SEAM);
                // Only the last part of a wait has its count.
                open.extend((sample.count == 0).then_some((key, first.unwrap_or(kept))));
                if let Some(wait) = first.map(|first| &mut moments[first].sample) {
                    (wait.count, wait.weight) =
                        (sample.count, wait.weight.saturating_add(sample.weight));
                    continue;
                }
            }
            moments.swap(kept, index);
            kept += 1;
        }
        moments.truncate(kept);
        moments
    }
}
