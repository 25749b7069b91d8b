//! Walks the current task's user stack, by the tables that user space has loaded.

use rperf_common::hash::mix;
use rperf_common::record::{MAX_FRAMES, TaskInfo};
use rperf_common::runtime::jit::JitEntry;
use rperf_common::unwind::directory::{self, CodeMapping, JIT_TABLE, WAYS};
use rperf_common::unwind::rule::{NO_RULE, Rule, kind};
use rperf_common::unwind::short::{Obstacle, ShortRule};
use rperf_common::unwind::table::CHUNK_BLOCKS;
use rperf_common::unwind::{self, Frame, NoMapping, Walk, WalkEnd, WalkOptions, method, table};

use super::cache::{RecentMappings, RecentRules, Window};
use super::record::StackRecord;
use crate::arch::ARCHITECTURE;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::KernelTask;
use crate::kernel::vma::VmaTree;
use crate::maps::{DIRECTORY, RULES};

/// The value of `table` before the directory has been searched.
const UNKNOWN: u64 = u64::MAX;

/// Returns are slow where the kernel mitigates speculation, so a loop's body takes several steps.
/// The verifier checks each of them.
const STEPS_AT_ONCE: usize = 4;

#[repr(C)]
pub struct WalkState {
    /// The mapping that the walk is in, and the first block of its table.
    pub mapping: CodeMapping,
    table: u64,
    /// An [`JitEntry`] as a number, once the walk has stopped at a JIT's code.
    pub jit_entry: u64,
    pub mappings: RecentMappings,
    pub tree: VmaTree,
    rules: RecentRules<Rule, 128>,
    pub stack: StackRecord,
    /// Those of call sites only, since few samples share a leaf.
    short_rules: RecentRules<ShortRule, 16384>,
}

#[repr(C)]
pub struct KernelWalker {
    pub frame: Frame,
    pub window: Window,
    pub callers: WalkState,
}

impl KernelWalker {
    /// Starts a walk from `self.frame`.
    pub fn begin(&mut self, task: &TaskInfo, time: u64) {
        // The id includes the process and the leaf's page. So user space hears at once of each file
        // that samples hit, and can read its symbols before the file is overwritten.
        let leaf = self.frame.values[ARCHITECTURE.ip];
        let process = mix(config!(seed), task.program());
        self.window.clear();
        let callers = &mut self.callers;
        callers.stack.begin(mix(process, leaf >> 12), task.pid, leaf, time);
        (callers.tree.mm, callers.tree.process) = (KernelTask::current().mm(), process);
        callers.mappings.keep_only(mix(process, callers.tree.version(time)));
        callers.mapping.end = callers.mapping.start;
    }

    /// Collects the callers, up to the first in a JIT's code.
    pub fn walk(&mut self) {
        if config!(reads_stacks) == 0 && config!(unwinding.method) != method::NONE {
            let _ = self.callers.enter(self.frame.values[ARCHITECTURE.ip]);
            self.callers.stack.head.ending = WalkEnd::Waiting as u16;
            return;
        }
        repeat(MAX_FRAMES as u32 + 1, self, advance);
    }

    pub fn is_waiting(&self) -> bool {
        self.callers.stack.head.ending == WalkEnd::Waiting as u16
    }
}

#[inline(always)]
pub fn options() -> WalkOptions {
    WalkOptions {
        address_mask: config!(unwinding.address_mask),
        method: config!(unwinding.method),
        frames: config!(unwinding.frames),
    }
}

#[inline(never)]
pub extern "C" fn advance(_: u32, walker: &mut &mut KernelWalker) -> u64 {
    let KernelWalker { frame, window, callers } = walker;
    let options = options();
    match unwind::advance(frame, callers, window, &ARCHITECTURE, &options) {
        Ok(()) => {
            if options.method != method::FRAME_POINTERS && frame.is_by_rule() {
                repeat(MAX_FRAMES as u32, &mut **walker, hurry);
            }
            CONTINUE
        }
        Err(ending) => {
            // The leaf is always in code, so the lookup raced with a change of the tree.
            let is_lost = frame.depth == 0 && ending == WalkEnd::NoTable;
            callers.stack.head.ending = if is_lost { WalkEnd::Waiting } else { ending } as u16;
            STOP
        }
    }
}

/// Walks on within the mapping, for as long as the short rules are cached.
extern "C" fn hurry(_: u32, walker: &mut &mut KernelWalker) -> u64 {
    let KernelWalker { frame, window, callers } = walker;
    let mut step = || {
        let address = frame.values[ARCHITECTURE.ip].wrapping_sub(1);
        let site = callers.site(address);
        let &mut (held, rule) = callers.short_rules.entry(site);
        if held != site
            || !callers.mapping.holds(address)
            || frame.depth >= config!(unwinding.frames)
        {
            return Err(Obstacle::Unusual);
        }
        rule.step(frame, |at| window.word(at), &ARCHITECTURE, config!(unwinding.address_mask))?;
        callers.stack.push(address);
        Ok(())
    };
    match (0..STEPS_AT_ONCE).try_for_each(|_| step()) {
        Ok(()) => CONTINUE,
        Err(Obstacle::Unread(address)) if window.move_to(address).is_some() => CONTINUE,
        Err(_) => STOP,
    }
}

impl WalkState {
    #[inline(never)]
    fn change_mapping(&mut self, address: u64) -> Result<(), NoMapping> {
        (self.table, self.mapping.file.key) = (UNKNOWN, 0);
        if !self.mappings.find(address, &mut self.mapping) {
            self.tree.find_code(address, &mut self.mapping)?;
            self.mappings.add(&self.mapping);
        }
        // Keeps apart the samples of two files that were mapped at one address.
        self.stack.distinguish(self.mapping.file.key ^ self.mapping.base);
        Ok(())
    }

    /// The same for an instruction in every process. The mapping's table must have been looked up.
    #[inline(always)]
    fn site(&self, address: u64) -> u64 {
        self.mapping.file.key.wrapping_add(address.wrapping_sub(self.mapping.base))
    }

    /// The rule at an address of the mapping, whose table starts at the block `start`.
    #[inline(never)]
    fn cached_rule(&mut self, start: u32, address: u64) -> &Rule {
        let site = self.site(address);
        let (held, rule) = self.rules.entry(site);
        if *held != site {
            (*held, *rule) = (site, *find_rule(start, address.wrapping_sub(self.mapping.base)));
        }
        if address != self.stack.head.leaf
            && let Some(short) = ShortRule::of(rule, &ARCHITECTURE)
        {
            *self.short_rules.entry(site) = (site, short);
        }
        rule
    }
}

impl Walk<'static> for WalkState {
    #[inline(always)]
    fn enter(&mut self, address: u64) -> Result<(), NoMapping> {
        if self.mapping.holds(address) { Ok(()) } else { self.change_mapping(address) }
    }

    fn rule(&mut self, address: u64) -> Option<&'static Rule> {
        if self.table == UNKNOWN {
            self.table = look_up(&mut self.mapping, self.stack.head.time);
        }
        if self.table == JIT_TABLE.into() {
            self.jit_entry = JitEntry::Generated as u64;
            return None;
        }
        let rule = self.cached_rule(u32::try_from(self.table).ok()?, address);
        // SAFETY: it is in a map, and a walk is done with one rule before it asks for the next.
        let rule = unsafe { &*core::ptr::from_ref(rule) };
        if rule.kind == kind::BUILTIN {
            self.jit_entry = JitEntry::Builtin as u64;
            return None;
        }
        Some(rule)
    }

    fn push(&mut self, address: u64) {
        self.stack.push(address);
    }
}

#[inline(never)]
fn find_rule(start: u32, offset: u64) -> &'static Rule {
    let block = |index: u32| {
        let index = start.wrapping_add(index);
        RULES.get_value(index / CHUNK_BLOCKS, &(index % CHUNK_BLOCKS))
    };
    // A bound that the compiler cannot see keeps it from unrolling the search.
    table::find(offset, config!(search_steps), block).unwrap_or(&NO_RULE)
}

/// The first block of the mapping's table. For moved code, it also sets the mapping's base.
#[inline(never)]
fn look_up(mapping: &mut CodeMapping, time: u64) -> u64 {
    let key = mapping.file.key;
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
