//! The lines of `sched timehist`.

use std::io::{self, Write};

use super::{NAME, milliseconds, name, rule, seconds};
use crate::base::text::printable;
use crate::base::units::Cpu;
use crate::model::sched::replay::{Step, StepKind, Switch, Turn};
use crate::model::sched::tasks::{SchedTask, SchedTasks};

/// The width of the three times.
const TIMES: usize = 32;

#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct TimehistColumns {
    /// With a column for each CPU, their number.
    pub cpus: Option<usize>,
    pub has_state: bool,
    pub has_next: bool,
    pub has_wakeups: bool,
    pub has_migrations: bool,
}

impl TimehistColumns {
    pub fn write_heading(&self, out: &mut dyn Write) -> io::Result<()> {
        let digits = self.visual(|cpu| char::from_digit(cpu as u32 % 16, 16).unwrap_or(' '));
        let (blank, ruled, short) = (self.visual(|_| ' '), self.visual(|_| '-'), rule(9));
        let rows = [
            ["time", "cpu", &digits, "task name", "wait time", "sch delay", "run time", "state"],
            ["", "", &blank, "[tid/pid]", "(msec)", "(msec)", "(msec)", ""],
            [&rule(15), &rule(6), &ruled, &rule(NAME), &short, &short, &short, &rule(5)],
        ];
        for [time, cpu, visual, task, wait, delay, run, state] in rows {
            let state = if self.has_state { state } else { "" };
            let line = format!(
                "{time:>15} {cpu:>6} {visual} {task:NAME$}  {wait:>9}  {delay:>9}  {run:>9}  {state}"
            );
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    pub fn write(&self, tasks: &SchedTasks, step: &Step, out: &mut dyn Write) -> io::Result<()> {
        let current = &tasks[step.current];
        let (mark, rest) = match step.kind {
            StepKind::Switch(switch) => {
                (if current.is_idle() { 'i' } else { 's' }, self.switch(tasks, step, switch))
            }
            StepKind::Wakeup(task) if self.has_wakeups => {
                (' ', format!("{:TIMES$}  awakened: {}", "", name(&tasks[task])))
            }
            StepKind::Migration { task, from, to } if self.has_migrations => {
                ('m', format!("{:TIMES$}  migrated: {} cpu {from} => {to}", "", name(&tasks[task])))
            }
            _ => return Ok(()),
        };
        let visual = self.visual(|cpu| if cpu == step.cpu.0 as usize { mark } else { ' ' });
        let (time, cpu) = (seconds(step.time), step.cpu.0);
        writeln!(out, "{time:>15} [{cpu:04}] {visual} {:NAME$} {rest}", name(current))
    }

    fn switch(
        &self,
        tasks: &SchedTasks,
        step: &Step,
        Switch { state, turn, next, .. }: Switch,
    ) -> String {
        let [wait, delay, run] = match turn {
            Turn::Whole { start, before } => {
                [before.length, before.delay, step.time.saturating_sub(start)].map(milliseconds)
            }
            Turn::First => [0; 3].map(milliseconds),
            Turn::Broken => ["?"; 3].map(String::from),
        };
        let state = if tasks[step.current].is_idle() { 'I' } else { state };
        let state = if self.has_state { format!("{state:>7}") } else { String::new() };
        let SchedTask { comm, tid, .. } = &tasks[next];
        let next = if self.has_next {
            format!("  next: {}[{tid}]", printable(comm))
        } else {
            String::new()
        };
        format!("{wait:>10} {delay:>10} {run:>10}{state}{next}")
    }

    fn visual(&self, mark: impl Fn(usize) -> char) -> String {
        let marks = |cpus| format!(" {} ", (0..cpus).map(mark).collect::<String>());
        self.cpus.map(marks).unwrap_or_default()
    }
}

pub fn write_loss(time: u64, count: u64, cpu: Option<Cpu>, out: &mut dyn Write) -> io::Result<()> {
    let place = cpu.map(|cpu| format!(" on cpu {cpu}")).unwrap_or_default();
    writeln!(out, "{:>15} lost {count} events{place}", seconds(time))
}
