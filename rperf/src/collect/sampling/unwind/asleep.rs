//! Walks the runtime's frames of a thread that blocked before the kernel could walk them.

use std::rc::Rc;

use rperf_common::record::Sleep;
use rperf_common::runtime::ThreadInfo;

use crate::base::units::Pid;
use crate::collect::sampling::sample::{RuntimeFrames, Unfinished};
use crate::os::memory::{CachedProcess, PageCache};
use crate::runtime::remote;

/// Does nothing unless the thread is still in the same sleep. `pages` must have been read since that began.
pub fn add_runtime_frames(walk: &mut Unfinished, pages: &PageCache) -> Option<()> {
    let sleep = walk.sleep.filter(|_| matches!(walk.sample.runtime, RuntimeFrames::Unwalked(_)))?;
    let (code, runtime) =
        walk.sample.frames.runs().find_map(|(code, _)| Some((code, code.interpreter()?.walk?)))?;
    let (pid, tid) = (walk.sample.thread.pid, walk.sample.thread.tid);
    let (_, placed) = walk.space.within(0..u64::MAX).find(|(_, placed)| placed.code == *code)?;
    let thread = ThreadInfo {
        base: placed.base,
        pointer: sleep.thread_pointer,
        // It only bounds the stack from below.
        sp: walk.stack.lowest(),
        is_leader: (pid == tid).into(),
        ..bytemuck::zeroed()
    };
    let process = CachedProcess { cache: pages, pid, tid };
    let stack = is_still(tid, sleep).then(|| remote::walk(process, &runtime, thread))?;
    is_still(tid, sleep).then(|| walk.sample.runtime = RuntimeFrames::Walked(Rc::new(stack)))
}

/// A thread that has woken since is runnable, or has blocked once more.
fn is_still(tid: Pid, sleep: Sleep) -> bool {
    let Ok(status) = std::fs::read(format!("/proc/{tid}/task/{tid}/status")) else { return false };
    let status = String::from_utf8_lossy(&status);
    let field = |name: &str| Some(status.lines().find_map(|line| line.strip_prefix(name))?.trim());
    field("State:").is_some_and(|state| !state.starts_with('R'))
        && field("voluntary_ctxt_switches:").and_then(|it| it.parse().ok()) == Some(sleep.blocks)
}
