//! Processes and threads that are running already.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;

use nix::unistd::User;
use procfs::process::{Process, Stat, StatFlags};

use crate::base::error::{Error, Result};
use crate::base::text::list_items;
use crate::base::units::Pid;
use crate::os::proc::ids_in;

/// A process or a single thread.
pub struct TargetTask {
    pub id: Pid,
    /// The task's process.
    pub process: Pid,
    pub name: String,
    is_thread: bool,
    /// Tells the task from a later one with the same id.
    start_time: u64,
    ended: bool,
}

impl TargetTask {
    /// The processes of a `-p` list. A thread's id stands for its process, as in `perf`.
    pub fn processes(list: &str) -> Result<Vec<Self>> {
        let processes: BTreeSet<Pid> =
            Self::each_of(list, "process")?.iter().map(|thread| thread.process).collect();
        processes.into_iter().map(|pid| Self::running(pid, false, "process")).collect()
    }

    /// The threads of a `-t` list.
    pub fn threads(list: &str) -> Result<Vec<Self>> {
        let threads = Self::each_of(list, "thread")?;
        threads.iter().map(|thread| Self::running(thread.id, true, "thread")).collect()
    }

    /// The running processes of a user, who is given by name or by id. rperf is not among them.
    pub fn of_user(user: &str) -> Result<Vec<Self>> {
        let named = User::from_name(user.trim()).ok().flatten().map(|it| it.uid.as_raw());
        let uid = named.or_else(|| user.trim().parse().ok()).ok_or_else(|| {
            Error::usage(format!("there is no user `{user}`"))
                .hint("give a name or a number; `id -u NAME` prints the number")
        })?;
        let is_theirs = |pid: &Pid| {
            pid.0 != std::process::id()
                && std::fs::metadata(format!("/proc/{pid}")).is_ok_and(|it| it.uid() == uid)
        };
        let theirs = ids_in("/proc").into_iter().filter(is_theirs);
        let all: Vec<Self> =
            theirs.filter_map(|pid| Self::running(pid, false, "process").ok()).collect();
        if all.is_empty() {
            return Err(Error::new(format!("cannot measure user {user}: they have no process"))
                .hint(
                    "start their program first; `-u` follows those that run, and what they start",
                ));
        }
        Ok(all)
    }

    pub fn find(id: Pid, is_thread: bool) -> Option<Self> {
        let stat = stat(id)?;
        // `Name:` need not be UTF-8, which the procfs crate demands of this file.
        let status = std::fs::read(format!("/proc/{id}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let process = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim();
        let process = Pid(process.parse().ok()?);
        Some(Self {
            id,
            process,
            name: stat.comm,
            is_thread,
            start_time: stat.starttime,
            ended: false,
        })
    }

    pub fn has_ended(&mut self) -> bool {
        self.ended = self.ended
            || stat(self.id).is_none_or(|stat| {
                // A leader that has exited stays as a zombie while other threads run on.
                let last = self.is_thread || stat.num_threads <= 1;
                stat.starttime != self.start_time || (matches!(stat.state, 'Z' | 'X') && last)
            });
        self.ended
    }

    fn each_of(list: &str, noun: &str) -> Result<Vec<Self>> {
        let ids: Option<BTreeSet<Pid>> =
            list_items(list).map(|item| item.parse().ok().map(Pid)).collect();
        let ids = ids.filter(|ids| !ids.is_empty()).ok_or_else(|| {
            Error::usage(format!("`{list}` is not a list of {noun} ids"))
                .hint("give numbers, such as `123,456`; `pgrep -d, NAME` prints them for a name")
        })?;
        ids.into_iter().map(|id| Self::find(id, true).ok_or_else(|| missing(id, noun))).collect()
    }

    fn running(id: Pid, is_thread: bool, noun: &str) -> Result<Self> {
        let mut task = Self::find(id, is_thread).ok_or_else(|| missing(id, noun))?;
        if task.has_ended() { Err(missing(id, noun)) } else { Ok(task) }
    }
}

fn missing(id: Pid, noun: &str) -> Error {
    Error::new(format!("cannot measure {noun} {id}: no such {noun} is running"))
        .hint("`ps -eL` lists the processes and their threads")
}

fn stat(id: Pid) -> Option<Stat> {
    Process::new(id.0.try_into().ok()?).ok()?.stat().ok()
}

pub fn is_kernel_thread(id: Pid) -> bool {
    stat(id).is_some_and(|stat| stat.flags & StatFlags::PF_KTHREAD.bits() != 0)
}

/// The running descendants of `roots`, apart from the roots themselves, rperf and its command.
pub fn descendants(roots: &[TargetTask]) -> Vec<TargetTask> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for pid in ids_in("/proc") {
        if let Some(stat) = stat(pid) {
            children.entry(Pid(stat.ppid.cast_unsigned())).or_default().push(pid);
        }
    }
    let mut parents: Vec<Pid> = roots.iter().map(|root| root.id).collect();
    let mut seen: HashSet<Pid> = parents.iter().copied().chain([Pid(std::process::id())]).collect();
    let mut found = Vec::new();
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            if seen.insert(child) {
                parents.push(child);
                found.extend(TargetTask::running(child, false, "process"));
            }
        }
    }
    found
}
