//! Turns the kernel's counts, which refer to ids and raw addresses, into samples that stand alone.

use std::mem::take;
use std::rc::Rc;

use foldhash::HashSet;
use rperf_common::counts::{Count, CountKey, activity};
use rperf_common::trace::state::{Sleeper, WakeupRecord};
use rperf_common::unwind::WalkEnd;

use super::deferred::DeferredStacks;
use super::definitions::Definitions;
use super::records::{Records, Times};
use crate::base::units::{Cpu, Pid, Timestamp};
use crate::binary::code::{Address, Code};
use crate::binary::unwind::{NATIVE, StackCopy};
use crate::collect::sampling::collector::Collector;
use crate::collect::sampling::mappings::processes::Processes;
use crate::collect::sampling::options::Sampling;
use crate::collect::sampling::sample::{Located, RuntimeFrames, Unfinished};
use crate::model::profile::missing::Missing;
use crate::model::profile::{EventId, Thread, ThreadState, Waker};

#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Resolver {
    pub records: Records,
    /// Samples that referred to an id whose record never arrived.
    pub undefined: u64,
    deferred: DeferredStacks,
    /// Counts that wait for the mappings, for the end of their slice, or for the walk of a deferred stack.
    pending: Vec<(Option<Cpu>, Count, Times)>,
    /// Whether counts have come since the last [`Self::add_counts`].
    has_counts: bool,
    has_finished: bool,
    /// Whether samples are labelled with their thread's state.
    has_states: bool,
    counts_by_site: bool,
    /// Why a sample in an interpreter may come without its frames.
    unwalked: Missing,
}

impl Resolver {
    pub fn new(sampling: &Sampling, allows_runtimes: bool) -> Self {
        Self {
            records: Records::new(
                Definitions::new(sampling.keeps_arguments && sampling.copies_stacks),
                sampling.keeps_times,
            ),
            undefined: 0,
            deferred: DeferredStacks::default(),
            pending: Vec::new(),
            has_counts: false,
            has_finished: false,
            has_states: sampling.counts_waits(),
            counts_by_site: sampling.tracepoints().is_some(),
            unwalked: if allows_runtimes { Missing::NotYet } else { Missing::NoAccess },
        }
    }

    /// Takes in the tables' `counts` and the spilled ones. Gives the processes whose user code they have hit.
    pub fn receive_counts(&mut self, counts: impl Iterator<Item = (Cpu, Count)>) -> Vec<Pid> {
        self.has_counts = true;
        let first = self.pending.len();
        self.pending.extend(counts.map(|(cpu, count)| (Some(cpu), count, Times::new())));
        self.pending.extend(self.records.take_spilled());
        let keys = self.pending[first..].iter().map(|(_, count, _)| &count.key);
        let tasks: HashSet<u64> =
            keys.filter(|key| key.user_leaf != 0).map(|key| key.task).collect();
        tasks
            .into_iter()
            .filter_map(|id| Some(Pid(self.records.definitions.task(id)?.pid)))
            .collect()
    }

    /// Adds open waits to the next slice that ends.
    pub fn receive_waits(&mut self, waits: Vec<Count>) {
        self.pending.extend(waits.into_iter().map(|count| (None, count, Times::new())));
    }

    /// Gives the samples that need a user-space unwind.
    pub fn take_walks(&mut self, processes: &mut Processes) -> Vec<Unfinished> {
        let requests = take(&mut self.records.unwind_requests);
        // A walk that stopped in anonymous memory may have met a file's code that was moved there.
        for (_, record, _) in requests.iter().filter(|(_, it, _)| it.code.is_anonymous()) {
            if let Some(pid) = self.records.process_of(&record.count.key) {
                processes.see_anonymous(
                    pid,
                    record.code.start..record.code.end,
                    record.code.may_be_moved(),
                    Timestamp(record.count.first),
                );
            }
        }
        let walks = requests.into_iter().filter_map(|(cpu, record, stack)| {
            let Some((sample, _)) = self.locate(Some(cpu), &record.count, processes) else {
                self.undefined += record.count.samples;
                return None;
            };
            let space =
                processes.space(sample.thread.pid, sample.time).cloned().unwrap_or_default();
            let sleep = (sample.count == 0).then_some(record.sleep);
            Some(Unfinished {
                sample,
                frame: record.frame,
                mapping: record.code,
                stack,
                space,
                program: self.records.definitions.task(record.count.key.task)?.program(),
                sleep,
            })
        });
        walks.collect()
    }

    /// Gives the walk of the user stack of a thread that was asleep at the start, if it needs one.
    pub fn walk_of(&mut self, sleeper: &Sleeper, processes: &Processes) -> Option<Unfinished> {
        // It was in an earlier list, in the same sleep.
        if self.deferred.by_id.get(sleeper.deferred_id).is_some() {
            return None;
        }
        let (task, frame, time) = (&sleeper.task, sleeper.frame, Timestamp::now());
        self.records.definitions.look_up_details(task);
        let callers = sleeper.kernel.iter().take_while(|&&address| address != 0);
        let frames = callers.map(|address| processes.kernel_address(address - 1, &(time..=time)));
        let (pid, thread) = (Pid(task.pid), self.records.definitions.thread(task).into());
        let mut sample = Located {
            event: EventId(0),
            frames: frames.collect(),
            runtime: RuntimeFrames::Unwalked(self.unwalked),
            time,
            last: time,
            thread,
            cpu: None,
            count: 0,
            weight: sleeper.deferred_id,
        };
        let leaf = frame.values[NATIVE.ip];
        if leaf == 0 {
            self.define_deferred(sample.ended(WalkEnd::Whole));
            return None;
        }
        processes.add_user_frames(pid, time, &[leaf], &mut sample.frames);
        let stack = StackCopy::of_sleeper(Pid(task.tid), frame.values[NATIVE.sp]);
        let space = processes.space(pid, time).cloned().unwrap_or_default();
        Some(Unfinished {
            sample,
            frame,
            mapping: bytemuck::zeroed(),
            stack,
            space,
            program: task.program(),
            sleep: Some(sleeper.sleep),
        })
    }

    pub fn add_walked(&mut self, sample: Located, collector: &mut Collector) {
        if sample.count == 0 { self.define_deferred(sample) } else { collector.add(sample) }
    }

    /// Ends a read. Pending counts are added only if that read has drained the tables.
    pub fn add_counts(&mut self, processes: &Processes, collector: &mut Collector) {
        self.follow_up(processes, collector);
        if take(&mut self.has_counts) {
            self.add_pending(processes, collector);
        }
    }

    /// Prefetches the symbols of the new stacks, and finds the stacks of the slowest events.
    fn follow_up(&mut self, processes: &Processes, collector: &mut Collector) {
        let Records { definitions, new_stacks, .. } = &mut self.records;
        for head in new_stacks.drain(..) {
            let frames = definitions.first_frames(&head, collector.wants_callers(), processes);
            collector.prefetch(Pid(head.pid), &frames);
        }
        let mut slowest = take(&mut self.records.slowest);
        slowest.place(|&key, time| {
            let sample = collector.intern(self.stack_of(key, time, processes)?);
            Some((sample.thread, sample.stack))
        });
        self.records.slowest = slowest;
    }

    /// Adds the pending counts, but for those whose deferred stack has yet to be walked.
    fn add_pending(&mut self, processes: &Processes, collector: &mut Collector) {
        let (now, mut pending) = (Timestamp::now(), take(&mut self.pending));
        // A stack is much like the one before it on its CPU. In this order they are read and stored
        // side by side, which also makes the recording small.
        pending.sort_by_cached_key(|(cpu, count, _)| (*cpu, count.first));
        for (cpu, count, times) in pending {
            match (self.resolve_at_site(cpu, &count, processes), self.state(&count.key)) {
                (None, _) if count.key.deferred_id().is_some() => {
                    self.pending.push((cpu, count, times));
                }
                (None, _) => self.undefined += count.samples,
                (Some(sample), _) if !times.is_empty() => collector.add_each(sample, &times),
                (Some(sample), _) if self.records.keeps_times && count.samples == 1 => {
                    collector.add_each(sample, &[(Timestamp(count.first), count.weight)]);
                }
                (Some(wait), Some(ThreadState::Blocked)) => {
                    collector.add_wait(Timestamp(count.first), wait);
                }
                // These are many and short, so the first one's start says little of their sum.
                (Some(wait), Some(ThreadState::Runnable)) => {
                    collector.add_wait(Timestamp(now.0.saturating_sub(count.weight)), wait);
                }
                (Some(sample), _) => collector.add_to_open_slice(sample),
            }
        }
    }

    /// Every walk must have ended, so a deferred stack that is missing now will never come.
    pub fn finish(&mut self, processes: &Processes, collector: &mut Collector) {
        self.has_finished = true;
        self.add_pending(processes, collector);
        self.undefined += self.pending.drain(..).map(|(_, count, _)| count.samples).sum::<u64>();
        self.follow_up(processes, collector);
    }

    fn resolve_at_site(
        &self,
        cpu: Option<Cpu>,
        count: &Count,
        processes: &Processes,
    ) -> Option<Located> {
        if !self.counts_by_site {
            return self.resolve(cpu, count, processes);
        }
        let (key, site) = count.key.split_site();
        let sample = self.resolve(cpu, &Count { key, ..*count }, processes)?;
        Some(Located { event: EventId(site as u16), ..sample })
    }

    /// Resolves a count's ids. Gives `None` if one is not defined.
    pub fn resolve(
        &self,
        cpu: Option<Cpu>,
        count: &Count,
        processes: &Processes,
    ) -> Option<Located> {
        if let Some(id) = count.key.wakeup_id() {
            return self.with_waker(cpu, count, self.records.wakeups.get(id)?, processes);
        }
        let Some(id) = count.key.deferred_id() else {
            return self.locate(cpu, count, processes).map(|(sample, ending)| sample.ended(ending));
        };
        let (thread, frames) = (*self.deferred.by_id.get(id)?.stack).clone();
        let (thread, time) =
            (Thread { state: self.state(&count.key), ..thread }.into(), Timestamp::ALWAYS);
        Some(Located {
            event: EventId(0),
            frames,
            // It was merged when the stack was defined.
            runtime: RuntimeFrames::Unwalked(self.unwalked),
            time,
            last: time,
            thread,
            cpu,
            count: count.samples,
            weight: count.weight,
        })
    }

    /// A wait whose stack goes on with its waker's, so that both get their names.
    fn with_waker(
        &self,
        cpu: Option<Cpu>,
        count: &Count,
        &WakeupRecord { waiter, waker, time, .. }: &WakeupRecord,
        processes: &Processes,
    ) -> Option<Located> {
        let mut wait = self.resolve(cpu, &Count { key: waiter, ..*count }, processes)?;
        let Some(found) = self.stack_of(waker, Timestamp(time), processes) else {
            let may_come = waker.deferred_id().is_some() && !self.has_finished;
            return (!may_come).then_some(wait);
        };
        wait.frames
            .extend([Address::of(Code::WokenBy)].into_iter().chain(found.frames.addresses()));
        let (Thread { comm, pid, tid, .. }, (site, frames)) = (&*found.thread, Default::default());
        let waker = Waker { comm: comm.clone(), pid: *pid, tid: *tid, site, frames };
        Rc::make_mut(&mut wait.thread).waker = Some(waker.into());
        Some(wait)
    }

    /// The thread and the stack that `key` stands for, which was taken at `time`.
    pub fn stack_of(
        &self,
        key: CountKey,
        time: Timestamp,
        processes: &Processes,
    ) -> Option<Located> {
        self.resolve(
            None,
            &Count { samples: 0, weight: 0, first: time.0, last: time.0, key },
            processes,
        )
    }

    /// From now on, only the ids that are sent again or renewed outlive [`Self::drop_stale`].
    pub fn make_stale(&mut self) {
        self.records.definitions.make_stale();
        self.deferred.by_id.make_stale();
        self.records.wakeups.make_stale();
    }

    pub fn renew(&mut self, key: &CountKey) {
        match key.deferred_id() {
            Some(id) => self.deferred.by_id.renew(id),
            None => self.records.definitions.renew(key),
        }
    }

    pub fn drop_stale(&mut self) {
        self.records.definitions.drop_stale();
        self.deferred.by_id.drop_stale();
        self.records.wakeups.drop_stale();
    }

    /// Drops what no sample taken after `time` can refer to.
    pub fn forget_before(&mut self, time: Timestamp) {
        self.records.forget_before(time);
        self.deferred.forget_before(time);
    }

    fn define_deferred(&mut self, Located { weight: id, thread, frames, time, .. }: Located) {
        self.deferred.insert(id, Rc::unwrap_or_clone(thread), frames, time);
    }

    fn state(&self, key: &CountKey) -> Option<ThreadState> {
        self.has_states.then_some(match key.activity() {
            activity::BLOCKED => ThreadState::Blocked,
            activity::RUNNABLE => ThreadState::Runnable,
            _ => ThreadState::Running,
        })
    }

    /// Turns a count's addresses into files and offsets. Also gives how the kernel's walk ended.
    fn locate(
        &self,
        cpu: Option<Cpu>,
        count: &Count,
        processes: &Processes,
    ) -> Option<(Located, WalkEnd)> {
        let definitions = &self.records.definitions;
        let (frames, ending) = definitions.frames(count, processes)?;
        let thread = definitions.thread_of(count.key.task, self.state(&count.key))?;
        let [time, last] = [count.first, count.last.max(count.first)].map(Timestamp);
        let runtime = match count.key.runtime_stack() {
            0 => RuntimeFrames::Unwalked(self.unwalked),
            id => (definitions.scripts.stack(id).cloned())
                .map_or(RuntimeFrames::Unwalked(Missing::Unnamed), RuntimeFrames::Walked),
        };
        Some((
            Located {
                event: EventId(0),
                frames,
                runtime,
                time,
                last,
                thread,
                cpu,
                count: count.samples,
                weight: count.weight,
            },
            ending,
        ))
    }
}
