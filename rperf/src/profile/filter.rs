//! Narrows a profile to the samples that a reader asks about.

use std::ops::Range;
use std::time::Duration;

use regex_lite::Regex;

use super::{Function, Location, Profile, Sample, Slice, Thread};
use crate::units::Pid;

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
    /// Whether a location's symbol is among those that are asked for.
    pub fn shows(&self, profile: &Profile, location: &Location) -> bool {
        let module = &profile[location.module];
        let is_called = |name: &String| profile[location.symbol()].is_called(name);
        (allows(&self.dsos, &module.path) || allows(&self.dsos, module.name()))
            && self.is_kernel.is_none_or(|is_kernel| is_kernel == module.is_kernel)
            && (self.symbols.is_empty() || self.symbols.iter().any(is_called))
    }

    /// Gives the test of a sample, having looked at each thread and stack once.
    pub fn compile(&self, profile: &Profile) -> impl Fn(&Sample) -> bool + use<> {
        let keeps_thread = |thread: &Thread| {
            allows(&self.comms, &thread.comm)
                && allows(&self.pids, &thread.pid)
                && allows(&self.tids, &thread.tid)
        };
        let threads: Vec<bool> = profile.threads.iter().map(keeps_thread).collect();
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

    pub fn keep_only(&mut self, filter: &Filter) {
        let before = self.samples().count();
        self.retain(filter.compile(self));
        self.header.is_partial |= self.samples().count() < before;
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
