//! Removes the kernel's tracing frames from the stacks that tracing took.

use crate::model::profile::{LocationId, Profile, Sample, StackId};

/// Prefixes of the kernel functions between a tracepoint and its program.
const MACHINERY: &[&str] = &[
    "__bpf_trace_",
    "__traceiter_",
    "bpf_prog_",
    "bpf_trace_run",
    "bpf_trampoline_",
    "perf_call_bpf_",
    "perf_syscall_",
    "perf_trace_",
];

/// How many of the innermost frames can be tracing frames.
const DEEPEST: usize = 12;

impl Profile {
    /// Timer samples keep their tracing frames, since those show rperf's own cost.
    pub fn remove_tracing_frames(&mut self) {
        let is_traced = |sample: &Sample| {
            self.events[usize::from(sample.event.0)].rate.is_none() || self.is_wait(sample)
        };
        for stack in self.stacks_of(is_traced) {
            self.stacks[stack.0 as usize] = self.without_tracing(&self[stack]).into();
        }
    }

    /// The kernel omits the scheduler's frames from a sleeping thread's stack, as for `ps -o
    /// wchan`. Removing them from traced waits too makes both kinds of stack match.
    pub fn remove_from_waits(&mut self, is_scheduler: impl Fn(LocationId) -> bool) {
        for stack in self.stacks_of(|sample| self.is_wait(sample)) {
            let kept: Box<[_]> =
                self[stack].iter().copied().filter(|&at| !is_scheduler(at)).collect();
            if !kept.is_empty() {
                self.stacks[stack.0 as usize] = kept;
            }
        }
    }

    fn is_wait(&self, sample: &Sample) -> bool {
        self[sample.thread].is_waiting()
    }

    fn stacks_of(&self, is_chosen: impl Fn(&Sample) -> bool) -> Vec<StackId> {
        let mut is_used = vec![false; self.stacks.len()];
        for sample in self.samples().filter(|sample| is_chosen(sample)) {
            is_used[sample.stack.0 as usize] = true;
        }
        (0..)
            .map(StackId)
            .zip(is_used)
            .filter_map(|(stack, is_used)| is_used.then_some(stack))
            .collect()
    }

    pub fn without_tracing<'a>(&self, stack: &'a [LocationId]) -> &'a [LocationId] {
        let is_machinery = |&location: &LocationId| {
            let name = &self[self[location].symbol()].name;
            self[self[location].module].is_kernel
                && MACHINERY.iter().any(|start| name.starts_with(start))
        };
        let last = stack[..DEEPEST.min(stack.len() - 1)].iter().rposition(is_machinery);
        &stack[last.map_or(0, |last| last + 1)..]
    }
}
