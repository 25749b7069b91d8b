//! The threads that are stuck on a futex when a run ends, and those that own their mutexes.

use foldhash::HashMap;
use rperf_common::trace::lock::FutexCall;

use super::futexes;
use super::parties::{Contention, PartyStacks};
use crate::base::units::Pid;
use crate::collect::snapshot::{Snapshot, Stillness};
use crate::model::hist::histogram::Histogram;
use crate::os::memory::{CachedProcess, PageCache};
use crate::os::proc;

/// Where glibc's mutex has its owner's id.
const OWNER: u64 = 8;

/// A shorter wait is merely under way, and its owner has moved on by the time that it is looked at.
const SHORTEST: u64 = 100_000_000;

/// A thread's wait, or its holding of a mutex that another waits for.
struct Stuck {
    thread: Pid,
    is_hold: bool,
    address: u64,
    call: FutexCall,
    time: u64,
}

#[derive(Default)]
pub struct Hangs {
    snapshot: Snapshot,
    stuck: Vec<Stuck>,
}

impl Hangs {
    /// `still` has slept through the `length` of the run. `open` has the threads whose waits began
    /// within it, each with its time so far.
    pub async fn find(still: &Stillness, length: u64, open: &[(Pid, u64)]) -> Self {
        let waiters = still.threads().map(|id| (id, length, true));
        let mut stuck = Vec::new();
        for (thread, time, is_unseen) in
            waiters.chain(open.iter().map(|&(id, time)| (id, time, false)))
        {
            let Some([address, operation, value]) = proc::futex_call(thread) else { continue };
            let call = FutexCall::new(operation, value);
            let wait = Stuck { thread, is_hold: false, address, call, time };
            let owner = (time >= SHORTEST && call.is_plain_wait() && call.is_like_a_mutexs())
                .then(|| owner(thread, address));
            stuck.extend(owner.flatten().map(|thread| Stuck { thread, is_hold: true, ..wait }));
            stuck.extend((is_unseen && call.waits()).then_some(wait));
        }
        let mut threads: Vec<Pid> = stuck.iter().map(|it| it.thread).collect();
        threads.sort_unstable();
        threads.dedup();
        Self { snapshot: Snapshot::of(threads.into_iter()).await, stuck }
    }

    pub fn contentions(&self) -> Vec<Contention<'_>> {
        let (stacks, mut variables) = (PartyStacks::of(&self.snapshot.profile), HashMap::default());
        let all =
            self.stuck.iter().filter_map(|&Stuck { thread, is_hold, address, call, time }| {
                let sample = self.snapshot.threads.get(&thread)?;
                let stack = stacks.get(sample.thread, sample.stack, false);
                let variable = variables.entry((stack.thread.pid, address));
                Some(Contention {
                    is_hold,
                    address,
                    process: if call.is_private() { stack.thread.pid.0.into() } else { 0 },
                    how: call.0,
                    stack,
                    variable: variable
                        .or_insert_with(|| futexes::file_before(thread, address))
                        .clone(),
                    times: Histogram::of(time),
                    open: (!is_hold).into(),
                })
            });
        all.collect()
    }
}

/// Other locks have something else there, so it must be the id of one of the process's threads.
fn owner(waiter: Pid, address: u64) -> Option<Pid> {
    let (cache, mut id) = (PageCache::default(), [0; 4]);
    CachedProcess::of_thread(&cache, waiter).copy(address.checked_add(OWNER)?, &mut id)?;
    Some(Pid(u32::from_ne_bytes(id))).filter(|&id| proc::are_siblings(waiter, id))
}
