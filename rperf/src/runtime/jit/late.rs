//! Passes a JIT's frames in a copy of a stack, by the rules that the kernel follows.

use foldhash::HashMap;
use rperf_common::runtime::jit::unit::UnitRecord;
use rperf_common::runtime::jit::{Callers, JitEntry, SampledThread, Stepper};
use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::{Frame, Memory, WalkEnd, WalkOptions};

use super::callers;
use super::process::JitProcess;
use crate::base::units::{Pid, Timestamp};
use crate::binary::address_space::{AddressSpace, locate, locate_all};
use crate::binary::call_chain::CallChain;
use crate::binary::unwind::{NATIVE, StackCopy};
use crate::os::memory::{CachedProcess, PageCache};
use crate::runtime::peek::status;
use crate::runtime::unit::Unit;

/// Enough for the deepest stack.
const MOST_READS: u64 = 1 << 16;

/// A step need not read, so memory that is made to mislead could keep the steps going for ever.
const MOST_STEPS: u64 = 2 * MOST_READS;

/// A sample whose walk has reached a JIT's code.
pub struct Reached<'a> {
    pub entry: JitEntry,
    pub frame: &'a mut Frame,
    pub frames: &'a mut CallChain,
    pub stack: &'a StackCopy,
    pub space: &'a AddressSpace,
    pub time: Timestamp,
    pub tid: Pid,
}

/// What one process's walks have found.
pub struct LateWalker {
    stepper: Box<Stepper>,
    units: HashMap<u64, Option<Unit>>,
}

#[derive(Clone, Copy)]
struct Copied<'a>(&'a CachedProcess<'a>, &'a StackCopy);

impl SampledThread for Copied<'_> {
    const ARCHITECTURE: &'static Architecture = NATIVE;
    const IS_LATE: bool = true;

    fn fill(self, address: u64, into: &mut [u8]) -> i64 {
        status(self.0.copy(address, into), into)
    }

    fn fill_stack(self, address: u64, into: &mut [u8]) -> i64 {
        status(self.1.read(address, into), into)
    }
}

#[derive(Default)]
struct Found {
    words: Vec<u64>,
    records: Vec<UnitRecord>,
}

impl Callers for Found {
    fn define(&mut self, record: &UnitRecord) {
        self.records.push(*record);
    }

    fn push_address(&mut self, address: u64) {
        self.words.push(address);
    }

    fn push_unit(&mut self, id: u64, position: u64) {
        self.words.extend([id, position]);
    }
}

impl LateWalker {
    pub fn new(process: &JitProcess) -> Self {
        let mut stepper: Box<Stepper> = Box::new(bytemuck::zeroed());
        stepper.reader.runtime = process.runtime;
        Self { stepper, units: HashMap::default() }
    }

    /// Adds frames until one is not known to be the runtime's, or fails with the reason that the walk ends.
    pub fn walk(
        &mut self,
        process: &JitProcess,
        pages: &PageCache,
        at: Reached,
        options: &WalkOptions,
    ) -> Result<(), WalkEnd> {
        let Reached { entry, frame, frames, stack, space, time, tid } = at;
        let (pid, untrusted_owner) = (process.pid, process.untrusted_owner);
        let target = Copied(&CachedProcess { cache: pages, pid, tid, untrusted_owner }, stack);
        let (stepper, leaf, mut found) =
            (&mut self.stepper, frame.values[NATIVE.ip], Found::default());
        let caller = Stepper::frameless_caller::<Copied>(frame, stack, entry);
        let caller = caller.and_then(|it| locate(space, it & options.address_mask, &(time..=time)));
        stepper.start(process.runtime.program, tid.0, Timestamp::now().0, MOST_READS);
        stepper.enter::<Copied>(frame, stack, entry, caller.is_some());
        let ending = pass(stepper, target, frame, &mut found, options);

        found.records.retain(|record| !self.units.contains_key(&record.id));
        found.records.sort_unstable_by_key(|record| record.id);
        found.records.dedup_by_key(|record| record.id);
        if !found.records.is_empty() {
            let units = process.read(&found.records).unwrap_or_default();
            self.units.extend(found.records.iter().map(|record| record.id).zip(units));
        }
        let locate =
            |addresses: &[u64], chain: &mut CallChain| locate_all(space, addresses, time, chain);
        callers::add(&found.words, leaf, |id| self.units.get(&id)?.as_ref(), locate, frames);
        ending
    }
}

/// Steps until a frame is not known to be the runtime's.
pub fn pass(
    stepper: &mut Stepper,
    target: impl SampledThread,
    frame: &mut Frame,
    callers: &mut impl Callers,
    options: &WalkOptions,
) -> Result<(), WalkEnd> {
    for _ in 0..MOST_STEPS {
        stepper.advance(target, frame, callers, options)?;
        if !stepper.is_on() {
            return Ok(());
        }
        while stepper.is_between_frames() && stepper.hurry(target, frame, callers, options) {}
    }
    Err(WalkEnd::TooDeep)
}
