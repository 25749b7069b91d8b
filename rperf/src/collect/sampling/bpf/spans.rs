//! Holds the samples of `--during` until it is known whether their call was slow.

use foldhash::HashMap;
use rperf_common::counts::Count;
use rperf_common::trace::state::Verdict;

use crate::base::units::Cpu;

#[derive(Default)]
pub struct HeldSamples {
    by_span: HashMap<u64, Vec<(Cpu, Count)>>,
    /// The verdicts of this read and of the last. A sample may be in a ring that is read after its verdict's.
    verdicts: [HashMap<u64, bool>; 2],
}

impl HeldSamples {
    pub fn hold(&mut self, cpu: Cpu, count: Count) {
        self.by_span
            .entry(count.last)
            .or_default()
            .push((cpu, Count { last: count.first, ..count }));
    }

    pub fn judge(&mut self, verdict: &Verdict) {
        self.verdicts[0].insert(verdict.span, verdict.is_slow != 0);
    }

    /// Gives the samples of a span that is slow, though it has yet to end.
    pub fn release(&mut self, span: u64) -> Vec<(Cpu, Count)> {
        self.by_span.remove(&span).unwrap_or_default()
    }

    /// Gives the samples of the slow spans that have ended, and drops those of the others. Call it once
    /// after each read of all rings.
    pub fn take_slow(&mut self) -> Vec<(Cpu, Count)> {
        let earlier = std::mem::take(&mut self.verdicts[1]);
        let judged = earlier.iter().chain(&self.verdicts[0]);
        let slow =
            judged.filter_map(|(span, &is_slow)| self.by_span.remove(span).filter(|_| is_slow));
        let slow = slow.flatten().collect();
        self.verdicts.swap(0, 1);
        slow
    }
}
