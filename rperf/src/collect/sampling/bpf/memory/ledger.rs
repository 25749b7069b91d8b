//! The samples that live, and those that lived when their total was highest.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::base::units::Timestamp;
use crate::binary::call_chain::CallChain;
use crate::model::profile::Thread;

/// Who asked for some memory.
#[derive(PartialEq, Eq, Hash)]
pub struct Requester {
    pub thread: Rc<Thread>,
    pub frames: CallChain,
}

/// Makes the samples of one thread and stack share them.
#[derive(Default)]
pub struct Origins(HashSet<Rc<Requester>>);

impl Origins {
    pub fn share(&mut self, origin: Requester) -> Rc<Requester> {
        self.0.get(&origin).cloned().unwrap_or_else(|| {
            let new = Rc::new(origin);
            self.0.insert(Rc::clone(&new));
            new
        })
    }

    pub fn forget_unused(&mut self) {
        self.0.retain(|origin| Rc::strong_count(origin) > 1);
    }
}

/// A sampled block or page.
#[derive(Clone)]
pub struct LiveSample {
    pub origin: Rc<Requester>,
    pub since: Timestamp,
    pub weight: u64,
}

/// Enough to tell later what lived at some moment.
#[derive(Default)]
struct Moment {
    /// How many samples had arrived by then.
    arrivals: u64,
    ended_since: Vec<LiveSample>,
}

#[derive(Default)]
pub struct Ledger {
    /// By key, each with its number in the order of arrival.
    live: HashMap<u64, (u64, LiveSample)>,
    arrivals: u64,
    total: u64,
    pub peak: u64,
    pub lost: u64,
    of_peak: Moment,
    marked: Moment,
}

impl Ledger {
    /// No sample may have that key.
    pub fn begin(&mut self, key: u64, held: LiveSample) {
        (self.arrivals, self.total) = (self.arrivals + 1, self.total.saturating_add(held.weight));
        self.live.insert(key, (self.arrivals, held));
        if self.total > self.peak {
            (self.peak, self.of_peak) = (self.total, self.now());
        }
    }

    /// Ends a sample. If the moment of its end is not known, it is lost, and so in no earlier moment either.
    pub fn end(&mut self, key: u64, is_now: bool) -> Option<LiveSample> {
        let (arrival, held) = self.live.remove(&key)?;
        self.lost += u64::from(!is_now);
        self.total = self.total.saturating_sub(held.weight);
        for moment in [&mut self.of_peak, &mut self.marked] {
            moment.ended_since.extend((is_now && arrival <= moment.arrivals).then(|| held.clone()));
        }
        Some(held)
    }

    /// Makes this the moment of [`Self::at_mark`].
    pub fn mark(&mut self) {
        self.marked = self.now();
    }

    /// No sample may have the `new` one.
    pub fn change_key(&mut self, old: u64, new: u64) {
        let sample = self.live.remove(&old);
        self.live.extend(sample.map(|it| (new, it)));
    }

    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.live.keys().copied()
    }

    pub fn live(&self) -> impl Iterator<Item = &LiveSample> {
        self.live.values().map(|(_, held)| held)
    }

    pub fn at_peak(&self) -> impl Iterator<Item = &LiveSample> {
        self.at(&self.of_peak)
    }

    pub fn at_mark(&self) -> impl Iterator<Item = &LiveSample> {
        self.at(&self.marked)
    }

    fn at<'a>(&'a self, moment: &'a Moment) -> impl Iterator<Item = &'a LiveSample> {
        let still = self.live.values().filter(|(arrival, _)| *arrival <= moment.arrivals);
        still.map(|(_, held)| held).chain(&moment.ended_since)
    }

    fn now(&self) -> Moment {
        Moment { arrivals: self.arrivals, ended_since: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Pid;

    #[test]
    fn the_peak_has_exactly_what_lived_at_the_highest_total() {
        let thread = Thread::new(Pid(1), Pid(1), String::new()).into();
        let origin = Rc::new(Requester { thread, frames: CallChain::default() });
        let (mut random, mut ledger) = (fastrand::Rng::with_seed(1), Ledger::default());
        let (mut live, mut highest) = (HashMap::<u64, u64>::default(), Vec::<u64>::new());
        for _ in 0..5000 {
            let (key, weight) = (random.u64(..50), random.u64(1..1000));
            assert_eq!(ledger.end(key, true).map(|it| it.weight), live.remove(&key));
            if random.bool() {
                ledger
                    .begin(key, LiveSample { origin: origin.clone(), since: Timestamp(0), weight });
                live.insert(key, weight);
            }
            if live.values().sum::<u64>() > highest.iter().sum() {
                highest = live.values().copied().collect();
                highest.sort_unstable();
            }
            let mut found: Vec<u64> = ledger.at_peak().map(|it| it.weight).collect();
            found.sort_unstable();
            assert_eq!(found, highest);
        }
    }
}
