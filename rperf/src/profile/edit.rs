//! Changes to a profile's stacks and header.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::time::Duration;

use super::{CallGraph, LocationId, Profile, StackId};

impl Profile {
    /// Takes out of a new capture's profile what was needed only until it had names.
    pub fn tidy(&mut self) {
        self.remove_tracing_frames();
        if !self.header.with_idle {
            self.remove_idle_loop();
        }
        // Only now, since the kernel's callers tell the idle loop from the work that interrupts it.
        if self.header.call_graph == Some(CallGraph::None) {
            self.remove_callers();
        }
    }

    /// Leaves only the leaf of each stack.
    pub fn remove_callers(&mut self) {
        let mut by_leaf: HashMap<LocationId, StackId> = HashMap::new();
        for sample in self.slices.iter_mut().flat_map(|slice| &mut slice.samples) {
            let stack = &mut self.stacks[sample.stack.0 as usize];
            *stack = [stack[0]].into();
            sample.stack = *by_leaf.entry(stack[0]).or_insert(sample.stack);
        }
    }

    /// For a profile that has been cut to that time, and is to be saved as one of its own.
    pub fn last_only(&mut self, time: &Range<Duration>) {
        self.header.duration = time.end.saturating_sub(time.start);
        (self.header.usage, self.header.is_partial) = (None, true);
    }

    /// What is left no longer tells whether a stack was whole.
    pub fn shorten_stacks(&mut self, most: NonZeroUsize) {
        for stack in self.stacks.iter_mut().filter(|stack| stack.len() > most.get()) {
            *stack = stack[..most.get()].into();
            self.header.call_graph = None;
        }
    }

    /// Charges inlined functions to the symbols that hold them.
    pub fn fold_inlined(&mut self) {
        for location in &mut self.locations {
            location.lines.drain(..location.lines.len() - 1);
        }
    }
}
