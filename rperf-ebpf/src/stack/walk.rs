//! Walks the current task's user stack, by the tables that user space has loaded.

use rperf_common::hash::mix;
use rperf_common::record::{MAX_FRAMES, TaskInfo};
use rperf_common::unwind::directory::{self, CodeMapping, EMPTY_TABLE, WAYS};
use rperf_common::unwind::rule::{NO_RULE, Rule};
use rperf_common::unwind::{self, Frame, NoMapping, Walk, WalkEnd, WalkOptions, method, table};

use super::cache::{RecentRules, Window};
use super::record::StackRecord;
use crate::arch::ARCHITECTURE;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::KernelTask;
use crate::kernel::vma::VmaTree;
use crate::maps::{DIRECTORY, RULES};

/// The value of `table` before the directory has been searched.
const UNKNOWN: u64 = u64::MAX;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CurrentMapping {
    pub mapping: CodeMapping,
    table: u64,
}

#[repr(C)]
pub struct WalkState {
    pub code: CurrentMapping,
    /// The previous mapping, since stacks go back and forth between a program and a library.
    previous: CurrentMapping,
    pub tree: VmaTree,
    rules: RecentRules,
    pub stack: StackRecord,
}

#[repr(C)]
pub struct KernelWalker {
    pub frame: Frame,
    window: Window,
    pub callers: WalkState,
}

impl KernelWalker {
    /// Collects the callers of `self.frame`.
    pub fn walk(&mut self, task: &TaskInfo, time: u64) {
        // The id includes the process and the leaf's page. So user space hears at once of each file
        // that samples hit, and can read its symbols before the file is overwritten.
        let leaf = self.frame.values[ARCHITECTURE.ip];
        let process = mix(config!(seed), task.program());
        self.window.clear();
        let callers = &mut self.callers;
        callers.stack.begin(mix(process, leaf >> 12), task.pid, leaf, time);
        callers.tree.mm = KernelTask::current().mm();
        for code in [&mut callers.code, &mut callers.previous] {
            (code.mapping.start, code.mapping.end) = (0, 0);
        }
        if config!(reads_stacks) == 0 && config!(unwinding.method) != method::NONE {
            let _ = callers.enter(leaf);
            callers.stack.head.ending = WalkEnd::Waiting as u16;
            return;
        }
        repeat(MAX_FRAMES as u32 + 1, self, advance);
    }

    pub fn is_waiting(&self) -> bool {
        self.callers.stack.head.ending == WalkEnd::Waiting as u16
    }
}

extern "C" fn advance(_: u32, walker: &mut &mut KernelWalker) -> u64 {
    let KernelWalker { frame, window, callers } = walker;
    let options = WalkOptions {
        address_mask: config!(unwinding.address_mask),
        method: config!(unwinding.method),
        frames: config!(unwinding.frames),
    };
    match unwind::advance(frame, callers, window, &ARCHITECTURE, &options) {
        Ok(()) => CONTINUE,
        Err(ending) => {
            // The leaf is always in code, so the lookup raced with a change of the tree.
            let is_lost = frame.depth == 0 && ending == WalkEnd::NoTable;
            callers.stack.head.ending = if is_lost { WalkEnd::Waiting } else { ending } as u16;
            STOP
        }
    }
}

impl WalkState {
    #[inline(never)]
    fn change_code(&mut self, address: u64) -> Result<(), NoMapping> {
        core::mem::swap(&mut self.code, &mut self.previous);
        if !self.code.mapping.holds(address) {
            (self.code.table, self.code.mapping.file.key) = (UNKNOWN, 0);
            self.tree.find_code(address, &mut self.code.mapping)?;
            // Keeps apart the samples of two files that were mapped at one address.
            self.stack.distinguish(self.code.mapping.file.key ^ self.code.mapping.base);
        }
        Ok(())
    }
}

impl Walk<'static> for WalkState {
    /// Returns are slow where the kernel mitigates speculation, so the common case makes no call.
    #[inline(always)]
    fn enter(&mut self, address: u64) -> Result<(), NoMapping> {
        if self.code.mapping.holds(address) { Ok(()) } else { self.change_code(address) }
    }

    fn rule(&mut self, address: u64) -> Option<&'static Rule> {
        if self.code.table == UNKNOWN {
            self.code.table = look_up(&mut self.code.mapping, self.stack.head.time);
        }
        let start = u32::try_from(self.code.table).ok()?;
        let CodeMapping { base, file, .. } = &self.code.mapping;
        let offset = address.wrapping_sub(*base);
        let rule = self.rules.get(file.key, offset, || *find_rule(start, offset));
        // SAFETY: it is in a map, and a walk is done with one rule before it asks for the next.
        Some(unsafe { &*core::ptr::from_ref(rule) })
    }

    fn push(&mut self, address: u64) {
        self.stack.push(address);
    }
}

#[inline(never)]
fn find_rule(start: u32, offset: u64) -> &'static Rule {
    table::find(offset, |block| RULES.get(start.wrapping_add(block))).unwrap_or(&NO_RULE)
}

/// The first block of the mapping's table. For moved code, it also sets the mapping's base.
#[inline(never)]
fn look_up(mapping: &mut CodeMapping, time: u64) -> u64 {
    let key = mapping.file.key;
    if key == 0 {
        return EMPTY_TABLE.into();
    }
    for way in 0..WAYS {
        let Some(entry) = DIRECTORY.get_ptr_mut(directory::first_entry(key) + way) else { break };
        // SAFETY: the entry is in the map. Others write its words too, but always whole.
        unsafe {
            if let Some(start) = directory::start((&raw const (*entry).word).read_volatile(), key) {
                if (&raw const (*entry).used).read_volatile() != directory::tick(time) {
                    (&raw mut (*entry).used).write_volatile(directory::tick(time));
                }
                mapping.base |= (&raw const (*entry).base).read_volatile();
                return start.into();
            }
        }
    }
    UNKNOWN
}
