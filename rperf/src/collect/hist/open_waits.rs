//! The calls and the waits that have not ended when a run does.

use std::cmp::Reverse;
use std::time::Duration;

use foldhash::HashSet;
use log::warn;
use rperf_common::counts::activity;
use rperf_common::trace::plan::{TracePlan, pairing, series, source};
use rperf_common::trace::state::{TraceEvent, tag};

use super::cells::series_of;
use super::key::KeyDecoder;
use crate::base::units::{Pid, Timestamp};
use crate::collect::sampling::bpf::tracer::Tracer;
use crate::collect::snapshot::{Snapshot, Stillness};
use crate::collect::trace::text_passes;
use crate::measure::target::TargetTask;
use crate::model::hist::tally::OpenWait;
use crate::model::profile::ThreadState;
use crate::model::wait::{WaitKind, WaitSites};

/// A shorter one is merely under way.
const SHORTEST: Duration = Duration::from_millis(10);

/// The most threads whose stacks are read.
const MOST_THREADS: usize = 16_384;

/// The most that are kept, once those that are alike have been joined.
const MOST: usize = 20;

/// The longest first. `still` has slept since before the run, which took from `started` to `stopped`.
pub async fn list(
    (tracer, plan): (&Tracer, &TracePlan),
    keys: &mut KeyDecoder,
    still: &Stillness,
    [started, stopped]: [Timestamp; 2],
    native: bool,
) -> Vec<OpenWait> {
    let mut events = tracer.starts();
    events.extend(tracer.waiters().filter_map(|waiter| {
        let series = match waiter.state {
            activity::BLOCKED => series::OFF_CPU,
            activity::RUNNABLE => series::RUNQ,
            _ => return None,
        };
        (plan.series >> series & 1 != 0).then(|| event(series, waiter.tid, waiter.since))
    }));
    let seen: HashSet<u64> = events.iter().map(|event| event.tid).collect();
    let own = if plan.series == 0 { 0 } else { series::OFF_CPU };
    let unseen = still.threads().filter(|id| !seen.contains(&id.0.into()));
    events.extend(unseen.map(|id| event(own, id.0.into(), 0)));
    let length = |event: &TraceEvent| stopped.since(Timestamp(event.time).max(started));
    events.retain(|event| length(event) >= SHORTEST);
    events.sort_by_key(|event| (event.time, event.tid));
    let with_tasks = events.into_iter().map(|it| (TargetTask::find(Pid(it.tid as u32), true), it));
    let with_tasks = with_tasks.filter(|(task, event)| may_pass(plan, event, task.as_ref()));
    let events: Vec<(Option<TargetTask>, TraceEvent)> = with_tasks.take(MOST_THREADS).collect();
    if events.len() == MOST_THREADS {
        warn!("only the {MOST_THREADS} longest of the open waits are looked at");
    }

    // A thread's stack is its wait's only if it is still in that wait afterwards.
    let is_in_thread = !matches!(plan.pairing, pairing::FIELDS | pairing::CPU);
    let threads =
        || events.iter().filter(|_| is_in_thread).filter_map(|it| Some(it.0.as_ref()?.id));
    let stillness = Stillness::of(threads());
    let mut snapshot = Snapshot::of(threads()).await;
    if native {
        snapshot.profile.unfold();
    }
    let unmoved: HashSet<Pid> = stillness.threads().collect();
    let starts = tracer.starts().into_iter().filter(|it| it.tag & tag::ENDED == 0);
    let starts: HashSet<[u64; 2]> = starts.map(|it| [it.tid, it.time]).collect();
    let (profile, sites) = (&snapshot.profile, WaitSites::of(&snapshot.profile));

    let mut waits: Vec<OpenWait> = Vec::new();
    for (task, event) in &events {
        let (tid, is_start) = (Pid(event.tid as u32), plan.series == 0 && event.time != 0);
        let is_valid = if is_start {
            starts.contains(&[event.tid, event.time])
        } else {
            unmoved.contains(&tid)
        };
        let sample = snapshot.threads.get(&tid).filter(|_| is_valid);
        let series = series_of(event.tag);
        let wait = OpenWait {
            series,
            key: if is_start { keys.read_start(series, &event.key) } else { Vec::new() },
            length: length(event),
            is_older: event.time < started.0,
            comm: task.as_ref().map(|task| task.name.clone()),
            pid: task.as_ref().map(|task| task.process),
            threads: vec![tid],
            site: sample.map(|it| profile[sites.site(&profile[it.stack]).function].name.clone()),
            kind: (sample.filter(|it| profile[it.thread].state == Some(ThreadState::Blocked)))
                .map(|it| sites.kind(it.stack)),
            frames: sample.map(|it| profile.named_frames(&profile[it.stack])).unwrap_or_default(),
        };
        match waits.iter_mut().find(|other| other.is_like(&wait)) {
            Some(other) => other.threads.push(tid),
            None => waits.push(wait),
        }
    }
    // Of those that lasted through the run, a hang is likelier in a lock, and in a place that few share.
    waits.sort_by_key(|it| {
        (
            Reverse(it.length),
            !matches!(it.kind, Some(WaitKind::Lock | WaitKind::Disk)),
            it.threads.len(),
        )
    });
    waits.truncate(MOST);
    waits
}

fn event(series: u32, tid: u64, time: u64) -> TraceEvent {
    TraceEvent { tag: u64::from(series) << tag::SERIES_SHIFT, tid, time, ..bytemuck::zeroed() }
}

/// Whether the filter could accept the event at its end.
fn may_pass(plan: &TracePlan, event: &TraceEvent, task: Option<&TargetTask>) -> bool {
    let is_start = plan.series == 0 && event.time != 0;
    let first = if is_start { 2 * series_of(event.tag) as usize } else { 0 };
    let (mut known, mut passed) = (0, event.passed);
    for (index, (operand, test)) in plan.probes[first].tested.iter().zip(&plan.tests).enumerate() {
        let is_passed = match (operand.source, task) {
            (source::NONE, _) => continue,
            _ if is_start => false,
            (source::PID, Some(task)) => test.is_passed_by(task.process.0.into()),
            (source::TID, Some(task)) => test.is_passed_by(task.id.0.into()),
            (source::COMM, Some(task)) => text_passes(plan, index, &task.name),
            _ => continue,
        };
        known |= 1 << index;
        passed |= u64::from(is_passed) << index;
    }
    let mut outcomes =
        (0..64 * plan.rejects.len()).filter(|&it| it as u64 & known == passed & known);
    outcomes.any(|it| plan.rejects[it / 64] >> (it % 64) & 1 == 0)
}
