//! The tables in which the kernel adds samples up.
//!
//! Each CPU has two tables in one array that user space maps. The program adds to one while user
//! space drains the other. A table has one writer: the kernel never nests `perf_event` programs on
//! a CPU, and the tracing programs exclude one another with a flag.

use bytemuck::{Pod, Zeroable};

use crate::hash::mix;
use crate::stream::{MAX_STREAMS, StreamState};

/// How many slots are tried for a key before its sample spills to the ring.
pub const PROBES: u32 = 8;

/// What samples must share to be added up. Ids stand for records sent through the ring.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct CountKey {
    /// The id of the task.
    pub task: u64,
    /// The kernel instruction, or zero for a sample in user space.
    pub kernel_leaf: u64,
    /// The id of the kernel callers.
    pub kernel_callers: u64,
    /// The user instruction, or zero for a task with no user address space.
    pub user_leaf: u64,
    /// The id of the user callers.
    pub user_callers: u64,
    /// One of [`activity`], in the low bits of the id of the runtime's frames. A word of its own would
    /// make the tables of every profile larger.
    pub state: u64,
}

/// The bits of [`CountKey::state`] that are an [`activity`], and that no id of a runtime's frames has.
pub const ACTIVITY_BITS: u64 = 3;

/// What a thread is doing: the values of [`CountKey::activity`].
pub mod activity {
    /// On a CPU.
    pub const RUNNING: u64 = 0;
    /// Waiting for something to happen.
    pub const BLOCKED: u64 = 1;
    /// Waiting for a CPU.
    pub const RUNNABLE: u64 = 2;
    /// On a CPU, which it has given to a KVM guest.
    pub const IN_GUEST: u64 = 3;
}

/// A [`CountKey::kernel_leaf`] which says that the first kernel caller is the leaf.
pub const FROM_CALLERS: u64 = 1;

/// A [`CountKey::kernel_leaf`] which says that no stack could be taken, as for a new thread.
pub const NO_STACK: u64 = 2;

/// The [`CountKey::kernel_leaf`] of a key that holds only the id of a wake-up.
const WAKEUP: u64 = 3;

/// A tracepoint's [`CountKey::kernel_leaf`] is no address, so the bits from here up can tell which it is.
const SITE_SHIFT: u32 = 8;

/// The [`CountKey::activity`] of a sample in the kernel, by the flags of its task.
///
/// The interrupt that takes a sample of a KVM guest arrives in the host's code, while `PF_VCPU` is set.
#[must_use]
pub fn sampled_state(task_flags: u32) -> u64 {
    const PF_VCPU: u32 = 1;
    if task_flags & PF_VCPU == 0 { activity::RUNNING } else { activity::IN_GUEST }
}

impl CountKey {
    /// A key that holds only a deferred stack id. User space resolves the id to a task and a stack
    /// once it has unwound them.
    #[must_use]
    pub fn of_deferred_id(deferred_id: u64) -> Self {
        Self { user_callers: deferred_id, ..bytemuck::zeroed() }
    }

    /// A key that holds only the id of a [`crate::trace::state::WakeupRecord`].
    #[must_use]
    pub fn of_wakeup_id(id: u64) -> Self {
        Self { kernel_leaf: WAKEUP, ..Self::of_deferred_id(id) }
    }

    /// That id, if the key was made by [`CountKey::of_wakeup_id`].
    #[must_use]
    pub fn wakeup_id(&self) -> Option<u64> {
        self.deferred_id().filter(|_| self.kernel_leaf == WAKEUP)
    }

    /// The id that the key holds in place of a stack, if it holds only one.
    #[must_use]
    pub fn deferred_id(&self) -> Option<u64> {
        (self.task == 0 && self.user_callers != 0).then_some(self.user_callers)
    }

    /// One of [`activity`].
    #[must_use]
    pub fn activity(&self) -> u64 {
        self.state & ACTIVITY_BITS
    }

    /// The same key with another of [`activity`].
    #[must_use]
    pub fn during(&self, activity: u64) -> Self {
        Self { state: self.runtime_stack() | activity, ..*self }
    }

    /// The key of a tracepoint's stack, for the site with the name of that number.
    #[must_use]
    pub fn at_site(&self, name: u64) -> Self {
        Self { kernel_leaf: self.kernel_leaf | name << SITE_SHIFT, ..*self }
    }

    /// Undoes [`CountKey::at_site`].
    #[must_use]
    pub fn split_site(&self) -> (Self, u64) {
        let kernel_leaf = self.kernel_leaf % (1 << SITE_SHIFT);
        (Self { kernel_leaf, ..*self }, self.kernel_leaf >> SITE_SHIFT)
    }

    /// The id of the runtime's frames, or zero.
    #[must_use]
    pub fn runtime_stack(&self) -> u64 {
        self.state & !ACTIVITY_BITS
    }

    /// Whether the key has been filled in.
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
    /// The time of the first sample, on `CLOCK_MONOTONIC`.
    pub first: u64,
    /// The time of the last sample.
    pub last: u64,
    /// What the samples share.
    pub key: CountKey,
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

/// Divided by the nanoseconds of a calibration, it gives calibrations per second.
pub const SPEED_SCALE: u64 = 1_000_000_000;

/// One CPU's share of the state. It fills whole cache lines, so that no CPU disturbs another.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct CpuState {
    /// Chooses the table to add to. Only user space writes it.
    pub epoch: u64,
    /// Odd while the program may be writing to a table of counts or reading an unwinding table.
    pub sequence: u64,
    /// The target's samples that the kernel never delivered, or delivered far too late.
    pub unsampled: u64,
    /// The same for the idle task, if the target includes it.
    pub unsampled_idle: u64,
    /// The target's samples.
    pub samples: u64,
    /// The samples that wrote a record to the ring.
    pub crossed: u64,
    /// The samples that found no free slot, and went through the ring.
    pub spilled: u64,
    /// The samples that were lost because the ring was full.
    pub ring_full: u64,
    /// The samples that have a user stack.
    pub walked: u64,
    /// The samples that needed a user-space unwind.
    pub unfinished: u64,
    /// The nanoseconds spent in the sampling program.
    pub spent: u64,
    /// How many speed calibrations have run.
    pub calibrations: u64,
    /// The sum of their speeds: [`SPEED_SCALE`] over each one's nanoseconds.
    pub speed_sum: u64,
    /// The result of the calibration's work, kept so that the compiler cannot remove the work.
    pub calibration_result: u64,
    /// Nonzero once a full ring has been logged.
    pub has_logged_loss: u64,
    /// The `task_struct` of the target's last sample.
    pub last_target: u64,
    /// Nonzero while the timers of the target's threads sample this CPU, and its own are stopped.
    pub is_on_standby: u64,
    /// The sum of the periods of those timers' overflows, from a random start. They are shorter than
    /// the sampling period, and an overflow is a sample if the sum passes a multiple of that.
    pub standby_time: u64,
    /// Those of the `unfinished` samples whose copy found the ring full.
    pub uncopied: u64,
    /// Fills the cache line.
    pub padding: [u64; 5],
    /// Each stream at its last sample.
    pub streams: [StreamState; MAX_STREAMS],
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
