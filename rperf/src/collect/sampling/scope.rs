//! The processes of a target that are running already.

use crate::base::diagnostics::hint;
use crate::base::units::Pid;
use crate::measure::target::{Cgroup, Scope, tasks};
use crate::os::proc;

/// The target's processes, the launched command included, for when no eBPF program follows the
/// target.
pub fn running_processes(scope: &mut Scope, launched: Option<Pid>) -> Vec<Pid> {
    match scope {
        Scope::Everything => proc::ids_in("/proc"),
        Scope::Command => launched.into_iter().collect(),
        Scope::Threads(threads) => threads.iter().map(|thread| thread.process).collect(),
        Scope::Processes { processes, tree } => {
            let others = tasks::descendants(processes);
            if *tree {
                processes.extend(others);
            } else {
                hint_at_tree(others.len());
            }
            processes.iter().map(|process| process.id).collect()
        }
        Scope::Cgroups(cgroups) => cgroups.iter().flat_map(Cgroup::processes).collect(),
    }
}

pub fn hint_at_tree(descendants: usize) {
    match descendants {
        0 => {}
        1 => hint("the target has a child that is left out; `--tree` adds it"),
        count => hint(format_args!(
            "the target has {count} descendants that are left out; `--tree` adds them"
        )),
    }
}
