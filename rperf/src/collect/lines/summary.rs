//! Adds up the system calls of each thread, for `rperf trace -s`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::text::until_zero;
use crate::base::units::Pid;
use crate::collect::hist::Cells;
use crate::collect::trace::system_calls;
use crate::model::hist::histogram::Histogram;
use crate::model::line::ThreadSummary;

/// The most threads. The calls of further ones are those of a thread with id zero.
const MOST: usize = 100_000;

pub struct CallSummary {
    cells: Cells,
    threads: BTreeMap<(Pid, [u64; 2]), BTreeMap<u64, Histogram>>,
}

impl CallSummary {
    pub fn new(cells: Cells) -> Self {
        Self { cells, threads: BTreeMap::new() }
    }

    pub fn drain(&mut self) {
        for (_, [start, end, tid, call, ..], histogram) in self.cells.drain_raw() {
            let thread = Some((Pid(tid as u32), [start, end]));
            let thread =
                thread.filter(|it| self.threads.len() < MOST || self.threads.contains_key(it));
            let others = || (Pid(0), bytemuck::cast(*b"[other threads]\0"));
            self.threads
                .entry(thread.unwrap_or_else(others))
                .or_default()
                .entry(call)
                .or_default()
                .add(&histogram);
        }
    }

    /// The thread with the most calls is last, as in perf.
    pub fn finish(self) -> Vec<ThreadSummary> {
        let threads = self.threads.into_iter().map(|((tid, comm), calls)| {
            let mut calls: Vec<(String, Histogram)> =
                calls.into_iter().map(|(call, it)| (system_calls::name(call).into(), it)).collect();
            calls.sort_by_key(|(_, histogram)| Reverse(histogram.sum));
            ThreadSummary { comm: until_zero(bytemuck::bytes_of(&comm)).into(), tid, calls }
        });
        let mut threads: Vec<ThreadSummary> = threads.collect();
        threads.sort_by_key(|thread| thread.calls.iter().map(|(_, it)| it.count).sum::<u64>());
        threads
    }
}
