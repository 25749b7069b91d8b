//! Changes to a profile's stacks and header.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::time::Duration;

use super::builder::ProfileBuilder;
use crate::model::profile::{CallGraph, EventId, LocationId, Profile, StackId};

impl Profile {
    /// Removes the frames and samples that a new capture needed only until it was symbolized, and
    /// folds it.
    pub fn tidy(&mut self) {
        self.settle_wakers();
        self.remove_tracing_frames();
        self.settle_guest_frames();
        if self.is_of_memory() {
            self.remove_allocators();
        }
        if !self.header.with_idle {
            self.remove_idle_loop();
        }
        // Only now, since the kernel's callers tell the idle loop from the work that interrupts it.
        if self.header.call_graph == Some(CallGraph::None) {
            self.remove_callers();
        }
        self.fold();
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

    /// Makes `time`, to which the profile has been cut, its whole duration.
    pub fn start_at(&mut self, time: &Range<Duration>) {
        let Range { start, end } = *time;
        self.slices.retain(|slice| start < slice.time.end && slice.time.start < end);
        for slice in &mut self.slices {
            let (from, samples) = (slice.time.start, take(&mut slice.samples));
            slice.time.start = from.max(start);
            slice.adopt(from, samples);
            slice.time = from.saturating_sub(start)..slice.time.end.min(end).saturating_sub(start);
        }
        self.tasks = take(&mut self.tasks).into_iter().filter_map(|it| it.within(time)).collect();
        let header = &mut self.header;
        header.started = header.started.and_then(|at| at.checked_add(start));
        (header.duration, header.usage, header.is_partial) =
            (end.saturating_sub(start), None, true);
    }

    /// Keeps no thread, name or code that no sample refers to.
    pub fn drop_unused(&mut self) {
        let was_folded = self.unfold();
        let leaves: HashSet<LocationId> = self.samples().map(|it| self[it.stack][0]).collect();
        let mut embedded_code = take(&mut self.embedded_code);
        embedded_code
            .retain(|kept| leaves.iter().any(|&at| self.index_in(kept, &self[at]).is_some()));
        let (header, events) = (take(&mut self.header), take(&mut self.events));
        let (mut builder, ids) = (ProfileBuilder::default(), (0..events.len() as u16).map(EventId));
        let slices =
            builder.absorb(Self { embedded_code, ..take(self) }, &ids.collect::<Vec<EventId>>());
        *self = builder.finish(header, events, slices);
        if was_folded {
            self.fold();
        }
    }

    /// Cuts stacks to `most` frames. The profile then no longer knows which were whole.
    pub fn shorten_stacks(&mut self, most: NonZeroUsize) {
        self.unfolded.clear();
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
