//! The table cache: each file's unwinding table is built once, off the main loop, shared by all
//! processes, and dropped when it goes unused.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::panic::catch_unwind;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use log::debug;
use rperf_common::unwind::directory::{self, EMPTY_TABLE, JIT_TABLE};
use tokio::sync::Notify;

use super::table_arena::TableArena;
use crate::base::error::Result;
use crate::base::text::{bytes, printable};
use crate::base::threads::{self, PriorityBoost};
use crate::base::units::Timestamp;
use crate::binary::code::Code;
use crate::binary::unwind::UnwindTable;
use crate::runtime::recognition::recognise;

/// More than one, so that a large file holds no other up.
const BUILDERS: usize = 2;

/// After this many ticks without use, a table can be evicted from the arena. Any sooner, and tables
/// that do not fit together would keep evicting each other.
const IDLE_TICKS: u64 = 2;

/// After this many ticks without use, a table is dropped from the cache too.
const FORGOTTEN_TICKS: u64 = 60;

struct CachedTable {
    table: UnwindTable,
    /// The table's first block in the arena.
    start: Option<u32>,
    /// The tick of its last use.
    used: Cell<u64>,
    /// The last tick in which the arena had no room for it.
    refused: u64,
}

pub struct TableCache {
    held: HashMap<Code, CachedTable>,
    requested: HashSet<Code>,
    /// Each with whether it needs a table, and not only to be examined for a runtime.
    requests: Sender<(Code, bool)>,
    built_tables: Receiver<(Code, Option<UnwindTable>)>,
    doorbell: Arc<Notify>,
    /// `None` if the kernel unwinds nothing.
    arena: Option<TableArena>,
    /// The last tick in which unused tables were looked for.
    swept: u64,
}

impl TableCache {
    pub fn start(arena: Option<TableArena>) -> Result<Self> {
        let (requests, wanted) = mpsc::channel::<(Code, bool)>();
        let (built, built_tables) = mpsc::channel();
        let doorbell = Arc::new(Notify::new());
        let wanted = Arc::new(Mutex::new(wanted));
        for _ in 0..BUILDERS {
            let (wanted, built, bell) = (Arc::clone(&wanted), built.clone(), Arc::clone(&doorbell));
            threads::spawn("rperf-tables", move || {
                // Until a table is built, each of its samples needs a costly user-space unwind.
                let _boost = PriorityBoost::start();
                let next = || wanted.lock().ok()?.recv().ok();
                while let Some((code, needs_table)) = next() {
                    // A panic has been printed, and must cost only this file's table.
                    if let Code::File(file) = &code
                        && catch_unwind(|| recognise(file)).is_err()
                    {
                        file.jit.get_or_init(|| None);
                    }
                    let table =
                        needs_table.then(|| catch_unwind(|| build(&code)).unwrap_or_default());
                    // The send fails only if the capture has ended.
                    let _ = built.send((code, table));
                    bell.notify_one();
                }
            })?;
        }
        let (held, requested) = Default::default();
        Ok(Self { held, requested, requests, built_tables, doorbell, arena, swept: now() })
    }

    pub fn get(&self, code: &Code) -> Option<&UnwindTable> {
        let held = self.held.get(code)?;
        held.used.set(self.swept);
        Some(&held.table)
    }

    /// Has `code` examined for a runtime and perhaps its table built, unless either is under way.
    pub fn request(&mut self, code: &Code, needs_table: bool) {
        if self.requested.insert(code.clone()) {
            self.requests
                .send((code.clone(), needs_table))
                .expect("builders run for as long as they can get requests");
        }
    }

    /// Ready when there may be something to `receive`.
    pub async fn table_built(&self) {
        self.doorbell.notified().await;
    }

    /// Receives one built table, and gives its code. With `wait`, it gives `None` only if none is
    /// being built.
    pub fn receive(&mut self, wait: bool) -> Option<Code> {
        let (code, table) = if wait && !self.requested.is_empty() {
            self.built_tables.recv().ok()?
        } else {
            self.built_tables.try_recv().ok()?
        };
        self.requested.remove(&code);
        let Some(table) = table else { return Some(code) };
        let start = table.blocks.is_empty().then_some(EMPTY_TABLE);
        self.held
            .insert(code.clone(), CachedTable { table, start, used: now().into(), refused: 0 });
        Some(code)
    }

    /// Copies the table of `code` to the arena under `key`, if there is room. `base` is zero unless
    /// the code was moved.
    pub fn publish(&mut self, key: u64, base: u64, code: &Code) {
        let tick = now();
        let Some(held) = self.held.get(code).filter(|held| held.refused != tick) else { return };
        let (mut start, blocks) = (held.start, held.table.blocks.len());
        if start.is_none()
            && let Some((room, arena)) = self.make_room(blocks, tick).zip(self.arena.as_mut())
        {
            match arena.store(room, &self.held[code].table.blocks) {
                Ok(true) => start = Some(room),
                // The file's next sample tries again.
                Ok(false) => return,
                Err(cause) => debug!("cannot load a table: {cause}"),
            }
        }
        let held = self.held.get_mut(code).expect("it was there above");
        held.start = start;
        if let Some((arena, start)) = self.arena.as_ref().zip(start) {
            arena.link(key, start, base, tick);
        } else if std::mem::replace(&mut held.refused, tick) == 0 {
            debug!("the table arena has no room for the table of {}", name(code));
        }
    }

    /// Makes the kernel hand the code of `key` to its process's JIT.
    pub fn publish_jit(&self, key: u64) {
        self.arena.iter().for_each(|arena| arena.link(key, JIT_TABLE, 0, now()));
    }

    pub fn forget_unused(&mut self) {
        let tick = now();
        if std::mem::replace(&mut self.swept, tick) == tick {
            return;
        }
        self.note_uses_in_kernel();
        for (_, held) in self.held.extract_if(|_, held| held.used.get() + FORGOTTEN_TICKS < tick) {
            if let Some((arena, start)) =
                self.arena.as_mut().zip(held.start.filter(|&it| it != EMPTY_TABLE))
            {
                arena.remove(start);
            }
        }
    }

    fn make_room(&mut self, blocks: usize, tick: u64) -> Option<u32> {
        while self
            .arena
            .as_ref()
            .is_some_and(|it| it.could_hold(blocks) && it.room_for(blocks).is_none())
        {
            self.note_uses_in_kernel();
            let stored = self.held.iter_mut().filter(|(_, held)| held.start > Some(EMPTY_TABLE));
            let idle = stored.filter(|(_, held)| held.used.get() + IDLE_TICKS <= tick);
            let (code, held) = idle.min_by_key(|(_, held)| held.used.get())?;
            self.arena.as_mut()?.remove(held.start.take()?);
            debug!("evicted the table of {}", name(code));
        }
        self.arena.as_ref()?.room_for(blocks)
    }

    fn note_uses_in_kernel(&self) {
        let uses = self.arena.as_ref().map(TableArena::last_uses).unwrap_or_default();
        for held in self.held.values() {
            let in_kernel = held.start.and_then(|start| uses.get(&start).copied());
            held.used.set(held.used.get().max(in_kernel.unwrap_or(0)));
        }
    }
}

fn build(code: &Code) -> UnwindTable {
    let started = Instant::now();
    match UnwindTable::of(code) {
        Ok(table) if table.blocks.is_empty() => table,
        Ok(table) => {
            let size = bytes(size_of_val(&table.blocks[..]) as u64);
            debug!("built the table of {} ({size}) in {:.1?}", name(code), started.elapsed());
            table
        }
        Err(cause) => {
            debug!("{} has no table: {cause}", name(code));
            UnwindTable::default()
        }
    }
}

fn name(code: &Code) -> String {
    match code {
        Code::File(file) => printable(&file.path.to_string_lossy()).into_owned(),
        Code::Vdso => "the vDSO".to_owned(),
        _ => "code with no file".to_owned(),
    }
}

fn now() -> u64 {
    directory::tick(Timestamp::now().0)
}
