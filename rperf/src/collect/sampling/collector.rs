//! Turns the kernel's counts, which refer to ids and raw addresses, into stacks that stand alone.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use rperf_common::counts::{Count, Key};
use rperf_common::record::{HandoverRecord, SpillRecord, StackHead, TaskRecord, kind};
use rperf_common::trace::state::{Sleeper, activity};
use rperf_common::unwind::{Ending, directory};

use super::Sampling;
use super::bpf::deferred::Tickets;
use super::bpf::definitions::{Definitions, user_frames};
use super::bpf::slowest::Slowest;
use super::mappings::processes::Processes;
use super::mappings::sideband::split;
use super::unwinder::Unfinished;
use crate::base::units::{Cpu, Pid, Timestamp};
use crate::binary::code::{Address, Code};
use crate::binary::stacks::{Sightings, Stacks};
use crate::binary::unwind::{NATIVE, Pages, StackCopy, marker};
use crate::model::profile::{EventId, Sample, State, Thread};

/// Samples whose addresses have been turned into places in files.
pub struct Located {
    /// The leaf first.
    pub frames: Vec<Address>,
    /// That of the first.
    pub time: Timestamp,
    last: Timestamp,
    thread: Thread,
    cpu: Option<Cpu>,
    /// Zero for a stack alone, whose weight is then its ticket.
    count: u64,
    weight: u64,
}

impl Located {
    pub fn one(
        frames: Vec<Address>,
        time: Timestamp,
        thread: Thread,
        cpu: Cpu,
        weight: u64,
    ) -> Self {
        Self { frames, time, last: time, thread, cpu: Some(cpu), count: 1, weight }
    }

    fn end(&mut self, ending: Ending) {
        for Address { code, offset } in &mut self.frames {
            if let Code::Anonymous(Some(jit)) = code {
                jit.date(*offset, self.time, self.last);
            }
        }
        self.frames.extend(marker(ending));
        if self.frames.is_empty() {
            self.frames.push(Address { code: Code::Kernel, offset: 0 });
        }
    }
}

pub struct Collector {
    pub stacks: Stacks,
    /// When those began.
    pub started: Timestamp,
    /// Samples that referred to an id that never arrived.
    pub undefined: u64,
    definitions: Definitions,
    spilled: HashMap<(Cpu, Key), Count>,
    /// The user stacks that have arrived since sightings were last reported.
    arrived: Vec<StackHead>,
    pages: HashMap<Cpu, Pages>,
    handed_over: Vec<(Cpu, HandoverRecord, StackCopy)>,
    sightings: Sightings,
    tickets: Tickets,
    /// Counts that wait for the end of their slice, or for the walk of their ticket's stack.
    held: Vec<(Option<Cpu>, Count)>,
    /// Whether a thread is told apart by what it was doing.
    has_states: bool,
    pub slowest: Slowest,
}

impl Collector {
    pub fn new(sightings: Sightings, sampling: &Sampling) -> Self {
        let (stacks, spilled, arrived, pages, handed_over) = Default::default();
        Self {
            stacks,
            started: Timestamp::NEVER,
            undefined: 0,
            definitions: Definitions::new(sampling.keeps_arguments && sampling.copies_stacks),
            spilled,
            arrived,
            pages,
            handed_over,
            sightings,
            tickets: Tickets::default(),
            held: Vec::new(),
            has_states: sampling.counts_waits(),
            slowest: Slowest::default(),
        }
    }

    /// Takes in one of the program's records, with the `stack` that the kernel may have put behind it.
    pub fn receive(&mut self, cpu: Cpu, record: &[u8], stack: Option<&[u8]>) {
        match split::<u64>(record).map(|(kind, _)| kind) {
            Some(kind::TASK) => {
                let Some((TaskRecord { id, task, .. }, _)) = split(record) else { return };
                self.definitions.define_task(id, &task);
            }
            Some(kind::STACK) => {
                let Some((head, rest)) = split::<StackHead>(record) else { return };
                self.definitions.define_stack(&head, rest);
                self.arrived.extend((head.pid != 0).then_some(head));
            }
            Some(kind::ARGUMENTS) => {
                let Some(([_, program, length], words)) = split::<[u64; 3]>(record) else { return };
                self.definitions
                    .define_arguments(program, words.get(..length as usize).unwrap_or(words));
            }
            Some(kind::PAGE) => {
                let Some((page, _)) = split(record) else { return };
                self.pages.entry(cpu).or_default().add(&page);
            }
            Some(kind::HANDOVER) => {
                let Some((record, _)) = split::<HandoverRecord>(record) else { return };
                let copy = match stack {
                    Some(bytes) => StackCopy::of_bytes(record.frame.values[NATIVE.sp], bytes)
                        .of_stack_up_to(record.last),
                    None => self.pages.entry(cpu).or_default().copy_for(&record),
                };
                self.handed_over.push((cpu, record, copy));
            }
            Some(kind::SLOW) => {
                let Some((event, _)) = split(record) else { return };
                self.slowest.add(&event);
            }
            Some(kind::SPILL) => {
                let Some((SpillRecord { count, .. }, _)) = split(record) else { return };
                self.spilled
                    .entry((cpu, count.key))
                    .and_modify(|sum| sum.add(&count))
                    .or_insert(count);
            }
            _ => {}
        }
    }

    pub fn processes_with_new_stacks(&self) -> Vec<Pid> {
        let tasks = self.handed_over.iter().map(|(_, record, _)| record.count.key.task);
        let pids = tasks.filter_map(|task| Some(self.definitions.task(task)?.pid));
        self.arrived.iter().map(|head| head.pid).chain(pids).map(Pid).collect()
    }

    /// The anonymous memory in which walks have stopped, since a file's code may have been moved there.
    pub fn maybe_moved(&self) -> impl Iterator<Item = (Pid, Range<u64>, Timestamp)> {
        let records = self.handed_over.iter().map(|(_, record, _)| record);
        records.filter(|it| it.code.may_be_moved()).filter_map(
            |HandoverRecord { count, code, .. }| {
                let pid = Pid(self.definitions.task(count.key.task)?.pid);
                Some((pid, code.start..code.end, Timestamp(count.first)))
            },
        )
    }

    /// The processes whose user code `counts` have hit.
    pub fn processes_of(&self, counts: &[(Cpu, Count)]) -> Vec<Pid> {
        let keys = counts.iter().map(|(_, count)| &count.key).filter(|key| key.user_leaf != 0);
        keys.filter_map(|key| Some(Pid(self.definitions.task(key.task)?.pid))).collect()
    }

    /// Adds to a table's counts those that it had no room for.
    pub fn with_spilled(
        &mut self,
        counts: impl Iterator<Item = (Cpu, Count)>,
    ) -> Vec<(Cpu, Count)> {
        counts.chain(self.spilled.drain().map(|((cpu, _), count)| (cpu, count))).collect()
    }

    /// Tells of the files that the new stacks run through.
    pub fn report_sightings(&mut self, processes: &Processes) {
        let depth = self.sightings.depth();
        for head in self.arrived.drain(..).filter(|head| depth > 0 && is_other(Pid(head.pid))) {
            for address in self.definitions.first_frames(&head, processes).take(depth) {
                self.sightings.report(&address);
            }
        }
    }

    /// Gives the samples that the kernel side has handed over.
    pub fn take_unfinished(&mut self, processes: &Processes) -> Vec<Unfinished> {
        let handed_over = std::mem::take(&mut self.handed_over);
        let unfinished = handed_over.into_iter().filter_map(|(cpu, record, stack)| {
            let (sample, _) = self.place(Some(cpu), &record.count, processes)?;
            let space =
                processes.space(sample.thread.pid, sample.time).cloned().unwrap_or_default();
            Some(Unfinished { sample, frame: record.frame, mapping: record.code, stack, space })
        });
        unfinished.collect()
    }

    /// Takes one of those back, with all its frames.
    pub fn add_finished(&mut self, mut sample: Located, ending: Ending) {
        let depth = if is_other(sample.thread.pid) { self.sightings.depth() } else { 0 };
        for address in sample.frames.iter().take(depth) {
            self.sightings.report(address);
        }
        sample.end(ending);
        if sample.count == 0 {
            self.tickets.insert(sample.weight, sample.thread, sample.frames, sample.time);
        } else {
            let (time, sample) = (sample.time, self.intern(sample));
            self.stacks.add(time.since(self.started), sample);
        }
    }

    /// Gives the walk of its user stack, if it has one.
    pub fn meet(&mut self, sleeper: &Sleeper, processes: &Processes) -> Option<Unfinished> {
        let (task, frame, time) = (&sleeper.task, sleeper.frame, Timestamp::now());
        self.definitions.learn_of(task);
        let callers = sleeper.kernel.iter().take_while(|&&address| address != 0);
        let frames = callers.map(|address| processes.kernel_address(address - 1, &(time..=time)));
        let (pid, thread) = (Pid(task.pid), self.definitions.thread(task));
        let mut sample = Located {
            frames: frames.collect(),
            time,
            last: time,
            thread,
            cpu: None,
            count: 0,
            weight: sleeper.ticket,
        };
        let (leaf, space) =
            (frame.values[NATIVE.ip], processes.space(pid, time).cloned().unwrap_or_default());
        if leaf == 0 {
            self.add_finished(sample, Ending::Whole);
            return None;
        }
        sample.frames.extend(user_frames(processes, pid, time, leaf, &[]));
        let stack = StackCopy::of_sleeper(Pid(task.tid), frame.values[NATIVE.sp]);
        Some(Unfinished { sample, frame, mapping: bytemuck::zeroed(), stack, space })
    }

    /// They go into the next slice that ends.
    pub fn hold(&mut self, counts: Vec<Count>) {
        self.held.extend(counts.into_iter().map(|count| (None, count)));
    }

    pub fn place_slowest(&mut self, processes: &Processes) {
        let mut slowest = std::mem::take(&mut self.slowest);
        slowest.place(|&key, time| {
            let count = Count { samples: 0, weight: 0, first: time.0, last: time.0, key };
            self.sample(None, &count, processes).map(|sample| (sample.thread, sample.stack))
        });
        self.slowest = slowest;
    }

    /// Every walk must have ended, and so must the last slice.
    pub fn finish(&mut self, processes: &Processes) {
        self.add_counts(&[], processes);
        self.stacks.close();
        self.undefined += self.held.iter().map(|(_, count)| count.samples).sum::<u64>();
        self.place_slowest(processes);
    }

    /// Gives the slices that have ended, and starts afresh.
    pub fn take_stacks(&mut self) -> Stacks {
        self.sightings.clear();
        self.stacks.take()
    }

    /// From now on, only the ids that are sent again or renewed outlive [`Self::drop_stale`].
    pub fn make_stale(&mut self) {
        self.definitions.make_stale();
        self.tickets.by_id.make_stale();
    }

    pub fn renew(&mut self, key: &Key) {
        match key.ticket() {
            Some(ticket) => self.tickets.by_id.renew(ticket),
            None => self.definitions.renew(key),
        }
    }

    pub fn drop_stale(&mut self) {
        self.definitions.drop_stale();
        self.tickets.by_id.drop_stale();
    }

    /// Drops the pages of stack that no sample taken after `time` can refer to.
    pub fn forget_before(&mut self, time: Timestamp) {
        self.pages.retain(|_, pages| directory::tick(pages.time) >= directory::tick(time.0));
        self.tickets.forget_before(time);
    }

    /// They go into the slice that has yet to end. Those whose ticket has no stack yet are held.
    pub fn add_counts(&mut self, counts: &[(Cpu, Count)], processes: &Processes) {
        let mut ready = std::mem::take(&mut self.held);
        ready.extend(counts.iter().map(|&(cpu, count)| (Some(cpu), count)));
        self.held = ready.extract_if(.., |(_, count)| self.lacks_stack(count)).collect();
        let now = Timestamp::now();
        for (cpu, count) in ready {
            let Some(sample) = self.sample(cpu, &count, processes) else { continue };
            // A count has the time of its stack, which for a thread that is woken is that of its block.
            let begun = match self.state(&count.key) {
                Some(State::Blocked) => Timestamp(count.first),
                Some(State::Runnable) => Timestamp(now.0.saturating_sub(count.weight)),
                _ => {
                    self.stacks.add(Duration::MAX, sample);
                    continue;
                }
            };
            self.stacks.add_wait(begun.since(self.started), sample);
        }
    }

    /// Of what has come since the last copy, or of the `whole`, with the `waits` that have not ended.
    pub fn take_copy(
        &mut self,
        now: Timestamp,
        whole: bool,
        waits: &[Count],
        processes: &Processes,
    ) -> Stacks {
        let undefined = self.undefined;
        let waits = waits.iter().filter_map(|wait| self.sample(None, wait, processes));
        let waits = waits.map(|wait| Sample { count: 0, ..wait }).collect();
        self.undefined = undefined;
        self.stacks.take_copy(now.since(self.started), whole, waits)
    }

    fn lacks_stack(&self, count: &Count) -> bool {
        count.key.ticket().is_some_and(|it| self.tickets.by_id.get(it).is_none())
    }

    fn sample(&mut self, cpu: Option<Cpu>, count: &Count, processes: &Processes) -> Option<Sample> {
        let Some(ticket) = count.key.ticket() else {
            let (mut sample, ending) = self.place(cpu, count, processes)?;
            sample.end(ending);
            return Some(self.intern(sample));
        };
        let (thread, frames) = (*self.tickets.by_id.get(ticket)?.stack).clone();
        let (thread, time) =
            (Thread { state: self.state(&count.key), ..thread }, Timestamp::ALWAYS);
        let (count, weight) = (count.samples, count.weight);
        Some(self.intern(Located { frames, time, last: time, thread, cpu, count, weight }))
    }

    fn state(&self, key: &Key) -> Option<State> {
        self.has_states.then_some(match key.state {
            activity::BLOCKED => State::Blocked,
            activity::RUNNABLE => State::Runnable,
            _ => State::Running,
        })
    }

    /// Gives the ending of its user stack too.
    fn place(
        &mut self,
        cpu: Option<Cpu>,
        count: &Count,
        processes: &Processes,
    ) -> Option<(Located, Ending)> {
        let found = self.definitions.frames(count, processes);
        let Some(((frames, ending), task)) = found.zip(self.definitions.task(count.key.task))
        else {
            self.undefined += count.samples;
            return None;
        };
        let thread = Thread { state: self.state(&count.key), ..self.definitions.thread(task) };
        let [time, last] = [count.first, count.last.max(count.first)].map(Timestamp);
        let (count, weight) = (count.samples, count.weight);
        Some((Located { frames, time, last, thread, cpu, count, weight }, ending))
    }

    fn intern(&mut self, Located { frames, thread, cpu, count, weight, .. }: Located) -> Sample {
        let (stack, thread) = (self.stacks.stack_id(frames), self.stacks.thread_id(thread));
        Sample { event: EventId(0), stack, thread, cpu, count, weight }
    }
}

/// Reading rperf's own symbols during the capture would only give it more samples of its own.
fn is_other(pid: Pid) -> bool {
    static OWN: LazyLock<Pid> = LazyLock::new(|| Pid(std::process::id()));
    pid != *OWN
}
