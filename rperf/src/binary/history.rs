//! The history of an address space: what was at each address, and when.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use crate::base::units::Timestamp;

#[derive(Clone)]
struct HistorySpan<T> {
    addresses: Range<u64>,
    time: Range<Timestamp>,
    value: T,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Found<T> {
    Nothing,
    One(T),
    /// Different things at different times.
    Several,
}

/// The kernel reports no `munmap`, so a span lasts until another covers it.
#[derive(Clone)]
pub struct History<T> {
    /// The live spans, by their first address. They do not overlap.
    current: BTreeMap<u64, HistorySpan<T>>,
    covered: Vec<HistorySpan<T>>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self { current: BTreeMap::new(), covered: Vec::new() }
    }
}

impl<T: Clone + PartialEq> History<T> {
    pub fn insert(&mut self, addresses: Range<u64>, now: Timestamp, value: T) {
        let repeats =
            |span: &HistorySpan<T>| span.addresses.end >= addresses.end && span.value == value;
        if addresses.is_empty() || self.current_at(addresses.start).is_some_and(repeats) {
            return;
        }
        let before_end = self.current.range(..addresses.end).rev().map(|(_, span)| span);
        let overlapped: Vec<HistorySpan<T>> =
            before_end.take_while(|span| span.addresses.end > addresses.start).cloned().collect();
        for old in overlapped {
            self.current.remove(&old.addresses.start);
            for kept in [old.addresses.start..addresses.start, addresses.end..old.addresses.end] {
                if !kept.is_empty() {
                    self.current.insert(kept.start, HistorySpan { addresses: kept, ..old.clone() });
                }
            }
            self.covered.push(HistorySpan {
                addresses: old.addresses.start.max(addresses.start)
                    ..old.addresses.end.min(addresses.end),
                time: old.time.start..now,
                value: old.value,
            });
        }
        self.current
            .insert(addresses.start, HistorySpan { addresses, time: now..Timestamp::NEVER, value });
    }

    pub fn find(&self, address: u64, during: &RangeInclusive<Timestamp>) -> Found<&T> {
        let Some(current) = self.current_at(address) else { return Found::Nothing };
        if current.time.start <= *during.start() {
            return Found::One(&current.value);
        }
        let mut values = self.covered.iter().chain([current]).filter_map(|span| {
            let meets = span.time.start <= *during.end() && span.time.end > *during.start();
            (meets && span.addresses.contains(&address)).then_some(&span.value)
        });
        match values.next() {
            None => Found::Nothing,
            Some(first) if values.all(|other| other == first) => Found::One(first),
            Some(_) => Found::Several,
        }
    }

    /// The live span at `address` and its value, if it was there already at `time`.
    pub fn since(&self, address: u64, time: Timestamp) -> Option<(&Range<u64>, &T)> {
        let span = self.current_at(address).filter(|span| span.time.start <= time)?;
        Some((&span.addresses, &span.value))
    }

    /// The live values that overlap `addresses`, each with the overlap.
    pub fn within(&self, addresses: Range<u64>) -> impl Iterator<Item = (Range<u64>, &T)> {
        let before_end = self.current.range(..addresses.end).rev().map(|(_, span)| span);
        let overlapped = before_end.take_while(move |span| span.addresses.end > addresses.start);
        overlapped.map(move |HistorySpan { addresses: own, value, .. }| {
            (own.start.max(addresses.start)..own.end.min(addresses.end), value)
        })
    }

    pub fn has_history(&self) -> bool {
        !self.covered.is_empty()
    }

    pub fn forget_before(&mut self, time: Timestamp) {
        self.covered.retain(|span| span.time.end >= time);
    }

    fn current_at(&self, address: u64) -> Option<&HistorySpan<T>> {
        let (_, span) = self.current.range(..=address).next_back()?;
        span.addresses.contains(&address).then_some(span)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_keeping_every_address_at_every_time(
            inserts in prop::collection::vec((0..12u64, 0..6u64, 0..3u8), 1..12),
        ) {
            let mut history = History::default();
            let mut states = vec![[None; 18]];
            for (start, length, value) in inserts {
                history.insert(start..start + length, Timestamp(states.len() as u64), value);
                let mut now = *states.last().unwrap();
                now[start as usize..(start + length) as usize].fill(Some(value));
                states.push(now);
            }
            for last in 0..states.len() {
                for (first, address) in (0..=last).flat_map(|first| (0..18).map(move |at| (first, at))) {
                    let mut values: Vec<_> = states[first..=last].iter().filter_map(|now| now[address]).collect();
                    values.dedup();
                    let expected = match &values[..] {
                        [] => Found::Nothing,
                        [value] => Found::One(value),
                        _ => Found::Several,
                    };
                    let during = Timestamp(first as u64)..=Timestamp(last as u64);
                    prop_assert_eq!(history.find(address as u64, &during), expected);
                }
            }
        }
    }
}
