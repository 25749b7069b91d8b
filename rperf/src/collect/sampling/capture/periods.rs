//! Cuts a capture into periods and checkpoints, and ends it.

use std::mem::take;
use std::time::Duration;

use log::debug;
use tokio::time::Instant;

use super::Capture;
use crate::base::diagnostics::warn_once;
use crate::base::error::Result;
use crate::base::text::{count, seconds};
use crate::binary::stacks::{Captured, Stacks};
use crate::collect::lineage::Lineage;
use crate::collect::sampling::account::Account;
use crate::collect::sampling::engine::Engine;
use crate::collect::sampling::levels::Levels;
use crate::model::profile::Header;
use crate::model::profile::task::Task;

impl<E: Engine + ?Sized> Capture<E> {
    /// Ends the current period and gives it. A sample that is still being unwound goes into the
    /// next one.
    pub fn take_period(&mut self) -> Result<Captured> {
        self.closing = Account::read(&self.target.cpus)?;
        let now = self.closing.time;
        self.engine.end_period(self.opening.time, now);
        self.end_slice(now);
        self.slice_end = Instant::now() + self.sampling.slice;
        self.closing.totals = self.engine.totals();
        Ok(self.close_period())
    }

    /// Gives a copy of what has come since the last checkpoint, or of the `whole` period so far. Its
    /// header and its losses are of the whole period either way.
    pub fn take_checkpoint(&mut self, whole: bool) -> Result<Captured> {
        let mut now = Account::read(&self.target.cpus)?;
        self.drain(now.time);
        now.totals = self.engine.totals();
        let since = if whole { self.opening.time } else { self.checkpoint };
        let waits = self.engine.open_waits(since, now.time, &self.processes);
        let levels = self.engine.levels(&mut self.collector, false);
        let stacks = self.collector.checkpoint(now.time, whole, waits);
        let tasks = self.take_tasks(&stacks, |lineage| lineage.copy(whole));
        self.checkpoint = now.time;
        Ok(Captured { tasks, ..self.captured(stacks, levels, &self.opening, &now) })
    }

    /// An addition to a checkpoint cannot take away the memory that has been freed.
    pub fn needs_whole_checkpoints(&self) -> bool {
        self.sampling.heap().is_some()
    }

    pub fn stop(&mut self) -> Result<()> {
        self.engine.stop()?;
        self.closing = Account::read(&self.target.cpus)?;
        self.stopped = self.closing.time;

        let draining = self.closing.draining.saturating_sub(self.opening.draining);
        debug!("the last period took {} ms to drain", draining.as_millis());
        Ok(())
    }

    /// Gives the last period, and the engine. Call it after [`Self::stop`].
    pub fn finish(mut self) -> Result<(Captured, Box<E>)> {
        self.engine.end_period(self.opening.time, self.closing.time);
        self.end_slice(self.closing.time);
        self.add_walked(true);
        self.engine.finish(&self.processes, &mut self.collector)?;
        self.collector.stacks.close();
        self.closing.totals = self.engine.totals();
        Ok((self.close_period(), self.engine))
    }

    fn close_period(&mut self) -> Captured {
        if self.processes.had_gaps() {
            let text = "rperf missed some of the kernel's records of mappings, so some frames \
                        have no name";
            warn_once(text.to_owned());
        }
        let levels = self.engine.levels(&mut self.collector, true);
        let stacks = self.collector.take_stacks();
        let tasks = self.take_tasks(&stacks, Lineage::take);
        let captured =
            Captured { tasks, ..self.captured(stacks, levels, &self.opening, &self.closing) };
        (self.checkpoint, self.opening) = (self.closing.time, take(&mut self.closing));
        self.collector.period_start = self.opening.time;
        captured
    }

    fn take_tasks(
        &mut self,
        stacks: &Stacks,
        take: impl FnOnce(&mut Lineage) -> Vec<Task>,
    ) -> Vec<Task> {
        let Some(tasks) = &mut self.tasks else { return Vec::new() };
        tasks.add_sampled(stacks.threads.iter());
        take(&mut tasks.lineage)
    }

    fn describe_spans(&self, from: &Account, to: &Account) -> Option<String> {
        let plan =
            self.sampling.trace.as_ref().map(|it| &it.plan).filter(|it| it.has_spans != 0)?;
        let [all, slow] =
            [0, 1].map(|index| count(to.totals.spans[index] - from.totals.spans[index]));
        let over = seconds(Duration::from_nanos(plan.shortest_call));
        let open = (to.totals.open_spans > 0)
            .then(|| format!(" and {} still open", count(to.totals.open_spans)));
        Some(format!(", in the {slow} of {all} calls over {over}{}", open.unwrap_or_default()))
    }

    fn captured(
        &self,
        stacks: Stacks,
        levels: Option<Levels>,
        from: &Account,
        to: &Account,
    ) -> Captured {
        let header = Header {
            call_graph: Some(self.sampling.call_graph),
            target: self.target.description.clone()
                + &self.describe_spans(from, to).unwrap_or_default(),
            with_idle: self.sampling.idle,
            ..to.header_since(from)
        };
        let events = self.sampling.events(to.lost_since(from), self.precision);
        let mut captured = Captured { header, events, stacks, tasks: Vec::new() };
        if let Some(levels) = levels {
            levels.add_to(&mut captured);
        }
        captured
    }
}
