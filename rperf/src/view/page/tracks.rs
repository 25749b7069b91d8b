//! The processes and threads of a page. Its times are whole microseconds from the profile's start.

use std::borrow::Cow;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::base::text::printable;
use crate::base::units::Pid;
use crate::model::profile::service::ServiceKey;
use crate::model::profile::{ThreadId, ThreadState};
use crate::model::query::moments::Moment;
use crate::model::query::processes::{ProcessKey, ProcessTree};
use crate::model::query::summary::Summary;
use crate::view::processes;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TracksJson<'a> {
    /// The time that the page covers.
    span: [u64; 2],
    /// How many CPUs were sampled, if that is known.
    cpus: Option<u32>,
    /// The start of the first slice, and the end of each.
    slice_edges: Vec<u64>,
    processes: Vec<ProcessJson<'a>>,
    threads: Vec<ThreadJson<'a>>,
    owners: Vec<OwnerJson>,
    /// The process that the run waited for longest, and that in words.
    longest: Option<(usize, String)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProcessJson<'a> {
    pid: u32,
    name: Cow<'a, str>,
    life: [u64; 2],
    is_on_chain: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    services: Vec<String>,
}

#[derive(Serialize)]
struct ThreadJson<'a> {
    process: usize,
    tid: u32,
    name: Cow<'a, str>,
    life: [u64; 2],
}

/// What a sample belongs to: a thread in one state, with one waker.
#[derive(Serialize)]
struct OwnerJson {
    thread: usize,
    /// An index into [`ThreadState::ALL`].
    state: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    waker: Option<String>,
}

/// Numbers what has samples, in the order met.
pub struct Tracks<'s, 'a> {
    summary: &'s Summary<'a>,
    tree: ProcessTree<'a>,
    processes: IndexSet<ProcessKey, RandomState>,
    /// By process and tid, the name of its last sample.
    threads: IndexMap<(usize, Pid), &'a str, RandomState>,
    /// Each one's thread.
    owners: IndexMap<(ThreadId, Option<usize>), usize, RandomState>,
}

pub fn microseconds(time: Duration) -> u64 {
    time.as_micros() as u64
}

impl<'s, 'a> Tracks<'s, 'a> {
    pub fn new(summary: &'s Summary<'a>) -> Self {
        let (processes, threads, owners) = Default::default();
        Self { summary, tree: ProcessTree::of(summary), processes, threads, owners }
    }

    pub fn owner_of(&mut self, moment: &Moment) -> u32 {
        let (profile, id) = (self.summary.profile, moment.sample.thread);
        let thread = &profile[id];
        let key = self.tree.key_of(profile, &profile.slices[moment.slice], &moment.sample);
        let entry = self.owners.entry((id, key.1));
        let index = entry.index();
        entry.or_insert_with(|| {
            let process = self.processes.insert_full(key).0;
            self.threads.insert_full((process, thread.tid), &thread.comm).0
        });
        index as u32
    }

    pub fn track_of(&self, owner: u32) -> usize {
        self.owners[owner as usize]
    }

    pub fn finish(mut self) -> TracksJson<'a> {
        let (summary, tree) = (self.summary, &self.tree);
        let profile = summary.profile;
        let time = summary.time();
        let span = [microseconds(time.start), microseconds(time.end) + 1];
        // A step that only slept has no samples, and may still be the one that the run waited for.
        let longest = tree
            .longest_step()
            .map(|it| self.processes.insert_full((tree.processes[it].pid, Some(it))).0);
        let has_chain = longest.is_some();
        // A process that has changed its cgroup counts under the last that was met.
        let of_owners = self
            .owners
            .iter()
            .map(|(&(id, _), &thread)| (self.threads.keys()[thread].0, &profile[id]));
        let last: HashMap<usize, _> = of_owners.collect();
        let processes = self.processes.iter().enumerate().map(|(index, &(pid, place))| {
            let service = |key: ServiceKey| {
                let name = Some(key.of(last.get(&index)?)).filter(|name| !name.is_empty())?;
                Some(format!("{} {}", key.name(), printable(name)))
            };
            let known = place.map(|index| &tree.processes[index]);
            let name = tree.name_of(summary, (pid, place));
            ProcessJson {
                pid: pid.0,
                name: printable(name),
                life: known.map_or(span, |it| [it.life.start, it.life.end].map(microseconds)),
                services: ServiceKey::ALL.into_iter().filter_map(service).collect(),
                is_on_chain: has_chain && known.is_some_and(|it| it.waited_for.is_some()),
            }
        });
        let mut tasks = HashMap::default();
        for (process, place) in
            self.processes.iter().enumerate().filter_map(|(at, it)| Some((at, it.1?)))
        {
            tasks.extend(
                tree.processes[place].threads.iter().map(|&task| ((process, task.tid), task)),
            );
        }
        let threads = self.threads.iter().map(|(&(process, tid), &name)| {
            let task = tasks.get(&(process, tid));
            let [start, end] = [task.and_then(|it| it.start), task.and_then(|it| it.end)]
                .map(|it| it.map(microseconds));
            let (name, life) = (
                task.map_or(name, |task| task.name()),
                [start.unwrap_or(span[0]), end.unwrap_or(span[1])],
            );
            ThreadJson { process, tid: tid.0, name: printable(name), life }
        });
        let owners = self.owners.iter().map(|(&(id, _), &thread)| OwnerJson {
            thread,
            state: profile[id].state.unwrap_or(ThreadState::Running) as usize,
            waker: profile[id]
                .waker
                .as_ref()
                .map(|it| printable(&format!("{} in {}", it.comm, it.site)).into()),
        });
        let edges = profile.slices.first().map(|it| it.time.start).into_iter();
        TracksJson {
            span,
            cpus: profile.header.usage.map(|usage| usage.cpus),
            slice_edges: edges
                .chain(profile.slices.iter().map(|it| it.time.end))
                .map(microseconds)
                .collect(),
            processes: processes.collect(),
            threads: threads.collect(),
            owners: owners.collect(),
            longest: longest.zip(processes::longest_step(tree)),
        }
    }
}
