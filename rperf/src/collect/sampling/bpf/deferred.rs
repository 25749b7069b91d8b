//! Stacks that user space has walked, which the kernel side counts by their tickets.
//!
//! A wait's stack is taken when it begins, and its weight is known only when it ends.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::aging::Aging;
use crate::base::units::{Pid, Timestamp};
use crate::binary::code::Address;
use crate::model::profile::Thread;

/// Beyond so many, only each thread's last is kept.
const MOST: usize = 1 << 16;

pub struct Ticket {
    /// Most tickets share it with many others.
    pub stack: Rc<(Thread, Vec<Address>)>,
    taken: Timestamp,
}

#[derive(Default)]
pub struct Tickets {
    pub by_id: Aging<Ticket>,
    stacks: HashSet<Rc<(Thread, Vec<Address>)>>,
}

impl Tickets {
    pub fn insert(&mut self, id: u64, thread: Thread, frames: Vec<Address>, taken: Timestamp) {
        let stack = Rc::new((thread, frames));
        let stack = self.stacks.get(&stack).cloned().unwrap_or(stack);
        self.stacks.insert(Rc::clone(&stack));
        self.by_id.insert(id, Ticket { stack, taken });
    }

    /// The counts of all that came before `time` must have been taken in.
    pub fn forget_before(&mut self, time: Timestamp) {
        if self.by_id.values().len() > MOST {
            let mut last: HashMap<Pid, Timestamp> = HashMap::default();
            for ticket in self.by_id.values().filter(|ticket| ticket.taken < time) {
                let last = last.entry(ticket.stack.0.tid).or_default();
                *last = ticket.taken.max(*last);
            }
            self.by_id.retain(|it| last.get(&it.stack.0.tid).is_none_or(|last| it.taken >= *last));
        }
        self.stacks.retain(|stack| Rc::strong_count(stack) > 1);
    }
}
