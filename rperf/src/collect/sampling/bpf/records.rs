//! Decodes the records that the sampling program sends through its rings, and holds them until the
//! mappings of their processes are known.

use foldhash::HashMap;
use rperf_common::counts::{Count, CountKey};
use rperf_common::record::{SpillRecord, StackHead, TaskRecord, UserUnwindRecord, kind};
use rperf_common::trace::memory::Acquisition;
use rperf_common::trace::state::WakeupRecord;
use rperf_common::unwind::directory;

use super::absent::AbsentPages;
use super::aging::Aging;
use super::definitions::Definitions;
use super::slowest::Slowest;
use super::spans::HeldSamples;
use crate::base::units::{Cpu, Pid, Timestamp};
use crate::binary::unwind::{NATIVE, Pages, StackCopy};
use crate::os::ring::split;

/// The time and the weight of each sample that a count holds. Empty without a timeline.
pub type Times = Vec<(Timestamp, u64)>;

pub struct Records {
    pub definitions: Definitions,
    /// The user stacks whose symbols have yet to be prefetched.
    pub new_stacks: Vec<StackHead>,
    /// The samples that need a user-space unwind.
    pub unwind_requests: Vec<(Cpu, UserUnwindRecord, StackCopy)>,
    pub slowest: Slowest,
    pub wakeups: Aging<WakeupRecord>,
    pub held: HeldSamples,
    /// Those that are no new sample have zeros after the change.
    pub changes: Vec<Acquisition>,
    pub keeps_times: bool,
    /// The samples of a timeline, or those that found no slot in their CPU's table. They are added up,
    /// so that each stack is resolved once.
    spilled: HashMap<(Cpu, CountKey), (Count, Times)>,
    pages: HashMap<Cpu, Pages>,
    absent: AbsentPages,
}

impl Records {
    pub fn new(definitions: Definitions, keeps_times: bool) -> Self {
        let (new_stacks, unwind_requests, slowest, wakeups, held, spilled, pages, absent) =
            Default::default();
        Self {
            definitions,
            new_stacks,
            unwind_requests,
            slowest,
            wakeups,
            held,
            changes: Vec::new(),
            keeps_times,
            spilled,
            pages,
            absent,
        }
    }

    /// Decodes one record. `stack` is the copy of the user stack that perf's code may have
    /// appended.
    pub fn receive(&mut self, cpu: Cpu, record: &[u8], stack: Option<&[u8]>) -> Option<()> {
        match split::<u64>(record)?.0 {
            kind::TASK => {
                let (TaskRecord { id, task, .. }, _) = split(record)?;
                self.definitions.define_task(id, &task);
            }
            kind::STACK => {
                let (head, callers) = split::<StackHead>(record)?;
                self.definitions.define_stack(&head, callers);
                self.new_stacks.extend((head.pid != 0).then_some(head));
            }
            kind::RUNTIME_STACK => {
                let (head, frames) = split::<StackHead>(record)?;
                self.definitions.scripts.define_stack(&head, frames);
            }
            kind::FUNCTION => self.definitions.scripts.define_function(record),
            kind::UNIT => self.definitions.units.receive(split(record)?.0),
            kind::ABSENT => self.absent.fault_in(split(record)?.0),
            kind::ARGUMENTS => {
                let ([_, program, length], words) = split::<[u64; 3]>(record)?;
                self.definitions
                    .define_arguments(program, words.get(..length as usize).unwrap_or(words));
            }
            kind::PAGE => self.pages.entry(cpu).or_default().add(&split(record)?.0),
            kind::USER_UNWIND => {
                let (record, _) = split::<UserUnwindRecord>(record)?;
                let copy = match stack {
                    Some(bytes) => StackCopy::of_bytes(record.frame.values[NATIVE.sp], bytes)
                        .of_stack_up_to(record.last),
                    None => self.pages.entry(cpu).or_default().copy_for(&record),
                };
                self.unwind_requests.push((cpu, record, copy));
            }
            kind::SLOW => self.slowest.add(&split(record)?.0),
            kind::WAKEUP => {
                let (wakeup, _) = split::<WakeupRecord>(record)?;
                self.wakeups.insert(wakeup.id, wakeup);
            }
            kind::HELD => self.held.hold(cpu, split::<SpillRecord>(record)?.0.count),
            kind::MEMORY => {
                let whole = split::<Acquisition>(record).map(|(it, _)| it);
                self.changes.push(
                    whole.unwrap_or(Acquisition { change: split(record)?.0, ..bytemuck::zeroed() }),
                );
            }
            kind::VERDICT => self.held.judge(&split(record)?.0),
            kind::SPILL => {
                self.spill(cpu, split::<SpillRecord>(record)?.0.count);
            }
            _ => {}
        }
        Some(())
    }

    /// Keeps a count until the tables are next drained.
    pub fn spill(&mut self, cpu: Cpu, count: Count) {
        let entry = self.spilled.entry((cpu, count.key)).and_modify(|(sum, _)| sum.add(&count));
        let (_, times) = entry.or_insert((count, Times::new()));
        times.extend(self.keeps_times.then_some((Timestamp(count.first), count.weight)));
    }

    pub fn take_spilled(&mut self) -> impl Iterator<Item = (Option<Cpu>, Count, Times)> {
        self.spilled.drain().map(|((cpu, _), (count, times))| (Some(cpu), count, times))
    }

    /// The processes of the new stacks and of the unwind requests.
    pub fn processes(&self) -> impl Iterator<Item = Pid> {
        let requests =
            self.unwind_requests.iter().filter_map(|(_, it, _)| self.process_of(&it.count.key));
        self.new_stacks.iter().map(|head| Pid(head.pid)).chain(requests)
    }

    pub fn process_of(&self, key: &CountKey) -> Option<Pid> {
        self.definitions.task(key.task).map(|task| Pid(task.pid))
    }

    /// Drops the pages of stack that no sample taken after `time` can refer to.
    pub fn forget_before(&mut self, time: Timestamp) {
        self.pages.retain(|_, pages| directory::tick(pages.time) >= directory::tick(time.0));
    }
}
