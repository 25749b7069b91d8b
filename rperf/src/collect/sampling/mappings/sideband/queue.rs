//! Merges the sideband records of all CPUs into time order.

use super::event::{SidebandEvent, parse, parse_thread};
use crate::base::units::Timestamp;
use crate::os::ring::Record;

/// A mapping record with a path of `PATH_MAX` bytes, after a `LOST` record.
const LARGEST_RECORD: usize = 4096 + 256;

#[derive(Default)]
pub struct SidebandQueue {
    /// Whether threads and their names are reported too.
    pub has_names: bool,
    pending: Vec<(Timestamp, SidebandEvent)>,
}

impl SidebandQueue {
    /// Adds the records of one ring, and gives their number. `read` is that ring's
    /// [`crate::os::ring::Ring::read`].
    pub fn add_ring(&mut self, read: impl FnOnce(&mut dyn FnMut(Record)) -> usize) -> usize {
        let (mut last, mut records) = (None, 0);
        let room = read(&mut |record| {
            records += 1;
            if let Some((body, time)) = record.body.split_last_chunk() {
                let time = *last.insert(Timestamp(u64::from_ne_bytes(*time)));
                let record = &Record { body, ..record };
                let of_thread = self.has_names.then(|| parse_thread(record)).flatten();
                let events = parse(record).into_iter().chain(of_thread);
                self.pending.extend(events.map(|event| (time, event)));
            }
        });
        // The kernel's own `LOST` record comes only with the next record, which is too late.
        if let Some(last) = last.filter(|_| room < LARGEST_RECORD) {
            self.add_gap(last, Timestamp::now());
        }
        records
    }

    /// Notes that records from that time may be missing.
    pub fn add_gap(&mut self, since: Timestamp, until: Timestamp) {
        self.pending.push((since, SidebandEvent::Gap { until }));
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Applies the events up to `horizon`, the time before the first ring was read.
    ///
    /// Later ones are held back, since a record that must precede them may have reached a ring
    /// after it was read.
    pub fn apply_until(
        &mut self,
        horizon: Timestamp,
        mut apply: impl FnMut(Timestamp, SidebandEvent),
    ) {
        self.pending.sort_by_key(|(time, _)| *time);
        let due = self.pending.partition_point(|(time, _)| *time <= horizon);
        self.pending.drain(..due).for_each(|(time, event)| apply(time, event));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::perf_event::abi;

    fn add_exit(queue: &mut SidebandQueue, time: u64) {
        let body = [bytemuck::bytes_of(&[7_u32; 4]), &time.to_ne_bytes()].concat();
        queue.add_ring(|consume| {
            consume(Record { kind: abi::PERF_RECORD_EXIT, misc: 0, body: &body });
            LARGEST_RECORD
        });
    }

    #[test]
    fn a_record_past_the_horizon_waits_for_an_earlier_one_that_comes_late() {
        let (mut queue, mut applied) = (SidebandQueue::default(), Vec::new());
        for (times, horizon) in [([30, 10], 15), ([20, 40], 45)] {
            for time in times {
                add_exit(&mut queue, time);
            }
            queue.apply_until(Timestamp(horizon), |time, _| applied.push(time.0));
        }
        assert_eq!(applied, [10, 20, 30, 40]);
    }
}
