//! What is known of each thread, from the kernel's records or else from `/proc`.

use foldhash::HashMap;

use crate::base::units::{Pid, Timestamp};
use crate::collect::lineage::ThreadChange;
use crate::model::profile::Thread;
use crate::os::{cgroups, proc};

#[derive(Default)]
struct Known {
    /// The thread's names, each with the time that it was set, the oldest first.
    names: Vec<(Timestamp, String)>,
    /// Its cgroup and its command line, once a sample has needed them.
    details: Option<[Option<String>; 2]>,
    /// Whether a record of the thread has come since the last sweep.
    is_fresh: bool,
    has_ended: bool,
}

pub struct ThreadNames {
    threads: HashMap<Pid, Known>,
    keeps_arguments: bool,
}

impl ThreadNames {
    pub fn new(keeps_arguments: bool) -> Self {
        Self { threads: HashMap::default(), keeps_arguments }
    }

    pub fn apply(&mut self, tid: Pid, time: Timestamp, change: &ThreadChange) {
        let name = match change {
            ThreadChange::Named { name, .. } => name.clone(),
            ThreadChange::Started { thread, .. } => self.name(*thread, time),
            ThreadChange::Ended { .. } => {
                self.threads.entry(tid).and_modify(|it| (it.has_ended, it.is_fresh) = (true, true));
                return;
            }
        };
        let known = self.threads.entry(tid).or_default();
        known.names.push((time, name));
        (known.details, known.is_fresh, known.has_ended) = (None, true, false);
    }

    pub fn thread(&mut self, pid: Pid, tid: Pid, time: Timestamp) -> Thread {
        let (name, keeps_arguments) = (self.name(tid, time), self.keeps_arguments);
        let process = Some(self.name(pid, time)).filter(|it| *it != name && !it.is_empty());
        let known = self.threads.entry(tid).or_default();
        let [cgroup, cmdline] = known.details.get_or_insert_with(|| {
            [cgroups::of_task(tid), keeps_arguments.then(|| proc::command_line_of(tid)).flatten()]
        });
        Thread {
            process,
            cgroup: cgroup.clone(),
            cmdline: cmdline.clone(),
            ..Thread::new(pid, tid, name)
        }
    }

    /// Forgets all names, since any may have changed during a gap in the records.
    pub fn clear(&mut self) {
        self.threads.clear();
    }

    /// Drops what no sample taken after `time` can refer to.
    pub fn forget_before(&mut self, time: Timestamp) {
        self.threads.retain(|_, known| {
            let earlier = known.names.partition_point(|(since, _)| *since <= time);
            known.names.drain(..earlier.saturating_sub(1));
            std::mem::take(&mut known.is_fresh) || !known.has_ended
        });
    }

    pub fn name(&mut self, tid: Pid, time: Timestamp) -> String {
        let known = self.threads.entry(tid).or_default();
        if known.names.is_empty() {
            let name = proc::name_of(tid);
            known.has_ended = name.is_none();
            known.names.push((Timestamp::ALWAYS, name.unwrap_or_default()));
        }
        let found = known.names.iter().rfind(|(since, _)| *since <= time);
        found.map(|(_, name)| name.clone()).unwrap_or_default()
    }
}
