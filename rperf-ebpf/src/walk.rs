//! Walks the current task's user stack, by the tables that user space has loaded.

use rperf_common::hash::mix;
use rperf_common::record::{MAX_FRAMES, Task};
use rperf_common::unwind::directory::{self, EMPTY_TABLE, Mapping, WAYS};
use rperf_common::unwind::rule::{NO_RULE, Rule};
use rperf_common::unwind::{self, Absent, Ending, Frame, Options, Walk, method, table};

use crate::arch::ARCHITECTURE;
use crate::mapping::Tree;
use crate::maps::{DIRECTORY, RULES};
use crate::recent::{RecentRules, Window};
use crate::repeat::{CONTINUE, STOP, repeat};
use crate::stack::Stack;
use crate::task::KernelTask;

/// Stands for the start of a table that has not been looked up.
const UNKNOWN: u64 = u64::MAX;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Code {
    pub mapping: Mapping,
    table: u64,
}

#[repr(C)]
pub struct Callers {
    pub code: Code,
    /// Stacks go back and forth between a program and a library.
    previous: Code,
    pub tree: Tree,
    rules: RecentRules,
    pub stack: Stack,
}

#[repr(C)]
pub struct Walker {
    pub frame: Frame,
    window: Window,
    pub callers: Callers,
}

impl Walker {
    /// Collects the callers of `self.frame`.
    pub fn walk(&mut self, task: &Task, time: u64) {
        // With the process and the leaf's page in the id, user space hears at once of every file
        // that samples hit, and can read its symbols before anything overwrites it.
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
            callers.stack.head.ending = Ending::Waiting as u16;
            return;
        }
        repeat(MAX_FRAMES as u32 + 1, self, advance);
    }

    pub fn is_waiting(&self) -> bool {
        self.callers.stack.head.ending == Ending::Waiting as u16
    }
}

extern "C" fn advance(_: u32, walker: &mut &mut Walker) -> u64 {
    let Walker { frame, window, callers } = walker;
    let options = Options {
        address_mask: config!(unwinding.address_mask),
        method: config!(unwinding.method),
        frames: config!(unwinding.frames),
    };
    match unwind::advance(frame, callers, window, &ARCHITECTURE, &options) {
        Ok(()) => CONTINUE,
        Err(ending) => {
            // The leaf must be in code, so the tree was being changed.
            let is_lost = frame.depth == 0 && ending == Ending::NoTable;
            callers.stack.head.ending = if is_lost { Ending::Waiting } else { ending } as u16;
            STOP
        }
    }
}

impl Callers {
    #[inline(never)]
    fn change_code(&mut self, address: u64) -> Result<(), Absent> {
        core::mem::swap(&mut self.code, &mut self.previous);
        if !self.code.mapping.holds(address) {
            (self.code.table, self.code.mapping.file.key) = (UNKNOWN, 0);
            self.tree.find_code(address, &mut self.code.mapping)?;
            // So no count holds samples of two files that took turns at an address.
            self.stack.distinguish(self.code.mapping.file.key ^ self.code.mapping.base);
        }
        Ok(())
    }
}

impl Walk<'static> for Callers {
    /// A return is dear where the kernel guards against speculation, so the usual case makes no call.
    #[inline(always)]
    fn enter(&mut self, address: u64) -> Result<(), Absent> {
        if self.code.mapping.holds(address) { Ok(()) } else { self.change_code(address) }
    }

    fn rule(&mut self, address: u64) -> Option<&'static Rule> {
        if self.code.table == UNKNOWN {
            self.code.table = look_up(&mut self.code.mapping, self.stack.head.time);
        }
        let start = u32::try_from(self.code.table).ok()?;
        let Mapping { base, file, .. } = &self.code.mapping;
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

/// The first block of a file's table. Code that was moved gets its base too.
#[inline(never)]
fn look_up(mapping: &mut Mapping, time: u64) -> u64 {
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
