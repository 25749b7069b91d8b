//! The units of JITs' code that the kernel's ids stand for.

use rperf_common::runtime::jit::unit::UnitRecord;

use super::aging::Aging;
use crate::collect::sampling::unwind::jits::Jits;
use crate::runtime::unit::Unit;

/// Further records are dropped, and come again when the kernel's ids are renewed.
const MOST_UNREAD: usize = 1 << 16;

#[derive(Default)]
pub struct Units {
    known: Aging<Unit>,
    unread: Vec<UnitRecord>,
}

impl Units {
    pub fn receive(&mut self, record: UnitRecord) {
        self.unread.extend((self.unread.len() < MOST_UNREAD).then_some(record));
    }

    /// Reads the new ones from their processes.
    pub fn read(&mut self, jits: &mut Jits) {
        self.unread.sort_unstable_by_key(|record| record.id);
        self.unread.dedup_by_key(|record| record.id);
        self.unread.retain(|record| {
            jits.keep(record.program);
            self.known.renew(record.id);
            self.known.get(record.id).is_none()
        });
        jits.read(&mut self.unread, |id, unit| self.known.insert(id, unit));
    }

    pub fn get(&self, id: u64) -> Option<&Unit> {
        self.known.get(id)
    }

    pub fn make_stale(&mut self) {
        // Only now, since a walk may go on using a unit for a moment before it sends it again.
        self.known.drop_stale();
        self.known.make_stale();
    }

    pub fn renew(&mut self, id: u64) {
        self.known.renew(id);
    }
}
