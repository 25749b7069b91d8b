//! Tells which of a running thread's frames a sample had, from reads that come after it.
//!
//! A frame that two reads find may have returned and been called again in between. So it counts only
//! if many reads in a row have found it, from before the sample until after it.

use super::stack::RuntimeStack;
use crate::base::units::Timestamp;
use crate::model::profile::missing::Missing;

/// Where two functions take turns faster than the reads, at most one sample in 44 gets the wrong one.
const FEWEST_READS: u32 = 16;

/// How long something has been as it is.
#[derive(Clone, Copy, Default)]
struct Run {
    since: Timestamp,
    reads: u32,
}

pub struct SteadyFrames {
    last: RuntimeStack,
    /// From the root on, for each frame's function, and for that together with its line.
    functions: Vec<Run>,
    lines: Vec<Run>,
    /// For there being no more frames than those.
    depth: Run,
    pub read_at: Timestamp,
}

impl Default for SteadyFrames {
    fn default() -> Self {
        let (functions, lines, depth, read_at) = Default::default();
        Self { last: RuntimeStack::unwalked(Missing::NoAccess), functions, lines, depth, read_at }
    }
}

impl SteadyFrames {
    /// `stack` was read between the two times. A read that a change has torn is left out.
    pub fn add(&mut self, stack: RuntimeStack, [began, ended]: [Timestamp; 2]) {
        let Some(new) = stack.whole() else { return };
        let (old, fresh) = (self.last.whole().unwrap_or_default(), Run { since: ended, reads: 0 });
        let pairs = || new.iter().rev().zip(old.iter().rev());
        let lines = pairs().take_while(|(new, old)| new == old).count();
        // What a frame calls from another line is another call.
        let functions =
            pairs().take(lines + 1).take_while(|(new, old)| new.code == old.code).count();
        if [new.len(), old.len()] != [functions; 2] {
            self.depth = fresh;
        }
        for (runs, same) in [(&mut self.functions, functions), (&mut self.lines, lines)] {
            runs.truncate(same);
            runs.resize(new.len(), fresh);
        }
        let all = self.functions.iter_mut().chain(&mut self.lines).chain([&mut self.depth]);
        all.for_each(|run| run.reads = run.reads.saturating_add(1));
        (self.last, self.read_at) = (stack, began);
    }

    /// The frames of a sample at `time`. `None` if the thread has never been read.
    pub fn at(&self, time: Timestamp) -> Option<RuntimeStack> {
        self.last.whole()?;
        let is_sure =
            |run: &Run| run.reads >= FEWEST_READS && run.since < time && time < self.read_at;
        let [functions, lines] = [&self.functions, &self.lines]
            .map(|runs| runs.iter().take_while(|run| is_sure(run)).count());
        let cause = (!is_sure(&self.depth)).then_some(Missing::Unsteady);
        Some(match functions {
            0 => RuntimeStack::unwalked(Missing::Unsteady),
            _ => self.last.outer(functions, lines == functions, cause),
        })
    }
}
