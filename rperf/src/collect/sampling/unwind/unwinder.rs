//! Finishes the walks that the kernel could not, and gives it the tables that it lacked.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use rperf_common::runtime::jit::JitEntry;
use rperf_common::unwind::directory::{CodeMapping, file_time};
use rperf_common::unwind::{WalkEnd, WalkOptions, method};

use super::jits::{JitStatus, Jits};
use super::remote::RemoteFrames;
use super::runtimes::RuntimeDirectory;
use super::table_cache::TableCache;
use crate::base::threads::PriorityBoost;
use crate::base::units::Timestamp;
use crate::binary::address_space::locate;
use crate::binary::code::{Address, Code};
use crate::binary::unwind::{NATIVE, Walker};
use crate::collect::sampling::sample::{Located, Unfinished};

/// The most bytes of stack that wait for tables. Further samples keep the callers that they have.
const MOST_WAITING: usize = 64 << 20;

pub struct Unwinder {
    pub table_cache: TableCache,
    pub runtimes: RuntimeDirectory,
    pub remote: RemoteFrames,
    pub jits: Jits,
    options: WalkOptions,
    /// By the code whose table they wait for.
    waiting: HashMap<Code, Vec<Unfinished>>,
    waiting_bytes: usize,
    /// Held while any walk waits. The tables' builders would otherwise starve this thread, just
    /// when the copy rings fill fastest.
    boost: Option<PriorityBoost>,
    pub finished: Vec<(Located, WalkEnd)>,
}

impl Unwinder {
    pub fn new(table_cache: TableCache, runtimes: RuntimeDirectory, options: WalkOptions) -> Self {
        Self {
            table_cache,
            runtimes,
            remote: RemoteFrames::default(),
            jits: Jits::default(),
            options,
            waiting: HashMap::new(),
            waiting_bytes: 0,
            boost: None,
            finished: Vec::new(),
        }
    }

    /// Walks on until the stack ends, or a file has to be read.
    pub fn resume(&mut self, mut walk: Unfinished) {
        self.publish(&walk);
        let depth = walk.frame.depth;
        let (code, needs_table) = match self.walk(&mut walk) {
            Err(wanted) if self.waiting_bytes <= MOST_WAITING => wanted,
            Ok(WalkEnd::UnreadableMemory) if walk.stack.was_too_short() => {
                return self.finish(walk, WalkEnd::TooDeep);
            }
            ended => return self.finish(walk, ended.unwrap_or(WalkEnd::Waiting)),
        };
        self.boost.get_or_insert_with(PriorityBoost::highest);
        self.table_cache.request(&code, needs_table);
        if walk.frame.depth != depth {
            walk.mapping.file.key = 0;
        }
        self.waiting_bytes += walk.stack.size;
        self.waiting.entry(code).or_default().push(walk);
    }

    /// Walks native code and a JIT's in turn. Fails with the code to wait for, and whether it needs its table.
    fn walk(&mut self, walk: &mut Unfinished) -> Result<WalkEnd, (Code, bool)> {
        let (time, mut stops_at_jits, mut has_jit) = (walk.sample.time, self.passes_jits(), false);
        loop {
            let walker = Walker {
                locate: |address| {
                    let found = locate(&walk.space, address, &(time..=time))?;
                    let has_rules =
                        |it: &Address| matches!(&it.code, Code::Dumped(it) if it.has_rules());
                    // A JIT whose frames rperf knows needs none.
                    let dumped = (!stops_at_jits).then(|| found.in_dump(&(time..=time)));
                    Some(dumped.flatten().filter(has_rules).unwrap_or(found))
                },
                table_of: |code: &Code| self.table_cache.get(code),
                architecture: NATIVE,
                options: &self.options,
                stops_at_jits,
            };
            let entry = match walker.walk(&mut walk.frame, &walk.stack, &mut walk.sample.frames) {
                Ok(ending) => return Ok(ending),
                Err(Code::Anonymous(_)) if stops_at_jits => JitEntry::Generated,
                Err(code) if self.table_cache.get(&code).is_none() => return Err((code, true)),
                Err(_) => JitEntry::Builtin,
            };
            if !has_jit {
                match self.jits.find(walk) {
                    JitStatus::Jit(runtime) => {
                        self.runtimes.load(false);
                        self.runtimes.link_jit(runtime);
                        has_jit = true;
                    }
                    JitStatus::Unexamined(code) => return Err((code, false)),
                    JitStatus::Starting | JitStatus::Nothing => stops_at_jits = false,
                }
            }
            if has_jit && let Err(ending) = self.jits.walk(walk, entry, &self.options) {
                return Ok(if walk.stack.was_too_short() { WalkEnd::TooDeep } else { ending });
            }
        }
    }

    fn passes_jits(&self) -> bool {
        matches!(self.options.method, method::AUTO | method::TABLES)
    }

    /// Gives the kernel what it lacked for the code at which it stopped, if that is at hand.
    fn publish(&mut self, walk: &Unfinished) {
        let (time, site, mapping) = (walk.sample.time, walk.frame.site(NATIVE), &walk.mapping);
        let Some(found) = locate(&walk.space, site, &(time..=time)) else { return };
        let runtime = found.code.interpreter().and_then(|it| it.walk.as_ref());
        if runtime.is_some() {
            self.runtimes.load(false);
        }
        // Without the table, the kernel goes on sending the stacks of threads that block, and so
        // those can get their runtime's frames here.
        if !is_same(mapping, site, &found) || runtime.is_some() && self.runtimes.is_loading() {
            return;
        }
        if mapping.is_anonymous() && matches!(found.code, Code::Anonymous(_)) && self.passes_jits()
        {
            match self.jits.find(walk) {
                JitStatus::Jit(_) => return self.table_cache.publish_jit(mapping.file.key),
                JitStatus::Unexamined(_) | JitStatus::Starting => return,
                // Only user space has a jitdump's rules.
                JitStatus::Nothing if has_dumped_rules(&found.code) => return,
                JitStatus::Nothing => {}
            }
        }
        if let Some(runtime) = runtime.filter(|_| !mapping.may_be_moved()) {
            self.runtimes.link(mapping.file.key, runtime);
        }
        let base = if mapping.may_be_moved() { site.wrapping_sub(found.offset) } else { 0 };
        self.table_cache.publish(mapping.file.key, base, &found.code);
    }

    fn finish(&mut self, mut walk: Unfinished, ending: WalkEnd) {
        self.remote.add_to(&mut walk);
        self.finished.push((walk.sample, ending));
    }

    pub fn forget_unused(&mut self, now: Timestamp) {
        self.table_cache.forget_unused();
        self.jits.sweep(now).into_iter().for_each(|program| self.runtimes.unlink_jit(program));
    }

    /// Whether the waiting stacks are near their limit.
    pub fn is_crowded(&self) -> bool {
        self.waiting_bytes > MOST_WAITING / 2
    }

    /// Resumes the walks whose tables have been built. With `wait`, it finishes all walks.
    pub fn take_tables(&mut self, wait: bool) {
        while let Some(code) = self.table_cache.receive(wait) {
            for walk in self.waiting.remove(&code).unwrap_or_default() {
                self.waiting_bytes -= walk.stack.size;
                self.resume(walk);
            }
        }
        self.remote.forget();
        self.jits.forget_pages();
        self.boost.take_if(|_| self.waiting.is_empty());
    }
}

fn has_dumped_rules(code: &Code) -> bool {
    let Code::Anonymous(Some(jit)) = code else { return false };
    jit.map.dump().as_mut().is_some_and(|dump| {
        if !dump.has_rules {
            dump.look();
        }
        dump.has_rules
    })
}

/// Whether the kernel's mapping is of the file that user space found. A mistake would give every
/// process that maps the file the wrong table.
fn is_same(mapping: &CodeMapping, site: u64, found: &Address) -> bool {
    let file = &mapping.file;
    let is_file = |own: &Metadata| {
        let time =
            |seconds: i64, rest: i64| file_time(seconds.cast_unsigned(), rest.cast_unsigned());
        // On overlayfs the kernel side sees the number of the file in its layer, which `stat` may not show.
        let is_inode = own.ino() as u32 == file.inode as u32
            || time(own.ctime(), own.ctime_nsec()) == file.changed;
        is_inode && (own.size(), time(own.mtime(), own.mtime_nsec())) == (file.size, file.modified)
    };
    match &found.code {
        _ if file.key == 0 => false,
        // The key of moved code belongs to one run of one program.
        _ if mapping.may_be_moved() => true,
        Code::File(own) => {
            own.opened.as_ref().is_some_and(|it| is_file(&it.metadata))
                && found.offset == site.wrapping_sub(mapping.base)
        }
        Code::Vdso => file.inode == 0 && !mapping.is_anonymous(),
        _ => true,
    }
}
