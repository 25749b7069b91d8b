//! Narrows a profile to the samples that a reader asks about.

use regex_lite::Regex;

use crate::base::units::Pid;
use crate::model::profile::{Function, Line, Location, Profile, Sample, Thread, ThreadState};

/// An empty list leaves everything in.
#[derive(Clone, Default)]
pub struct Filter {
    pub comms: Vec<String>,
    pub pids: Vec<Pid>,
    pub tids: Vec<Pid>,
    pub states: Vec<ThreadState>,
    pub dsos: Vec<String>,
    pub symbols: Vec<String>,
    /// Whether the symbols must be the kernel's, or must not.
    pub is_kernel: Option<bool>,
    pub focus: Option<Regex>,
    pub ignore: Option<Regex>,
    /// Whether `dsos` and `symbols` may match any frame, and not only the leaf.
    pub anywhere: bool,
}

fn allows<T: PartialEq<U>, U: ?Sized>(list: &[T], item: &U) -> bool {
    list.is_empty() || list.iter().any(|listed| listed == item)
}

impl Filter {
    pub fn shows(&self, profile: &Profile, location: &Location) -> bool {
        self.shown_line(profile, location).is_some()
    }

    /// The index of the line that a location is shown as, or `None` if the filter rejects it. It is
    /// the symbol's line, unless only an inlined function matches `symbols`.
    pub fn shown_line(&self, profile: &Profile, location: &Location) -> Option<usize> {
        let module = &profile[location.module];
        let is_named = |line: &Line| {
            self.symbols.is_empty()
                || self.symbols.iter().any(|it| profile[line.function].is_called(it))
        };
        let is_in_module = (allows(&self.dsos, &module.path) || allows(&self.dsos, module.name()))
            && self.is_kernel.is_none_or(|is_kernel| is_kernel == module.is_kernel);
        is_in_module.then(|| location.lines.iter().rposition(is_named))?
    }

    pub fn keeps_thread(&self, thread: &Thread) -> bool {
        self.keeps_task(thread.pid, thread.tid, &thread.comm)
            && allows(&self.states, &thread.state.unwrap_or(ThreadState::Running))
    }

    pub fn keeps_task(&self, pid: Pid, tid: Pid, comm: &str) -> bool {
        allows(&self.comms, comm) && allows(&self.pids, &pid) && allows(&self.tids, &tid)
    }

    /// Gives a predicate on samples. Each thread and stack is tested once, here.
    pub fn compile(&self, profile: &Profile) -> impl Fn(&Sample) -> bool + use<> {
        let threads: Vec<bool> = profile.threads.iter().map(|it| self.keeps_thread(it)).collect();
        let shown: Vec<bool> = profile.locations.iter().map(|at| self.shows(profile, at)).collect();
        let [focused, ignored] = [&self.focus, &self.ignore].map(|pattern| {
            let matches = |function: &Function| Some(pattern.as_ref()?.is_match(&function.name));
            profile.functions.iter().map(matches).collect::<Option<Vec<bool>>>()
        });
        let stacks: Vec<bool> = (profile.stacks.iter())
            .map(|stack| {
                let has = |matching: &Vec<bool>| {
                    let mut lines = stack.iter().flat_map(|&at| &profile[at].lines);
                    lines.any(|line| matching[line.function.0 as usize])
                };
                let looked_at = if self.anywhere { &stack[..] } else { &stack[..1] };
                looked_at.iter().any(|at| shown[at.0 as usize])
                    && focused.as_ref().is_none_or(has)
                    && !ignored.as_ref().is_some_and(has)
            })
            .collect();
        move |sample| threads[sample.thread.0 as usize] && stacks[sample.stack.0 as usize]
    }
}
