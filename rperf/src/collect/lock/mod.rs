//! One run of `rperf lock`.

mod futexes;
mod hangs;
mod kernel;
mod parties;
mod tail_calls;

use std::future::Future;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use rperf_common::trace::lock::{LOCK_KEY_WORDS, LockKey, series};
use rperf_common::trace::plan::stacks;

use self::hangs::Hangs;
use self::parties::{Contention, PartyStacks};
use super::hist::Cells;
use super::sampling::{Sampling, Tracing};
use super::snapshot::Stillness;
use super::trace::{self, Hook};
use crate::base::error::Result;
use crate::base::units::{Pid, Timestamp};
use crate::binary::address_space::{AddressSpace, Placed};
use crate::binary::code::{Code, CodeFile};
use crate::measure::event::Machine;
use crate::measure::target::Target;
use crate::model::hist::histogram::Histogram;
use crate::model::hist::tally::Misses;
use crate::model::lock::{Grouping, LockReport};
use crate::model::profile::{CallGraph, Profile, StackId, ThreadId};
use crate::symbol::Detail;

/// How often the cells are drained.
const STEP: Duration = Duration::from_millis(200);

/// A file's variables lie within this many bytes after its code.
const LARGEST_IMAGE: u64 = 4 << 30;

/// What tells contentions apart once their stacks are known.
#[derive(Clone, PartialEq, Eq, Hash)]
struct PlacedKey {
    series: u32,
    address: u64,
    process: u64,
    how: u64,
    stack: Option<(ThreadId, StackId)>,
    /// Whether the library was reached by a call through a pointer.
    is_indirect: bool,
    /// The nearest file before the address, and the address's distance from that file's start.
    variable: Option<(Arc<CodeFile>, u64)>,
}

pub struct LockSession {
    tracing: Tracing,
    cells: Cells,
    /// `None` for futexes.
    grouping: Option<Grouping>,
    description: String,
    stillness: Stillness,
    time: [Timestamp; 2],
    /// The cells whose stacks have yet to arrive.
    pending: Vec<(u32, LockKey, Histogram, u64)>,
    /// Each with how many of its waits are open.
    placed: HashMap<PlacedKey, (Histogram, u64)>,
    hangs: Hangs,
}

impl LockSession {
    /// With a `grouping` it is about the kernel's locks.
    pub fn prepare(
        target: Target,
        launched: Option<Pid>,
        grouping: Option<Grouping>,
        expects_runtime: bool,
    ) -> Result<Self> {
        let mut trace = trace::of_locks(&Machine::default(), grouping.is_some())?;
        let plan = &mut trace.plan;
        (plan.cells, plan.keys, plan.key_words) = (1 << 17, 1 << 15, LOCK_KEY_WORDS);
        plan.stacks = stacks::KEYED;
        let mut sampling = Sampling { expects_runtime, ..Sampling::of_histograms(trace.clone()) };
        if matches!(trace.hooks[..], [Hook::KernelLocks]) {
            // The stack is taken with the lock held, so it has to be quick.
            (sampling.call_graph, sampling.frames) = (CallGraph::FramePointers, 1);
        }
        let stillness = if grouping.is_none() {
            Stillness::of_scope(&target.scope)
        } else {
            Stillness::default()
        };
        let description = target.description.clone();
        let tracing = Tracing::attach(target, launched, sampling)?;
        let cells = Cells::map(tracing.program(), &trace)?;
        let (time, pending, placed, hangs) = Default::default();
        Ok(Self { tracing, cells, grouping, description, stillness, time, pending, placed, hangs })
    }

    pub fn start(&mut self) -> Result<()> {
        self.tracing.start().map(|now| self.time[0] = now)
    }

    /// Counts until `end` is ready or the target has gone, and then stops.
    pub async fn run_until(&mut self, end: impl Future, progress: impl Fn(Duration)) -> Result<()> {
        let mut end = pin!(end.fuse());
        while !futures_util::future::FusedFuture::is_terminated(&end) {
            if self.tracing.run_until(tokio::time::timeout(STEP, &mut end)).await {
                break;
            }
            self.drain(false);
            progress(Timestamp::now().since(self.time[0]));
        }
        self.tracing.stop()?;
        self.time[1] = Timestamp::now();
        let mut waiting = Vec::new();
        for locker in
            self.tracing.tracer().lockers().filter(|it| it.held == 0 && it.key.stack.is_taken())
        {
            let open =
                if locker.since == 0 { 0 } else { self.time[1].0.saturating_sub(locker.since) };
            waiting.extend(
                (open != 0 && self.grouping.is_none()).then_some((Pid(locker.tid as u32), open)),
            );
            let waits = Histogram::of(locker.waited + open);
            self.pending.push((series::WAITS, locker.key, waits, (open != 0).into()));
        }
        self.drain(true);
        let length = self.time[1].since(self.time[0]).as_nanos() as u64;
        self.hangs = Hangs::find(&self.stillness, length, &waiting).await;
        Ok(())
    }

    /// After the `last` drain, a stack that is missing will never come.
    fn drain(&mut self, last: bool) {
        let cells = self.cells.drain_raw().into_iter().map(|(series, words, histogram)| {
            let key =
                bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&words)[..size_of::<LockKey>()]);
            (series, key, histogram, 0)
        });
        self.pending.extend(cells);
        let Tracing::WithStacks(capture, _) = &mut self.tracing else { return };
        capture.settle(last);
        self.pending.retain(|(series, key, histogram, open)| {
            let &LockKey { address, process, how, stack, time } = key;
            let (mut variable, mut is_indirect) = (None, false);
            let found = capture.place(stack, Timestamp(time), |frames, space| {
                is_indirect = tail_calls::restore(frames);
                variable = space.and_then(|space| file_before(space, address));
            });
            if found.is_none() && stack.deferred_id().is_some() && !last {
                return true;
            }
            let key = PlacedKey {
                series: *series,
                address,
                process,
                how,
                stack: found,
                is_indirect,
                variable,
            };
            let (sum, all_open) = self.placed.entry(key).or_default();
            sum.add(histogram);
            *all_open += open;
            false
        });
    }

    /// Calls `tell` before detaching the programs, since detaching is slow.
    pub async fn finish(
        self,
        interrupt: impl Future,
        tell: impl FnOnce(LockReport) -> Result<()>,
    ) -> Result<()> {
        let (mut lost, duration): (Misses, _) =
            (self.tracing.tracer().misses(), self.time[1].since(self.time[0]));
        let Tracing::WithStacks(capture, mut symbolizer) = self.tracing else { return Ok(()) };
        let (captured, _programs) = capture.finish()?;
        let mut profile: Profile = symbolizer.name(vec![captured], Detail::Lines, interrupt).await;
        tail_calls::settle(&mut profile);
        profile.fold();
        let own = PartyStacks::of(&profile);
        let mut all = Vec::new();
        for (
            PlacedKey { series, address, process, how, stack, is_indirect, variable },
            (times, open),
        ) in self.placed
        {
            match stack.map(|(thread, stack)| own.get(thread, stack, is_indirect)) {
                Some(stack) => {
                    let is_hold = series == series::HOLDS;
                    all.push(Contention {
                        is_hold,
                        address,
                        process,
                        how,
                        stack,
                        variable,
                        times,
                        open,
                    });
                }
                None if series == series::WAITS => lost.full += times.count,
                None => {}
            }
        }
        all.extend(self.hangs.contentions());
        let mut locks =
            self.grouping.map_or_else(|| futexes::locks(&all), |it| kernel::locks(&all, it));
        locks.sort_by(|a, b| b.waits.sum.cmp(&a.waits.sum).then_with(|| a.name.cmp(&b.name)));
        tell(LockReport { target: self.description, duration, lost, locks })
    }
}

fn file_before(space: &AddressSpace, address: u64) -> Option<(Arc<CodeFile>, u64)> {
    match space.within(address.saturating_sub(LARGEST_IMAGE)..address).next()? {
        (_, Placed { code: Code::File(file), base }) => {
            Some((Arc::clone(file), address.wrapping_sub(*base)))
        }
        _ => None,
    }
}
