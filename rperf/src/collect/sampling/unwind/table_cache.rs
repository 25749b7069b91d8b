//! The unwinding table of each file that samples have needed: built once, off the main loop,
//! shared by all processes, and dropped when it goes unused.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::panic::catch_unwind;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use log::debug;
use rperf_common::unwind::directory::{self, EMPTY_TABLE};
use tokio::sync::Notify;

use super::table_arena::Shelf;
use crate::base::error::Result;
use crate::base::text::{bytes, printable};
use crate::base::threads::{self, Hurry};
use crate::base::units::Timestamp;
use crate::binary::code::Code;
use crate::binary::unwind::Table;

/// More than one, so that a large file holds no other up.
const BUILDERS: usize = 2;

/// After so many ticks without use a table gives its place in the kernel to one that needs it. Any
/// sooner, and tables that do not fit together would keep pushing each other out.
const IDLE_TICKS: u64 = 2;

/// After so many it is dropped altogether.
const FORGOTTEN_TICKS: u64 = 60;

struct Held {
    table: Table,
    /// Its first block in the kernel.
    start: Option<u32>,
    /// The tick of its last use.
    used: Cell<u64>,
    /// The last tick in which there was no room for it.
    refused: u64,
}

pub struct Library {
    held: HashMap<Code, Held>,
    ordered: HashSet<Code>,
    orders: Sender<Code>,
    deliveries: Receiver<(Code, Table)>,
    doorbell: Arc<Notify>,
    /// Without one, the kernel unwinds nothing.
    shelf: Option<Shelf>,
    /// The last tick in which unused tables were looked for.
    swept: u64,
}

impl Library {
    pub fn start(shelf: Option<Shelf>) -> Result<Self> {
        let (orders, wanted) = mpsc::channel::<Code>();
        let (built, deliveries) = mpsc::channel();
        let doorbell = Arc::new(Notify::new());
        let wanted = Arc::new(Mutex::new(wanted));
        for _ in 0..BUILDERS {
            let (wanted, built, bell) = (Arc::clone(&wanted), built.clone(), Arc::clone(&doorbell));
            threads::spawn("rperf-tables", move || {
                // Their work is the same whenever it is done, but until then each sample costs far more.
                let _hurry = Hurry::start();
                let next = || wanted.lock().ok()?.recv().ok();
                while let Some(code) = next() {
                    // A panic has said so, and is to cost only that file its table.
                    let table = catch_unwind(|| build(&code)).unwrap_or_default();
                    // It is no harm if the capture has ended.
                    let _ = built.send((code, table));
                    bell.notify_one();
                }
            })?;
        }
        let (held, ordered) = Default::default();
        Ok(Self { held, ordered, orders, deliveries, doorbell, shelf, swept: now() })
    }

    pub fn get(&self, code: &Code) -> Option<&Table> {
        let held = self.held.get(code)?;
        held.used.set(self.swept);
        Some(&held.table)
    }

    /// Has the table of `code` built, unless that is under way.
    pub fn order(&mut self, code: &Code) {
        if self.ordered.insert(code.clone()) {
            self.orders
                .send(code.clone())
                .expect("builders run for as long as they can get orders");
        }
    }

    /// Ready when there may be something to `receive`.
    pub async fn delivered(&self) {
        self.doorbell.notified().await;
    }

    /// Takes in one table that has been built, and gives its code. With `wait`, it gives `None`
    /// only if none is on order.
    pub fn receive(&mut self, wait: bool) -> Option<Code> {
        let (code, table) = if wait && !self.ordered.is_empty() {
            self.deliveries.recv().ok()?
        } else {
            self.deliveries.try_recv().ok()?
        };
        self.ordered.remove(&code);
        let start = table.blocks.is_empty().then_some(EMPTY_TABLE);
        self.held.insert(code.clone(), Held { table, start, used: now().into(), refused: 0 });
        Some(code)
    }

    /// Gives the kernel side the table of `code`, which it knows by `key`, if there is room. `base` is
    /// zero unless the code has been moved.
    pub fn publish(&mut self, key: u64, base: u64, code: &Code) {
        let tick = now();
        let Some(held) = self.held.get(code).filter(|held| held.refused != tick) else { return };
        let (start, blocks) = (held.start, held.table.blocks.len());
        let start = start.or_else(|| {
            let start = self.make_room(blocks, tick)?;
            let stored = self.shelf.as_mut()?.store(start, &self.held[code].table.blocks);
            stored.inspect_err(|cause| debug!("cannot load a table: {cause}")).ok().and(Some(start))
        });
        let held = self.held.get_mut(code).expect("it was there above");
        held.start = start;
        if let Some((shelf, start)) = self.shelf.as_ref().zip(start) {
            shelf.link(key, start, base, tick);
        } else if std::mem::replace(&mut held.refused, tick) == 0 {
            debug!("the kernel has no room for the table of {}", name(code));
        }
    }

    pub fn forget_unused(&mut self) {
        let tick = now();
        if std::mem::replace(&mut self.swept, tick) == tick {
            return;
        }
        self.note_uses_in_kernel();
        for (_, held) in self.held.extract_if(|_, held| held.used.get() + FORGOTTEN_TICKS < tick) {
            if let Some((shelf, start)) =
                self.shelf.as_mut().zip(held.start.filter(|&it| it != EMPTY_TABLE))
            {
                shelf.remove(start);
            }
        }
    }

    fn make_room(&mut self, blocks: usize, tick: u64) -> Option<u32> {
        while self
            .shelf
            .as_ref()
            .is_some_and(|it| it.could_hold(blocks) && it.room_for(blocks).is_none())
        {
            self.note_uses_in_kernel();
            let stored = self.held.iter_mut().filter(|(_, held)| held.start > Some(EMPTY_TABLE));
            let idle = stored.filter(|(_, held)| held.used.get() + IDLE_TICKS <= tick);
            let (code, held) = idle.min_by_key(|(_, held)| held.used.get())?;
            self.shelf.as_mut()?.remove(held.start.take()?);
            debug!("evicted the table of {}", name(code));
        }
        self.shelf.as_ref()?.room_for(blocks)
    }

    fn note_uses_in_kernel(&self) {
        let uses = self.shelf.as_ref().map(Shelf::last_uses).unwrap_or_default();
        for held in self.held.values() {
            let in_kernel = held.start.and_then(|start| uses.get(&start).copied());
            held.used.set(held.used.get().max(in_kernel.unwrap_or(0)));
        }
    }
}

fn build(code: &Code) -> Table {
    let started = Instant::now();
    match Table::of(code) {
        Ok(table) if table.blocks.is_empty() => table,
        Ok(table) => {
            let size = bytes(size_of_val(&table.blocks[..]) as u64);
            debug!("built the table of {} ({size}) in {:.1?}", name(code), started.elapsed());
            table
        }
        Err(flaw) => {
            debug!("{} has no table: {flaw}", name(code));
            Table::default()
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
