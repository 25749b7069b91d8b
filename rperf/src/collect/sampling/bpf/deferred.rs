//! Deferred stacks: those that user space has unwound, and that the kernel counts by a deferred
//! stack id.
//!
//! A wait's stack is taken when the wait begins, and its weight is known only when it ends.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::aging::Aging;
use crate::base::units::{Pid, Timestamp};
use crate::binary::call_chain::CallChain;
use crate::model::profile::Thread;

/// Past this many deferred stacks, only each thread's last is kept.
const MOST: usize = 1 << 16;

pub struct DeferredStack {
    /// Shared, since most deferred stacks are duplicates.
    pub stack: Rc<(Thread, CallChain)>,
    taken: Timestamp,
}

#[derive(Default)]
pub struct DeferredStacks {
    pub by_id: Aging<DeferredStack>,
    stacks: HashSet<Rc<(Thread, CallChain)>>,
}

impl DeferredStacks {
    pub fn insert(&mut self, id: u64, thread: Thread, frames: CallChain, taken: Timestamp) {
        let stack = Rc::new((thread, frames));
        let stack = self.stacks.get(&stack).cloned().unwrap_or(stack);
        self.stacks.insert(Rc::clone(&stack));
        self.by_id.insert(id, DeferredStack { stack, taken });
    }

    /// Drops superseded stacks. All counts from before `time` must have been added.
    pub fn forget_before(&mut self, time: Timestamp) {
        if self.by_id.values().len() > MOST {
            let mut last: HashMap<Pid, Timestamp> = HashMap::default();
            for deferred in self.by_id.values().filter(|deferred| deferred.taken < time) {
                let last = last.entry(deferred.stack.0.tid).or_default();
                *last = deferred.taken.max(*last);
            }
            self.by_id.retain(|it| last.get(&it.stack.0.tid).is_none_or(|last| it.taken >= *last));
        }
        self.stacks.retain(|stack| Rc::strong_count(stack) > 1);
    }
}
