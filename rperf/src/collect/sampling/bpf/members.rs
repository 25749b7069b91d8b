//! Tells the kernel side which tasks are the target.

use std::os::fd::AsFd;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;

use rperf_common::members::{WORDS, position};

use super::program::Program;
use crate::base::error::Result;
use crate::base::units::Pid;
use crate::collect::sampling::mappings::processes::Followed;
use crate::collect::sampling::scope::hint_at_tree;
use crate::measure::target::{Cgroup, Scope, TargetTask, tasks};
use crate::os::proc;
use crate::os::shared_array::SharedArray;

/// Marks the target's tasks in the kernel, and gives its running processes.
pub fn enrol(scope: &mut Scope, launched: Option<Pid>, program: &mut Program) -> Result<Vec<Pid>> {
    if matches!(scope, Scope::Processes { .. } | Scope::Threads(_) | Scope::Command) {
        // First, so that nothing born from here on is missed.
        program.follow_forks()?;
    }
    Ok(match scope {
        Scope::Everything => proc::ids_in("/proc"),
        Scope::Command => {
            launched.map(|pid| add(program, pid));
            Vec::new()
        }
        Scope::Threads(threads) => {
            for thread in &*threads {
                add(program, thread.id);
            }
            threads.iter().map(|thread| thread.process).collect()
        }
        Scope::Processes { processes, tree } => {
            enrol_processes(processes, *tree, program);
            processes.iter().map(|process| process.id).collect()
        }
        Scope::Cgroups(cgroups) => {
            for (index, cgroup) in (0..).zip(cgroups.iter()) {
                program.set_cgroup(index, cgroup.folder.as_fd())?;
            }
            cgroups.iter().flat_map(Cgroup::processes).collect()
        }
    })
}

fn enrol_processes(processes: &mut Vec<TargetTask>, tree: bool, program: &Program) {
    for process in &*processes {
        add(program, process.id);
    }
    // A descendant may fork between being listed and being added, so look until none is new.
    loop {
        let mut others = tasks::descendants(processes);
        others.retain(|task| !contains(&program.members, task.id));
        if others.is_empty() || !tree {
            return hint_at_tree(others.len());
        }
        processes.extend(others.into_iter().filter(|task| add(program, task.id)));
    }
}

pub fn followed(scope: &Scope, program: &Program) -> Followed {
    match scope {
        // Any process may enter a cgroup.
        Scope::Everything | Scope::Cgroups(_) => Box::new(|_| true),
        Scope::Threads(threads) => {
            let processes: Vec<Pid> = threads.iter().map(|thread| thread.process).collect();
            Box::new(move |pid| processes.contains(&pid))
        }
        Scope::Processes { .. } | Scope::Command => {
            let members = Rc::clone(&program.members);
            Box::new(move |pid| contains(&members, pid))
        }
    }
}

/// Adds an id to the set, and says whether it is new.
fn add(program: &Program, id: Pid) -> bool {
    let (index, mask) = position(id.0);
    program.members.field(index as usize, 0).fetch_or(mask, SeqCst) & mask == 0
}

/// The ids in the set. Those of tasks that have exited stay until they are reused.
pub fn all(members: &SharedArray<u64>) -> impl Iterator<Item = Pid> {
    let words = (0..WORDS).map(|index| (index as u32, members.get(index)));
    words.filter(|&(_, word)| word != 0).flat_map(|(index, word)| {
        (0..64).filter(move |bit| word >> bit & 1 != 0).map(move |bit| Pid(index * 64 + bit))
    })
}

pub fn contains(members: &SharedArray<u64>, id: Pid) -> bool {
    let (index, mask) = position(id.0);
    (index as usize) < WORDS && members.get(index as usize) & mask != 0
}
