//! Narrows a profile to the samples that a reader asks about.

use std::ops::Range;
use std::time::Duration;

use regex_lite::Regex;

use crate::base::units::Pid;
use crate::model::profile::{Function, Line, Location, Profile, Sample, Slice, Thread};

/// An empty list leaves everything in.
#[derive(Clone, Default)]
pub struct Filter {
    pub comms: Vec<String>,
    pub pids: Vec<Pid>,
    pub tids: Vec<Pid>,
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

    /// The index of the line that a location is shown as, if it is among those that are asked for. That
    /// is its symbol's, unless only a function that was inlined there has one of the names.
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
        allows(&self.comms, &thread.comm)
            && allows(&self.pids, &thread.pid)
            && allows(&self.tids, &thread.tid)
    }

    /// Gives the test of a sample, having looked at each thread and stack once.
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

impl Profile {
    pub fn retain(&mut self, keeps: impl Fn(&Sample) -> bool) {
        for slice in &mut self.slices {
            slice.samples.retain(&keeps);
        }
    }

    /// Drops the samples that `filter` leaves out, and every thread, name and piece of code that only
    /// they, or an earlier filter's, have referred to.
    pub fn keep_only(&mut self, filter: &Filter) {
        let before = self.samples().count();
        self.forget_target_unless_in(filter);
        self.retain(filter.compile(self));
        self.header.is_partial |= self.samples().count() < before;
        self.drop_unused();
        if let Some(ignored) = &filter.ignore {
            self.excerpts.iter_mut().for_each(|it| it.forget(|name| ignored.is_match(name)));
        }
    }

    /// The target's words have the names and ids of tasks, which may be among those that are left out.
    pub fn forget_target_unless_in(&mut self, filter: &Filter) {
        let chooses_tasks =
            !(filter.comms.is_empty() && filter.pids.is_empty() && filter.tids.is_empty());
        let target = &mut self.header.target;
        if chooses_tasks && ["`", "process", "thread"].iter().any(|it| target.starts_with(it)) {
            target.clear();
        }
    }

    /// Keeps the slices whose middle is in `time`, or else the one that holds the middle of that.
    /// Gives the time that they cover.
    pub fn retain_time(&mut self, time: &Range<Duration>) -> Option<Range<Duration>> {
        let middle = |time: &Range<Duration>| (time.start + time.end.min(self.end())) / 2;
        let is_within = |slice: &Slice| time.contains(&middle(&slice.time));
        let is_around = |slice: &Slice| slice.time.contains(&middle(time));
        let first = self.slices.iter().position(is_within);
        let chosen = first
            .zip(self.slices.iter().rposition(is_within))
            .or_else(|| self.slices.iter().position(is_around).map(|only| (only, only)));
        let (first, last) = chosen?;
        for (index, slice) in self.slices.iter_mut().enumerate() {
            if !(first..=last).contains(&index) {
                slice.samples = Vec::new();
            }
        }
        Some(self.slices[first].time.start..self.slices[last].time.end)
    }
}
