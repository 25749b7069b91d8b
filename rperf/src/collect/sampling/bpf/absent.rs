//! Faults in the pages that a runtime's walk found absent, so that the next walk can read them.
//!
//! A forked worker has no entries in its page tables for shared memory or files until it touches
//! them, and it may never touch the names of its functions.

use std::sync::mpsc::{self, SyncSender};

use rperf_common::record::{AbsentRecord, PAGE_SIZE};

use crate::base::threads;
use crate::base::units::Pid;
use crate::os::memory::read_page;

/// Further requests are dropped, and come again when the kernel's ids are renewed.
const MOST_WAITING: usize = 256;

/// A fault can block for as long as the process likes, so they are taken on a thread of their own.
#[derive(Default)]
pub struct AbsentPages(Option<SyncSender<AbsentRecord>>);

impl AbsentPages {
    pub fn fault_in(&mut self, record: AbsentRecord) {
        let sender = self.0.get_or_insert_with(|| {
            let (sender, records) = mpsc::sync_channel::<AbsentRecord>(MOST_WAITING);
            // Without the thread, the pages only stay absent.
            let _ = threads::spawn("rperf-absent", move || {
                for AbsentRecord { tid, address, length, .. } in records {
                    let last = address.saturating_add(length.clamp(1, PAGE_SIZE as u64) - 1);
                    for address in [address, last] {
                        read_page(Pid(tid as u32), address & !(PAGE_SIZE as u64 - 1));
                    }
                }
            });
            sender
        });
        let _ = sender.try_send(record);
    }
}
