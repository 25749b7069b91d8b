//! Keeps a profile to what threads do within slow calls.
//!
//! Whether a call is slow is known only at its end. So its samples go to user space one by one, marked
//! with its id, and a verdict follows.

use aya_ebpf::bindings::BPF_ANY;
use rperf_common::config::fault;
use rperf_common::counts::CountKey;
use rperf_common::hash::pair;
use rperf_common::record::{SpillRecord, kind};
use rperf_common::trace::state::{Span, Verdict};

use super::{Handler, SPANS, plan};
use crate::helper::atomic::Atomic;
use crate::helper::fault::is_injected;
use crate::kernel::task::KernelTask;
use crate::maps::RINGS;
use crate::ring::{self, CpuRing, Full};

pub fn are_wanted() -> bool {
    plan().has_spans != 0
}

/// Whether `task` is outside what the profile is about.
pub fn excludes(task: u64) -> bool {
    are_wanted() && SPANS.get_ptr(task).is_none()
}

pub fn excludes_current() -> bool {
    excludes(KernelTask::current().0)
}

/// Opens a span at the start in the event, unless the thread is within another.
#[inline(never)]
pub(super) fn open(handler: &mut Handler, opener: u64) {
    let (task, start) = (handler.work.task, handler.work.event.time);
    // SAFETY: the value is in the map, and only its own thread removes it.
    match SPANS.get_ptr(task).map(|span| unsafe { (*span).opener }) {
        // Its end was never seen.
        Some(own) if own == opener => close(handler, opener, false),
        Some(_) => return,
        None => {}
    }
    let span = Span { id: pair(task, start), opener, start, has_samples: 0 };
    if is_injected(fault::MAP) || SPANS.insert(task, &span, BPF_ANY.into()).is_err() {
        handler.state.full.fetch_add(1);
    }
}

/// Closes the thread's span, if `opener` has opened it.
#[inline(never)]
pub(super) fn close(handler: &mut Handler, opener: u64, is_slow: bool) {
    let task = handler.work.task;
    // SAFETY: as in `open`.
    let Some(span) = SPANS.get_ptr(task).map(|span| unsafe { &*span }) else { return };
    if span.opener != opener {
        return;
    }
    let verdict = Verdict { kind: kind::VERDICT, span: span.id, is_slow: is_slow.into() };
    // A sample may come at any moment until it has gone. The map reuses its memory only later.
    let _ = SPANS.remove(task);
    handler.state.spans.fetch_add(1);
    handler.state.slow_spans.fetch_add(verdict.is_slow);
    if span.has_samples.load() != 0 {
        let _ = ring::output(handler.context, &RINGS, &verdict, size_of::<Verdict>());
    }
}

/// Closes the span of a thread that has exited within it.
#[inline(never)]
pub(super) fn abandon(handler: &mut Handler, task: u64, now: u64) {
    // SAFETY: as in `open`.
    if let Some(&Span { opener, start, .. }) = SPANS.get_ptr(task).map(|span| unsafe { &*span }) {
        handler.work.task = task;
        close(handler, opener, now.saturating_sub(start) > plan().shortest_call);
    }
}

/// Sends a sample of `task` for user space to hold until the verdict.
#[inline(never)]
pub fn hold(task: u64, sample: &mut SpillRecord, ring: &mut CpuRing) -> Result<(), Full> {
    // SAFETY: as in `open`.
    let Some(span) = SPANS.get_ptr_mut(task).map(|span| unsafe { &mut *span }) else {
        return Ok(());
    };
    (span.has_samples, sample.kind, sample.count.last) = (1, kind::HELD, span.id);
    ring.send(sample, size_of::<SpillRecord>())
}

/// Makes a timer's sample ask for its stack alone, should user space have to unwind it.
pub fn prepare_sample(cpu: u32, sample: &mut SpillRecord) {
    (sample.count.samples, sample.count.weight) = (0, pair(cpu.into(), sample.count.first) | 1);
}

/// Holds a sample that [`prepare_sample`] has prepared.
pub fn hold_sample(
    sample: &mut SpillRecord,
    is_deferred: bool,
    ring: &mut CpuRing,
) -> Result<(), Full> {
    if is_deferred {
        sample.count.key = CountKey::of_deferred_id(sample.count.weight);
    }
    (sample.count.samples, sample.count.weight) = (1, config!(clock_period));
    hold(KernelTask::current().0, sample, ring)
}
