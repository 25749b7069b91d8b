//! One run of `rperf trace`.

mod decoder;
mod files;
mod flags;
mod summary;

use std::future::{Future, pending};
use std::os::fd::AsRawFd;
use std::pin::pin;
use std::time::Duration;

use aya::maps::{Array, MapData};
use futures_util::FutureExt;
use futures_util::future::{FusedFuture, select};
use rperf_common::record::kind;
use rperf_common::trace::line::{
    CALL_NUMBER, FileRecord, LONGEST_STRING, LineHead, OpenSystemCall, SYSTEM_CALL,
};

use self::decoder::LineDecoder;
use self::summary::CallSummary;
use super::hist::Cells;
use super::sampling::rings::{self, RingOwner, Rings};
use super::sampling::{Sampling, Tracing};
use super::trace::system_calls::SystemCall;
use crate::base::error::Result;
use crate::base::units::{Pid, Timestamp};
use crate::measure::target::{Target, TargetTask, cpus};
use crate::model::hist::tally::Misses;
use crate::model::line::{CallOutcome, ThreadSummary, TraceEntry};
use crate::os::memory::{CachedProcess, PageCache};
use crate::os::perf_event::abi;
use crate::os::ring::split;
use crate::symbol::Detail;

/// How long a line may wait in its ring.
const STEP: Duration = Duration::from_millis(50);

/// A line is in its ring within this time of its end, unless its thread is preempted just then.
const SETTLING: Duration = Duration::from_millis(10);

/// How long a line waits for a stack that is being unwound.
const PATIENCE: Duration = Duration::from_secs(2);

/// The bytes of all rings, and the bounds on each.
const ALL_RINGS: usize = 32 << 20;
const RING: [usize; 2] = [1 << 20, 16 << 20];

enum Record {
    /// With its strings.
    Line(Box<LineHead>, Vec<u8>),
    Lost(u64),
}

pub struct LineSession {
    tracing: Tracing,
    rings: Rings,
    _map_of_rings: Array<MapData, i32>,
    decoder: LineDecoder,
    summary: Option<CallSummary>,
    started: Timestamp,
    /// By the time that each was sent. They wait for earlier ones of other CPUs.
    records: Vec<(Timestamp, Record)>,
}

impl LineSession {
    pub fn prepare(
        target: Target,
        launched: Option<Pid>,
        sampling: Sampling,
        calls: &[SystemCall],
    ) -> Result<Self> {
        let trace = sampling.trace.clone().expect("lines are traced");
        let tracing = Tracing::attach(target, launched, sampling)?;
        // A call may end on a CPU that is not the target's.
        let cpus = cpus::online()?;
        let rings = rings::within_limit(0, |scale| {
            let size =
                scale.of((ALL_RINGS / cpus.len().next_power_of_two()).clamp(RING[0], RING[1]));
            rings::open(rings::of_programs(), RingOwner::Cpu, &cpus, size, size / 16)
        })?;
        let descriptors = rings.iter().map(|(cpu, ring)| (*cpu, ring.as_raw_fd()));
        let table = (trace.plan.cells != 0).then(|| Cells::map(tracing.program(), &trace));
        Ok(Self {
            summary: table.transpose()?.map(CallSummary::new),
            _map_of_rings: tracing.program().set_rings("LINES", descriptors)?,
            tracing,
            rings,
            decoder: LineDecoder::new(&trace, calls),
            started: Timestamp::ALWAYS,
            records: Vec::new(),
        })
    }

    /// Gives the time of the start.
    pub fn start(&mut self) -> Result<Timestamp> {
        self.tracing.start().inspect(|&now| self.started = now)
    }

    /// Traces until `end` is ready or the target has gone, and then stops. `tell` gets the lines in
    /// the order of their ends, and says whether to go on.
    pub async fn run_until(
        &mut self,
        end: impl Future,
        mut tell: impl FnMut(&mut dyn Iterator<Item = TraceEntry>) -> Result<bool>,
    ) -> Result<()> {
        let (mut end, mut goes_on) = (pin!(end.fuse()), true);
        while goes_on && !end.is_terminated() {
            let filling = tokio::time::timeout(STEP, rings::any_readable(|| self.rings.iter()));
            if self.tracing.run_until(select(&mut end, pin!(filling))).await {
                break;
            }
            let now = Timestamp::now();
            goes_on =
                self.pass_on(Timestamp(now.0 - SETTLING.as_nanos() as u64), &mut tell).await?;
        }
        self.tracing.stop()?;
        let stopped = Timestamp::now();
        let mut open: Vec<OpenSystemCall> =
            self.tracing.tracer().open_system_calls(stopped).collect();
        open.sort_by_key(|call| call.start);
        self.read()?;
        let unfinished: Vec<TraceEntry> =
            open.iter().filter_map(|it| self.unfinished(it, stopped)).collect();
        if goes_on && self.pass_on(Timestamp::NEVER, &mut tell).await? {
            tell(&mut unfinished.into_iter())?;
        }
        Ok(())
    }

    /// The summary if there is one, and the events that never came as far as a line.
    pub fn summary(&mut self) -> (Option<Vec<ThreadSummary>>, Misses) {
        (self.summary.take().map(CallSummary::finish), self.tracing.tracer().misses())
    }

    fn read(&mut self) -> Result<()> {
        for (_, ring) in &mut self.rings {
            ring.get_mut().read(|record| {
                // Raw data comes after its length.
                let raw = record.body.get(4..).filter(|_| record.kind == abi::PERF_RECORD_SAMPLE);
                let raw = raw.unwrap_or_default();
                match (split::<u64>(raw), split::<FileRecord>(raw), split::<LineHead>(raw)) {
                    (Some((kind::FILE, _)), Some((file, text)), _) => {
                        self.decoder.files.define(&file, text);
                    }
                    (Some((kind::LINE, _)), _, Some((head, text))) => {
                        let text = if head.strings == 0 { Vec::new() } else { text.to_vec() };
                        self.records.push((Timestamp(head.end), Record::Line(head.into(), text)));
                    }
                    _ => {}
                }
            });
        }
        let lost = self.tracing.tracer().take_lost_lines();
        let time = |time: Timestamp| if time.0 == 0 { Timestamp::now() } else { time };
        self.records.extend(lost.map(|(since, count)| (time(since), Record::Lost(count))));
        self.records.sort_by_key(|(time, _)| *time);
        self.summary.iter_mut().for_each(CallSummary::drain);
        if self.decoder.files.renew() { self.tracing.program().forget_known() } else { Ok(()) }
    }

    /// Tells of what was sent before `until`.
    async fn pass_on(
        &mut self,
        until: Timestamp,
        tell: &mut impl FnMut(&mut dyn Iterator<Item = TraceEntry>) -> Result<bool>,
    ) -> Result<bool> {
        self.read()?;
        let mut count = self.records.partition_point(|(time, _)| *time < until);
        let (mut stacks, mut profile) = (Vec::new(), None);
        if let Tracing::WithStacks(capture, symbolizer) = &mut self.tracing
            && count > 0
        {
            capture.settle(until == Timestamp::NEVER);
            for (time, record) in &self.records[..count] {
                let key = if let Record::Line(head, _) = record {
                    head.stack
                } else {
                    bytemuck::zeroed()
                };
                let found = capture.place(key, *time, |_, _| {});
                if found.is_none() && key.deferred_id().is_some() && until.since(*time) < PATIENCE {
                    break;
                }
                stacks.push(found.map(|(_, stack)| stack));
            }
            count = stacks.len();
            let mut named = symbolizer
                .name(vec![capture.take_period()?], Detail::Symbols, pending::<()>())
                .await;
            named.fold();
            profile = Some(named);
        }
        let (decoder, started) = (&mut self.decoder, self.started);
        let mut entries =
            self.records.drain(..count).enumerate().filter_map(|(index, (time, record))| {
                let mut line = match record {
                    Record::Line(head, text) => decoder.line(&head, &text, started)?,
                    Record::Lost(count) => {
                        return Some(TraceEntry::Lost(time.since(started), count));
                    }
                };
                if let Some((profile, stack)) =
                    profile.as_ref().zip(stacks.get(index).copied().flatten())
                {
                    line.frames = profile.named_frames(profile.without_tracing(&profile[stack]));
                }
                Some(TraceEntry::Line(line))
            });
        tell(&mut entries)
    }

    /// The line of a call that has not returned. Its strings are read from the process.
    fn unfinished(&mut self, call: &OpenSystemCall, stopped: Timestamp) -> Option<TraceEntry> {
        let (task, mut text) = (TargetTask::find(Pid(call.tid as u32), true)?, Vec::new());
        let (pid, tid) = (task.process.0, task.id.0);
        let mut head = LineHead {
            start: call.start,
            end: stopped.0,
            site: SYSTEM_CALL,
            pid,
            tid,
            files: call.files,
            ..bytemuck::zeroed()
        };
        head.values[..CALL_NUMBER].copy_from_slice(&call.arguments);
        head.values[CALL_NUMBER] = call.number;
        let cache = PageCache::default();
        let process = CachedProcess::of_thread(&cache, task.id);
        for index in self.decoder.strings_of(call.number) {
            if let Some(string) = process.string(call.arguments[index], LONGEST_STRING) {
                text.extend(string.into_iter().chain([0]));
                head.strings |= 1 << index;
            }
        }
        let mut line = self
            .decoder
            .line(&head, &text, self.started)
            .filter(|it| !matches!(it.outcome, CallOutcome::Final))?;
        (line.comm, line.outcome) =
            (task.name, CallOutcome::Unfinished(stopped.since(Timestamp(call.start))));
        Some(TraceEntry::Line(line))
    }
}
