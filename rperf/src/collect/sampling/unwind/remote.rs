//! Reads the runtime's frames of a sample that the kernel has not walked: those of a thread that is still
//! asleep, or without eBPF those that a running thread has had all along.

use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use nix::unistd::geteuid;
use rperf_common::record::Sleep;
use rperf_common::runtime::{Runtime, ThreadInfo};

use crate::base::units::{Pid, Timestamp};
use crate::collect::sampling::sample::{RuntimeFrames, Unfinished};
use crate::model::profile::missing::Missing;
use crate::os::memory::{CachedProcess, PageCache, thread_pointer};
use crate::os::users;
use crate::runtime::remote;
use crate::runtime::stack::RuntimeStack;
use crate::runtime::steady::SteadyFrames;

/// A thread that has had no sample for this long is forgotten.
const IDLE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct RemoteFrames {
    /// What has been read of sleeping threads since the rings were.
    pages: PageCache,
    /// The running threads, each with the time of its last try.
    watched: HashMap<Pid, (SteadyFrames, Timestamp)>,
}

impl RemoteFrames {
    pub fn add_to(&mut self, walk: &mut Unfinished) -> Option<()> {
        let RuntimeFrames::Unwalked(cause) = walk.sample.runtime else { return None };
        let stack = match walk.sleep {
            Some(sleep) => self.of_sleeper(walk, sleep),
            None if cause == Missing::NoAccess => self.of_running(walk),
            None => None,
        };
        stack.map(|stack| walk.sample.runtime = RuntimeFrames::Walked(Rc::new(stack)))
    }

    /// Call it before the rings are read again.
    pub fn forget(&mut self) {
        self.pages = PageCache::default();
        self.watched.retain(|_, (_, tried)| Timestamp::now().since(*tried) < IDLE);
    }

    /// Whether samples are wanted soon after they are taken.
    pub fn is_watching(&self) -> bool {
        self.watched.values().any(|(frames, _)| frames.read_at != Timestamp::default())
    }

    fn of_sleeper(&self, walk: &Unfinished, sleep: Sleep) -> Option<RuntimeStack> {
        let (runtime, thread) = describe(walk)?;
        let (pid, tid) = (walk.sample.thread.pid, walk.sample.thread.tid);
        let (process, pointer) = (
            CachedProcess {
                cache: &self.pages,
                pid,
                tid,
                untrusted_owner: users::untrusted_owner_of_process(pid),
            },
            sleep.thread_pointer,
        );
        let stack = is_still(tid, sleep)
            .then(|| remote::walk(process, runtime, ThreadInfo { pointer, ..thread }));
        stack.filter(|_| is_still(tid, sleep))
    }

    fn of_running(&mut self, walk: &Unfinished) -> Option<RuntimeStack> {
        walk.sample.frames.runs().find_map(|(code, _)| code.interpreter()?.walk.as_ref())?;
        let (pid, tid) = (walk.sample.thread.pid, walk.sample.thread.tid);
        let (frames, tried) = self.watched.entry(tid).or_default();
        if *tried <= walk.sample.time {
            *tried = Timestamp::now();
            let (runtime, thread) = describe(walk)?;
            // Another user's process could make a read wait for ever.
            let tasks = std::fs::metadata(format!("/proc/{tid}/task")).ok()?;
            if tasks.uid() != geteuid().as_raw() {
                return None;
            }
            let process =
                CachedProcess { cache: &PageCache::default(), pid, tid, untrusted_owner: None };
            // The folder has a link for each thread, and two more.
            let (pointer, is_alone) =
                (thread_pointer(&process).unwrap_or(0), (tasks.nlink() == 3).into());
            let stack = remote::walk(process, runtime, ThreadInfo { pointer, is_alone, ..thread });
            frames.add(stack, [*tried, Timestamp::now()]);
        }
        frames.at(walk.sample.time)
    }
}

/// The runtime that a stack runs through, and its thread but for the thread pointer.
fn describe(walk: &Unfinished) -> Option<(&Runtime, ThreadInfo)> {
    let (code, runtime) = walk
        .sample
        .frames
        .runs()
        .find_map(|(code, _)| Some((code, code.interpreter()?.walk.as_ref()?)))?;
    let (_, placed) = walk.space.within(0..u64::MAX).find(|(_, placed)| placed.code == *code)?;
    let is_leader = (walk.sample.thread.pid == walk.sample.thread.tid).into();
    // The stack pointer only bounds the stack from below.
    Some((
        runtime,
        ThreadInfo { base: placed.base, sp: walk.stack.lowest(), is_leader, ..bytemuck::zeroed() },
    ))
}

/// A thread that has woken since is runnable, or has blocked once more.
fn is_still(tid: Pid, sleep: Sleep) -> bool {
    let Ok(status) = std::fs::read(format!("/proc/{tid}/task/{tid}/status")) else { return false };
    let status = String::from_utf8_lossy(&status);
    let field = |name: &str| Some(status.lines().find_map(|line| line.strip_prefix(name))?.trim());
    field("State:").is_some_and(|state| !state.starts_with('R'))
        && field("voluntary_ctxt_switches:").and_then(|it| it.parse().ok()) == Some(sleep.blocks)
}
