//! Stacks that user space has walked, which the kernel side counts by their tickets.
//!
//! A wait's stack is taken when it begins, and its weight is known only when it ends.

use foldhash::HashMap;

use crate::profile::{StackId, ThreadId};
use crate::units::Timestamp;

/// Beyond so many, only each thread's last is kept.
const MOST: usize = 1 << 16;

#[derive(Default)]
pub struct Tickets(HashMap<u64, (ThreadId, StackId, Timestamp)>);

impl Tickets {
    pub fn insert(&mut self, ticket: u64, thread: ThreadId, stack: StackId, time: Timestamp) {
        self.0.insert(ticket, (thread, stack, time));
    }

    pub fn get(&self, ticket: u64) -> Option<(ThreadId, StackId)> {
        self.0.get(&ticket).map(|&(thread, stack, _)| (thread, stack))
    }

    /// The counts of all that came before `time` must have been taken in.
    pub fn forget_before(&mut self, time: Timestamp) {
        if self.0.len() <= MOST {
            return;
        }
        let mut last: HashMap<ThreadId, Timestamp> = HashMap::default();
        for &(thread, _, taken) in self.0.values().filter(|(.., taken)| *taken < time) {
            last.entry(thread).and_modify(|last| *last = taken.max(*last)).or_insert(taken);
        }
        self.0.retain(|_, (thread, _, taken)| last.get(thread).is_none_or(|last| *taken >= *last));
    }
}
