//! The tasks and stacks that the kernel's ids stand for.

use std::cell::Cell;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rperf_common::counts::{Count, CountKey, FROM_CALLERS, NO_STACK, activity};
use rperf_common::record::{StackHead, TaskInfo};
use rperf_common::unwind::WalkEnd;

use super::aging::Aging;
use super::scripts::Scripts;
use super::units::Units;
use crate::base::text::until_zero;
use crate::base::units::{Pid, Timestamp};
use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};
use crate::binary::stacks::{FEW_FRAMES, MOST_FRAMES};
use crate::binary::unwind::marker;
use crate::collect::sampling::mappings::processes::Processes;
use crate::model::profile::{Thread, ThreadState};
use crate::os::{cgroups, proc};
use crate::runtime::jit::callers;

struct Callers {
    /// Indices into [`Definitions::addresses`].
    addresses: Range<usize>,
    ending: WalkEnd,
}

pub struct Definitions {
    tasks: Aging<TaskInfo>,
    /// By [`TaskInfo::program`].
    command_lines: HashMap<u64, String>,
    /// Whether command lines must be read from `/proc`, since the programs do not send them.
    reads_command_lines: bool,
    leaders: HashMap<u64, Option<String>>,
    callers: Aging<Callers>,
    /// The callers of all stacks, one stack after another and each innermost first.
    addresses: Vec<u64>,
    pub scripts: Scripts,
    pub units: Units,
    cgroup_root: Option<PathBuf>,
    cgroup_paths: HashMap<u64, String>,
    /// The last thread that was asked for, since a CPU's samples come in runs of one task.
    last_thread: Cell<Option<(u64, Rc<Thread>)>>,
}

impl Definitions {
    pub fn new(reads_command_lines: bool) -> Self {
        let (tasks, command_lines, leaders, callers, cgroup_paths) = Default::default();
        Self {
            tasks,
            command_lines,
            reads_command_lines,
            leaders,
            callers,
            addresses: Vec::new(),
            scripts: Scripts::default(),
            units: Units::default(),
            cgroup_root: cgroups::unified_root(),
            cgroup_paths,
            last_thread: Cell::new(None),
        }
    }

    pub fn define_task(&mut self, id: u64, task: &TaskInfo) {
        self.look_up_details(task);
        self.tasks.insert(id, *task);
        self.last_thread.take();
    }

    /// `rest` is what follows the head.
    pub fn define_stack(&mut self, head: &StackHead, rest: &[u8]) {
        let start = self.addresses.len();
        let most = if start > MOST_FRAMES { FEW_FRAMES } else { usize::MAX };
        let depth = usize::from(head.depth).min(most);
        self.addresses
            .extend(rest.as_chunks().0.iter().take(depth).copied().map(u64::from_ne_bytes));
        let addresses = start..self.addresses.len();
        let ending = if depth < head.depth.into() {
            WalkEnd::TooDeep
        } else {
            WalkEnd::ALL[usize::from(head.ending)]
        };
        self.callers.insert(head.id, Callers { addresses, ending });
    }

    pub fn define_arguments(&mut self, program: u64, words: &[u8]) {
        self.command_lines.insert(program, proc::command_line(words));
        self.last_thread.take();
    }

    pub fn make_stale(&mut self) {
        self.tasks.make_stale();
        self.callers.make_stale();
        self.scripts.make_stale();
        self.units.make_stale();
    }

    pub fn renew(&mut self, key: &CountKey) {
        self.tasks.renew(key.task);
        self.callers.renew(key.kernel_callers);
        self.callers.renew(key.user_callers);
        self.scripts.renew(key.runtime_stack());
        let own = self.callers.get(key.user_callers).map_or(0..0, |it| it.addresses.clone());
        callers::ids(&self.addresses[own]).for_each(|id| self.units.renew(id));
    }

    pub fn drop_stale(&mut self) {
        self.tasks.drop_stale();
        self.callers.drop_stale();
        self.scripts.drop_stale();
        self.compact();
        let (programs, cgroups): (HashSet<u64>, HashSet<u64>) =
            self.tasks.values().map(|task| (task.program(), task.cgroup)).unzip();
        self.command_lines.retain(|program, _| programs.contains(program));
        self.leaders.retain(|program, _| programs.contains(program));
        self.cgroup_paths.retain(|cgroup, _| cgroups.contains(cgroup));
    }

    /// Closes the gaps that dropped stacks have left among the addresses.
    fn compact(&mut self) {
        let mut kept: Vec<_> = self.callers.values_mut().map(|it| &mut it.addresses).collect();
        kept.sort_by_cached_key(|addresses| addresses.start);
        let mut end = 0;
        for addresses in kept {
            self.addresses.copy_within(addresses.clone(), end);
            *addresses = end..end + addresses.len();
            end = addresses.end;
        }
        self.addresses.truncate(end);
    }

    fn addresses_of(&self, callers: &Callers) -> &[u64] {
        &self.addresses[callers.addresses.clone()]
    }

    pub fn task(&self, id: u64) -> Option<&TaskInfo> {
        self.tasks.get(id)
    }

    /// The leaf of the sample that defined a user stack, and perhaps its callers.
    pub fn first_frames(
        &self,
        head: &StackHead,
        with_callers: bool,
        processes: &Processes,
    ) -> CallChain {
        let callers = with_callers.then(|| self.callers.get(head.id)).flatten();
        let callers = callers.map_or(&[][..], |callers| self.addresses_of(callers));
        let mut frames = CallChain::with_capacity(1 + callers.len());
        let (pid, time) = (Pid(head.pid), Timestamp(head.time));
        processes.add_user_frames(pid, time, &[head.leaf], &mut frames);
        // A unit's frames have no symbols to fetch.
        for addresses in callers::addresses(callers) {
            processes.add_user_frames(pid, time, addresses, &mut frames);
        }
        frames
    }

    /// A count's frames, and how the walk of its user stack ended.
    pub fn frames(&self, count: &Count, processes: &Processes) -> Option<(CallChain, WalkEnd)> {
        let (key, first) = (&count.key, Timestamp(count.first));
        if key.kernel_leaf == NO_STACK {
            return Some((CallChain::from_iter([Address::of(Code::NoStack)]), WalkEnd::Whole));
        }
        let user = self.callers.get(key.user_callers);
        // With room for the leaf and for a marker.
        let mut frames = CallChain::with_capacity(user.map_or(0, |it| it.addresses.len() + 2));
        frames.extend((key.activity() == activity::IN_GUEST).then(|| Address::of(Code::Guest)));
        if key.kernel_leaf != 0 {
            let callers = self.callers.get(key.kernel_callers)?;
            // A return address points after its call, which may be the next function's first byte.
            let calls = self.addresses_of(callers).iter().map(|address| address.wrapping_sub(1));
            let during = first..=Timestamp(count.last);
            let addresses =
                Some(key.kernel_leaf).filter(|&leaf| leaf != FROM_CALLERS).into_iter().chain(calls);
            frames.extend(addresses.map(|address| processes.kernel_address(address, &during)));
            frames.extend(marker(callers.ending));
        }
        if key.user_leaf == 0 && key.kernel_leaf != 0 {
            return Some((frames, WalkEnd::Whole));
        }
        let callers = user?;
        let pid = Pid(self.tasks.get(key.task)?.pid);
        let locate = |addresses: &[u64], frames: &mut CallChain| {
            processes.add_user_frames(pid, first, addresses, frames);
        };
        locate(&[key.user_leaf], &mut frames);
        callers::add(
            self.addresses_of(callers),
            key.user_leaf,
            |id| self.units.get(id),
            locate,
            &mut frames,
        );
        Some((frames, callers.ending))
    }

    /// The thread of a task's id, in that state.
    pub fn thread_of(&self, id: u64, state: Option<ThreadState>) -> Option<Rc<Thread>> {
        let last =
            self.last_thread.take().filter(|(own, thread)| *own == id && thread.state == state);
        let new = || Some(Rc::new(Thread { state, ..self.thread(self.task(id)?) }));
        let thread = last.map(|(_, thread)| thread).or_else(new)?;
        self.last_thread.set(Some((id, Rc::clone(&thread))));
        Some(thread)
    }

    pub fn thread(&self, task: &TaskInfo) -> Thread {
        let name = until_zero(&task.comm);
        let is_idle = task.idle != 0;
        let leader = self.leaders.get(&task.program()).and_then(Option::as_ref);
        Thread {
            waker: None,
            process: leader.filter(|it| task.tid != task.pid && **it != name).cloned(),
            pid: Pid(task.pid),
            tid: Pid(task.tid),
            // The idle tasks are named after their CPUs, and `perf` shows them as one.
            comm: if is_idle { "swapper".into() } else { name.into() },
            cgroup: self.cgroup_paths.get(&task.cgroup).cloned(),
            pod: None,
            cmdline: self.command_lines.get(&task.program()).cloned(),
            is_idle,
            state: None,
        }
    }

    /// Looks up a task's process name, command line and cgroup path.
    pub fn look_up_details(&mut self, task: &TaskInfo) {
        if task.tid != task.pid {
            self.leaders.entry(task.program()).or_insert_with(|| proc::name_of(Pid(task.pid)));
        }
        if self.reads_command_lines
            && !self.command_lines.contains_key(&task.program())
            && let Some(line) = proc::command_line_of(Pid(task.pid))
        {
            self.command_lines.insert(task.program(), line);
        }
        if let Some(root) = &self.cgroup_root
            && !self.cgroup_paths.contains_key(&task.cgroup)
            && let Some(path) = cgroups::path_by_id(root, task.cgroup, Pid(task.tid))
        {
            self.cgroup_paths.insert(task.cgroup, path);
        }
    }
}
