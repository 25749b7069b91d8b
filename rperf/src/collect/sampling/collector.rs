//! Puts samples whose frames are known into the time slices of a capture.

use std::sync::LazyLock;
use std::time::Duration;

use super::sample::Located;
use crate::base::units::{Pid, Timestamp};
use crate::binary::call_chain::CallChain;
use crate::binary::stacks::Stacks;
use crate::model::profile::{PackedCpu, Sample};
use crate::symbol::prefetch::SymbolPrefetch;

pub struct Collector {
    pub stacks: Stacks,
    /// The start of the current period.
    pub period_start: Timestamp,
    prefetch: SymbolPrefetch,
}

impl Collector {
    pub fn new(prefetch: SymbolPrefetch, keeps_times: bool) -> Self {
        Self { stacks: Stacks::new(keeps_times), period_start: Timestamp::NEVER, prefetch }
    }

    /// Whether [`Self::prefetch`] has a use for more than a leaf.
    pub fn wants_callers(&self) -> bool {
        self.prefetch.wants_lines
    }

    /// Prefetches the symbols of a new stack's files.
    pub fn prefetch(&mut self, pid: Pid, frames: &CallChain) {
        static OWN: LazyLock<Pid> = LazyLock::new(|| Pid(std::process::id()));
        // Reading rperf's own symbols would only give it more samples of its own.
        if pid != *OWN {
            self.prefetch.report(frames);
        }
    }

    /// Adds a sample to the slice of its time, which may have ended.
    pub fn add(&mut self, sample: Located) {
        let (time, sample) = (sample.time, self.intern(sample));
        self.stacks.add(time.since(self.period_start), sample);
    }

    pub fn add_to_open_slice(&mut self, sample: Located) {
        let sample = self.intern(sample);
        self.stacks.add(Duration::MAX, sample);
    }

    /// Spreads a wait over the slices since it was `begun`.
    pub fn add_wait(&mut self, begun: Timestamp, wait: Located) {
        let wait = self.intern(wait);
        self.stacks.add_wait(begun.since(self.period_start), wait);
    }

    /// Adds a sample of a timeline for each of the `times`, which have their weights.
    pub fn add_each(&mut self, sample: Located, times: &[(Timestamp, u64)]) {
        let (is_wait, sample) = (sample.thread.is_waiting(), self.intern(sample));
        let add = if is_wait { Stacks::add_wait } else { Stacks::add };
        for &(time, weight) in times {
            add(
                &mut self.stacks,
                time.since(self.period_start),
                Sample { count: 1, weight, ..sample },
            );
        }
    }

    pub fn intern(
        &mut self,
        Located { event, frames, thread, cpu, count, weight, .. }: Located,
    ) -> Sample {
        let (stack, thread) = (self.stacks.stack_id(&frames), self.stacks.thread_id(&thread));
        let cpu = cpu.and_then(PackedCpu::of);
        Sample { event, stack, thread, cpu, count, weight, offset: None }
    }

    /// Gives the slices that have ended, and starts afresh.
    pub fn take_stacks(&mut self) -> Stacks {
        self.prefetch.clear();
        self.stacks.take()
    }

    /// A copy of what has come since the last checkpoint, or of the `whole` period, with the `waits` that have not ended.
    pub fn checkpoint(&mut self, now: Timestamp, whole: bool, waits: Vec<Located>) -> Stacks {
        let waits =
            waits.into_iter().map(|wait| Sample { count: 0, ..self.intern(wait) }).collect();
        self.stacks.take_copy(now.since(self.period_start), whole, waits)
    }
}
