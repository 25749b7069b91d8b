//! The processes that run a JIT whose frames rperf knows.

use std::time::Duration;

use foldhash::HashMap;
use log::debug;
use rperf_common::runtime::jit::unit::UnitRecord;
use rperf_common::runtime::jit::{JitEntry, JitRuntime};
use rperf_common::unwind::{WalkEnd, WalkOptions};

use crate::base::units::Timestamp;
use crate::binary::address_space::Placed;
use crate::binary::code::Code;
use crate::collect::sampling::sample::Unfinished;
use crate::os::memory::PageCache;
use crate::os::proc;
use crate::runtime::jit::late::{LateWalker, Reached};
use crate::runtime::jit::process::JitProcess;
use crate::runtime::unit::{Undescribed, Unit};

/// Only a file of at least this size is examined for a JIT before a sample has hit it. HotSpot has three times as much.
const SMALLEST_RUNTIME: u64 = 4 << 20;

/// The rings are read often for this long after a new unit, since the next may be freed or moved, or its process exit.
const BUSY: Duration = Duration::from_millis(200);

/// A process that exits takes the names of its unread units with it. So the pause between reads is this
/// part of its age, up to the longest.
const PAUSES_IN_LIFE: u32 = 1000;
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// Cached names go this often, and so do the processes that have had no unit for twice as long.
const SWEEP: Duration = Duration::from_secs(15);

/// So many units are read at a time.
const BATCH: usize = 64;

/// What a process is to a walk that has reached code that may be a JIT's.
pub enum JitStatus<'a> {
    Jit(&'a JitRuntime),
    /// That file has to be examined first.
    Unexamined(Code),
    /// It cannot be told yet.
    Starting,
    Nothing,
}

struct Known {
    /// The mapping of its runtime's file.
    placed: Placed,
    /// `None` if it cannot be read.
    process: Option<JitProcess>,
    late: Option<LateWalker>,
    born: Timestamp,
    used: Timestamp,
}

#[derive(Default)]
pub struct Jits {
    /// By [`Unfinished::program`].
    known: HashMap<u64, Known>,
    /// What has been read for walks since the rings were.
    pages: PageCache,
    last_unit: Timestamp,
    /// The birth of the youngest process that has had a unit.
    youngest: Timestamp,
    swept: Timestamp,
}

impl Jits {
    pub fn find(&mut self, walk: &Unfinished) -> JitStatus<'_> {
        let mappings = || walk.space.within(0..u64::MAX);
        let is_current = |known: &Known| mappings().any(|(_, placed)| *placed == known.placed);
        if !self.known.get(&walk.program).is_some_and(is_current) {
            let Some((addresses, placed, file)) =
                mappings().find_map(|(at, it)| Some((at, it, it.code.jit()?)))
            else {
                let unexamined =
                    mappings().map(|(_, placed)| &placed.code).find(|code| may_hold_one(code));
                return unexamined.cloned().map_or(JitStatus::Nothing, JitStatus::Unexamined);
            };
            let ids = [walk.sample.thread.pid, walk.sample.thread.tid];
            let process =
                match JitProcess::describe(file, [placed.base, addresses.start], ids, walk.program)
                {
                    Err(Undescribed::NotYet) => return JitStatus::Starting,
                    described => described.ok(),
                };
            debug!(
                "process {} runs {}, and {} be read",
                ids[0],
                file.language,
                if process.is_some() { "can" } else { "cannot" }
            );
            let used = Timestamp::now();
            let age = proc::age_of(ids[0]).unwrap_or_default();
            let born = Timestamp(used.0.saturating_sub(age.as_nanos() as u64));
            self.known.insert(
                walk.program,
                Known { placed: placed.clone(), process, late: None, born, used },
            );
        }
        self.known[&walk.program]
            .process
            .as_ref()
            .map_or(JitStatus::Nothing, |it| JitStatus::Jit(&it.runtime))
    }

    /// Passes the frames of a JIT that has been found, or fails with the reason that the walk ends.
    pub fn walk(
        &mut self,
        walk: &mut Unfinished,
        entry: JitEntry,
        options: &WalkOptions,
    ) -> Result<(), WalkEnd> {
        let Some(Known { process: Some(process), late, born, used, .. }) =
            self.known.get_mut(&walk.program)
        else {
            return Err(WalkEnd::NoTable);
        };
        *used = Timestamp::now();
        (self.last_unit, self.youngest) = (*used, self.youngest.max(*born));
        let Unfinished { sample, frame, stack, space, .. } = walk;
        let (time, tid) = (sample.time, sample.thread.tid);
        let at = Reached { entry, frame, frames: &mut sample.frames, stack, space, time, tid };
        late.get_or_insert_with(|| LateWalker::new(process)).walk(process, &self.pages, at, options)
    }

    /// Gives `define` each unit's id and what it stands for. Those whose owner has to wait stay in `records`.
    pub fn read(&mut self, records: &mut Vec<UnitRecord>, mut define: impl FnMut(u64, Unit)) {
        let mut all = std::mem::take(records);
        all.sort_by_key(|record| record.program);
        for batch in all.chunk_by(|a, b| a.program == b.program).flat_map(|own| own.chunks(BATCH)) {
            let Some(Known { process: Some(process), born, .. }) =
                self.known.get(&batch[0].program)
            else {
                continue;
            };
            (self.last_unit, self.youngest) = (Timestamp::now(), self.youngest.max(*born));
            let Some(units) = process.read(batch) else {
                records.extend(batch);
                continue;
            };
            for (id, unit) in
                batch.iter().zip(units).filter_map(|(record, unit)| Some((record.id, unit?)))
            {
                define(id, unit);
            }
        }
    }

    /// Notes that the kernel still meets the units of `program`.
    pub fn keep(&mut self, program: u64) {
        self.known.entry(program).and_modify(|known| known.used = Timestamp::now());
    }

    /// How soon the rings must be read again, if new units are likely to come.
    pub fn pause(&self) -> Option<Duration> {
        let now = (!self.known.is_empty()).then(Timestamp::now)?;
        let pause = (now.since(self.youngest) / PAUSES_IN_LIFE)
            .clamp(Duration::from_micros(1), LONGEST_PAUSE);
        (now.since(self.last_unit) < BUSY).then_some(pause)
    }

    /// Call it before the rings are read again.
    pub fn forget_pages(&mut self) {
        self.pages = PageCache::default();
    }

    /// Gives the programs that it has dropped.
    pub fn sweep(&mut self, now: Timestamp) -> Vec<u64> {
        if now.since(self.swept) < SWEEP {
            return Vec::new();
        }
        self.swept = now;
        let is_idle = |_: &u64, known: &mut Known| {
            known.late = None;
            known.process.iter().for_each(JitProcess::forget);
            now.since(known.used) > 2 * SWEEP
        };
        self.known.extract_if(is_idle).map(|(program, _)| program).collect()
    }
}

fn may_hold_one(code: &Code) -> bool {
    let Code::File(file) = code else { return false };
    file.jit.get().is_none()
        && file.opened.as_ref().is_some_and(|it| it.metadata.len() >= SMALLEST_RUNTIME)
}
