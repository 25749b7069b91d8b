//! Follows each task and CPU through the scheduler's events.

use foldhash::HashMap;

use super::tasks::{SchedTasks, TaskId};
use super::{RUNNABLE, SchedEvent, SchedEventKind};
use crate::base::units::Cpu;

/// An event, with what the earlier ones tell of it.
#[derive(Clone, Copy)]
pub struct Step {
    pub time: u64,
    pub cpu: Cpu,
    /// The task that was running. At a switch, it leaves the CPU.
    pub current: TaskId,
    pub kind: StepKind,
}

#[derive(Clone, Copy)]
pub enum StepKind {
    Switch(Switch),
    Wakeup(TaskId),
    Runtime(TaskId, u64),
    Migration { task: TaskId, from: Cpu, to: Cpu },
}

#[derive(Clone, Copy)]
pub struct Switch {
    /// The state in which the current task leaves.
    pub state: char,
    /// The turn that ends.
    pub turn: Turn,
    pub next: TaskId,
    /// Since when `next` has been runnable, if that is known.
    pub ready: Option<u64>,
}

/// A task's stay on a CPU.
#[derive(Clone, Copy)]
pub enum Turn {
    /// It began before the recording.
    First,
    /// The recording lacks its start.
    Broken,
    Whole {
        start: u64,
        before: Wait,
    },
}

/// The time off the CPU before a turn. What is not known is zero.
#[derive(Clone, Copy, Default)]
pub struct Wait {
    pub length: u64,
    /// The state in which it began.
    pub state: Option<char>,
    /// Its last part, in which the task was runnable.
    pub delay: u64,
}

#[derive(Default)]
struct TaskState {
    /// When it got the CPU that it has.
    arrived: Option<u64>,
    left: Option<(u64, char)>,
    ready: Option<u64>,
}

#[derive(Default)]
pub struct Replay {
    pub tasks: SchedTasks,
    /// It has each task that has run or been woken.
    states: HashMap<TaskId, TaskState>,
    /// `None` after a loss.
    running: HashMap<Cpu, Option<(TaskId, Turn)>>,
    /// The end of the last loss. A wait that began earlier may have ended unseen.
    whole_since: u64,
    /// The turns that are [`Turn::Broken`].
    pub broken: u64,
}

impl Replay {
    /// Events were lost until `time`, on that CPU or else on any.
    pub fn lose(&mut self, time: u64, cpu: Option<Cpu>) {
        self.whole_since = self.whole_since.max(time);
        match cpu {
            Some(cpu) => drop(self.running.insert(cpu, None)),
            None => self.running.values_mut().for_each(|turn| *turn = None),
        }
    }

    pub fn step(&mut self, event: &SchedEvent) -> Option<Step> {
        let (time, cpu) = (event.time, event.cpu);
        let mut current = self.tasks.current(event.current, event.current_here, cpu);
        let kind = match &event.kind {
            SchedEventKind::Switch { prev, state, next } => {
                current = self.tasks.named(prev, cpu);
                let next = self.tasks.named(next, cpu);
                StepKind::Switch(self.switch(time, cpu, (current, *state), next))
            }
            SchedEventKind::Wakeup(task) => {
                let task = self.tasks.named(task, cpu);
                let state = self.states.entry(task).or_default();
                // A task may be woken before it has left its CPU, or twice.
                if state.arrived.max(state.ready).is_none_or(|it| it < self.whole_since) {
                    state.ready = Some(time);
                }
                StepKind::Wakeup(task)
            }
            SchedEventKind::Runtime(task, length) => {
                let task = self.tasks.named(task, cpu);
                self.states.entry(task).or_default();
                StepKind::Runtime(task, *length)
            }
            &SchedEventKind::Migration { ref task, from, to } => {
                StepKind::Migration { task: self.tasks.named(task, cpu), from, to }
            }
            SchedEventKind::Fork(child) => {
                self.tasks.fork(current, child, cpu);
                return None;
            }
        };
        Some(Step { time, cpu, current, kind })
    }

    fn switch(
        &mut self,
        now: u64,
        cpu: Cpu,
        (prev, state): (TaskId, char),
        next: TaskId,
    ) -> Switch {
        let can_run = state == RUNNABLE && !self.tasks[prev].is_idle();
        let (left, ready) = (Some((now, state)), can_run.then_some(now));
        self.states.insert(prev, TaskState { arrived: None, left, ready });

        let earlier =
            self.states.insert(next, TaskState { arrived: Some(now), ..TaskState::default() });
        // As in perf, a task that is first seen here has a delay, of zero.
        let (left, ready) = earlier.map_or((None, Some(now)), |it| (it.left, it.ready));
        let is_sound = |time: &u64| (self.whole_since..=now).contains(time);
        let (left, ready) = (left.filter(|(time, _)| is_sound(time)), ready.filter(is_sound));
        let before = Wait {
            length: left.map_or(0, |(time, _)| now - time),
            state: left.map(|(_, state)| state),
            delay: ready.map_or(0, |time| now - time),
        };
        let turn = match self.running.insert(cpu, Some((next, Turn::Whole { start: now, before })))
        {
            None => Turn::First,
            Some(Some((task, turn))) if task == prev => turn,
            Some(_) => Turn::Broken,
        };
        self.broken += u64::from(matches!(turn, Turn::Broken));
        Switch { state, turn, next, ready }
    }
}
