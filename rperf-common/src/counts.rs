//! The tables in which the kernel adds samples up.
//!
//! Each CPU has two tables in one array that user space maps. The program adds to one, while user
//! space empties the other. The kernel never nests `perf_event` programs on a CPU, and the others
//! take turns by a flag, so a table has one writer.

use bytemuck::{Pod, Zeroable};

use crate::hash::mix;
use crate::stream::{MAX_STREAMS, Stream};
use crate::trace::state::activity;

/// How many slots a key may be away from its own before the sample spills to the ring.
pub const PROBES: u32 = 8;

/// What samples must share to be added up. Ids stand for records sent through the ring.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Key {
    /// The id of the task.
    pub task: u64,
    /// The kernel instruction, or zero for a sample in user space.
    pub kernel_leaf: u64,
    /// The id of its callers.
    pub kernel_callers: u64,
    /// The user instruction, or zero for a task with no user address space.
    pub user_leaf: u64,
    /// The id of its callers.
    pub user_callers: u64,
    /// One of [`crate::trace::state::activity`].
    pub state: u64,
}

/// A [`Key::kernel_leaf`] that stands for the first of its callers.
pub const FROM_CALLERS: u64 = 1;

/// One that stands for a stack that could not be taken, as a new thread has none.
pub const NO_STACK: u64 = 2;

/// The [`Key::state`] of a sample in the kernel, by the flags of its task.
///
/// The interrupt that takes a sample of a KVM guest arrives in the host's code, while `PF_VCPU` is set.
#[must_use]
pub fn sampled_state(task_flags: u32) -> u64 {
    const PF_VCPU: u32 = 1;
    if task_flags & PF_VCPU == 0 { activity::RUNNING } else { activity::IN_GUEST }
}

impl Key {
    /// Stands for a task and a stack that user space has been given in another way.
    #[must_use]
    pub fn of_ticket(ticket: u64) -> Self {
        Self { user_callers: ticket, ..bytemuck::zeroed() }
    }

    /// See [`Key::of_ticket`].
    #[must_use]
    pub fn ticket(&self) -> Option<u64> {
        (self.task == 0 && self.user_callers != 0).then_some(self.user_callers)
    }

    /// Whether it is more than zeros.
    #[must_use]
    pub fn is_taken(&self) -> bool {
        self.task | self.user_callers != 0
    }

    /// Chooses the key's first slot.
    #[must_use]
    pub fn hash(&self) -> u64 {
        let ids = self.task ^ self.kernel_callers ^ self.user_callers ^ self.state;
        mix(mix(ids, self.kernel_leaf), self.user_leaf)
    }
}

/// A slot of a table. It is free while `samples` is zero.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Count {
    /// How many samples were added.
    pub samples: u64,
    /// The sum of their periods.
    pub weight: u64,
    /// The time of the first, on `CLOCK_MONOTONIC`.
    pub first: u64,
    /// The time of the last.
    pub last: u64,
    /// What they share.
    pub key: Key,
}

impl Count {
    /// Adds later samples of the same key.
    pub fn add(&mut self, later: &Self) {
        self.samples += later.samples;
        self.weight += later.weight;
        self.last = later.last;
    }
}

/// The index of the first slot of the table that `cpu` adds to during `epoch`.
#[must_use]
pub fn table_start(cpu: u32, epoch: u64, slots: u32) -> u32 {
    (cpu * 2 + (epoch & 1) as u32) * slots
}

/// Makes a pace the number of times that its work could be done in a second.
pub const PACE_SCALE: u64 = 1_000_000_000;

/// One CPU's share of the state. It fills whole cache lines, so that no CPU disturbs another.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct CpuState {
    /// Chooses the table to add to. Only user space writes it.
    pub epoch: u64,
    /// Odd while the program may be writing to a table of counts, or reading one of rules.
    pub sequence: u64,
    /// The target's samples that the kernel never delivered, or delivered far too late.
    pub unsampled: u64,
    /// Likewise the idle task's, if that is of the target.
    pub unsampled_idle: u64,
    /// The target's samples.
    pub samples: u64,
    /// Those of them that wrote to the ring.
    pub crossed: u64,
    /// Those of them that found no slot, and went through the ring whole.
    pub spilled: u64,
    /// Those of them that are lost, because they needed the ring and it was full.
    pub ring_full: u64,
    /// Those of them that have a user stack.
    pub walked: u64,
    /// Those of these whose walk the kernel side could not finish.
    pub unfinished: u64,
    /// The nanoseconds that the sampling program has taken over them.
    pub spent: u64,
    /// How often the CPU's pace was measured.
    pub paces: u64,
    /// The sum of [`PACE_SCALE`] over the nanoseconds that each measure took.
    pub pace_sum: u64,
    /// What that work came to, so that it is not optimized away.
    pub pace_result: u64,
    /// Nonzero once the log has told that the ring was full.
    pub has_told_of_loss: u64,
    /// The address of the target's task that was last sampled.
    pub last_target: u64,
    /// Each stream at its last sample.
    pub streams: [Stream; MAX_STREAMS],
}

const _: () = assert!(size_of::<CpuState>().is_multiple_of(64));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_of_cpus_and_epochs_do_not_overlap() {
        let starts =
            [(0, 0), (0, 1), (1, 2), (1, 3)].map(|(cpu, epoch)| table_start(cpu, epoch, 8));
        assert_eq!(starts, [0, 8, 16, 24]);
    }
}
