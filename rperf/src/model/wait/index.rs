//! The site and the kind of each stack that waits, and the threads that only slept.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::kind::WaitKind;
use super::sites::{WaitSite, WaitSites};
use crate::base::units::Pid;
use crate::model::profile::{Profile, Sample, StackId, ThreadId, ThreadState};

#[derive(Default)]
pub struct Waits {
    pub by_stack: HashMap<StackId, (WaitSite, WaitKind)>,
    /// The threads that slept through the whole run, unless all did.
    pub sleepers: HashSet<ThreadId>,
}

impl Waits {
    /// Sleepers are looked for only if the `length` of the run is given.
    pub fn of<'a>(
        profile: &Profile,
        samples: impl Iterator<Item = &'a Sample>,
        length: Option<Duration>,
    ) -> Self {
        if profile.threads.iter().all(|thread| thread.state.is_none()) {
            return Self::default();
        }
        let (sites, mut by_stack) = (WaitSites::of(profile), HashMap::default());
        // Each thread's waits, their time, and its entry if it has only one.
        let mut threads: HashMap<(Pid, Pid), (u64, u64, Option<ThreadId>)> = HashMap::default();
        for sample in samples {
            let (thread, stack) = (&profile[sample.thread], sample.stack);
            if thread.is_waiting() {
                by_stack
                    .entry(stack)
                    .or_insert_with(|| (sites.site(&profile[stack]), sites.kind(stack)));
            }
            // Such a wait is no idleness.
            let is_hang =
                matches!(by_stack.get(&stack), Some((_, WaitKind::Lock | WaitKind::Disk)));
            let (count, time, entry) =
                threads.entry((thread.pid, thread.tid)).or_insert((0, 0, Some(sample.thread)));
            (*count, *time) =
                (count.saturating_add(sample.count), time.saturating_add(sample.weight));
            *entry = entry.filter(|&it| {
                it == sample.thread && !is_hang && thread.state == Some(ThreadState::Blocked)
            });
        }
        let whole = length.filter(|it| !it.is_zero()).map_or(u64::MAX, |it| it.as_nanos() as u64);
        let slept = threads
            .values()
            .filter(|&&(count, time, _)| count <= 1 && time >= whole - whole / 1000);
        let mut sleepers: HashSet<ThreadId> = slept.filter_map(|&(.., entry)| entry).collect();
        // If all slept, that is the answer.
        if sleepers.len() == threads.len() || length.is_none() {
            sleepers.clear();
        }
        Self { by_stack, sleepers }
    }
}
