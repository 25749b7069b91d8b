//! Takes the kernel's machinery for tracing off the stacks that it has taken.

use super::{LocationId, Profile, Sample, StackId, State};

/// The starts of the names of the functions between a tracepoint and its program.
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

/// They are among so many of the innermost frames.
const DEEPEST: usize = 12;

impl Profile {
    /// What a timer has sampled in there is rperf's own cost, and stays to be seen.
    pub fn remove_tracing_frames(&mut self) {
        let is_traced = |sample: &&Sample| {
            self.events[usize::from(sample.event.0)].rate.is_none()
                || self[sample.thread].state.is_some_and(|state| state != State::Running)
        };
        let mut stacks: Vec<StackId> =
            self.samples().filter(is_traced).map(|it| it.stack).collect();
        stacks.sort_unstable();
        stacks.dedup();
        let has_waits = self.threads.iter().any(|thread| thread.state.is_some());
        for stack in stacks {
            let mut frames = self.without_tracing(stack);
            // Every wait ends in these, so a row of its own tells what it waits in.
            while let [leaf, callers @ ..] = frames
                && has_waits
                && !callers.is_empty()
                && ["__schedule", "schedule"].contains(&self[self[*leaf].symbol()].name.as_str())
            {
                frames = callers;
            }
            self.stacks[stack.0 as usize] = frames.into();
        }
    }

    pub fn without_tracing(&self, stack: StackId) -> &[LocationId] {
        let is_machinery = |&location: &LocationId| {
            let name = &self[self[location].symbol()].name;
            self[self[location].module].is_kernel
                && MACHINERY.iter().any(|start| name.starts_with(start))
        };
        let stack = &self[stack];
        let last = stack[..DEEPEST.min(stack.len() - 1)].iter().rposition(is_machinery);
        &stack[last.map_or(0, |last| last + 1)..]
    }
}
