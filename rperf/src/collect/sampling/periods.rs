//! Cuts a capture into periods and checkpoints, and ends it.

use std::mem::take;

use log::debug;
use rperf_common::counts::Count;
use tokio::time::Instant;

use super::account::{Account, Meter};
use super::{Capture, Slow};
use crate::base::diagnostics::warn_once;
use crate::base::error::Result;
use crate::base::units::Timestamp;
use crate::binary::stacks::{Captured, Stacks};
use crate::model::profile::Header;

impl Capture {
    /// Gives what has come since the last call, and goes on. A sample that is still to be unwound
    /// comes in the next period.
    pub fn take_period(&mut self) -> Result<Captured> {
        self.closing = Account::read(&self.target.cpus)?;
        self.hold_open_waits();
        let now = self.closing.time;
        self.tracing().into_iter().for_each(|(_, tracer)| tracer.count_from(now));
        self.end_slice(now);
        self.slice_end = Instant::now() + self.sampling.slice;
        self.closing.meter = self.meter();
        Ok(self.close_period())
    }

    /// Gives a copy of what has come since the last checkpoint, or of the `whole` period so far.
    pub fn take_checkpoint(&mut self, whole: bool) -> Result<Captured> {
        let mut now = Account::read(&self.target.cpus)?;
        self.drain(now.time);
        now.meter = self.meter();
        let since = if whole { &self.opening } else { &self.checkpoint }.clone();
        let waits = self.open_waits(since.time, now.time);
        let stacks = self.collector.take_copy(now.time, whole, &waits, &self.processes);
        let captured = self.captured(stacks, &since, &now);
        self.checkpoint = now;
        Ok(captured)
    }

    pub fn stop(&mut self) -> Result<()> {
        self.engine.stop()?;
        self.closing = Account::read(&self.target.cpus)?;
        self.tracing().into_iter().for_each(|(_, tracer)| tracer.stop());
        let draining = self.closing.draining.saturating_sub(self.opening.draining);
        debug!("the last period took {} ms to drain", draining.as_millis());
        Ok(())
    }

    /// Gives the last period, and a trace's slowest events. It must have been stopped.
    pub fn finish(mut self) -> Result<(Captured, Vec<Slow>)> {
        self.hold_open_waits();
        self.end_slice(self.closing.time);
        self.unwind(true);
        self.collector.finish(&self.processes);
        self.closing.meter = self.meter();
        self.closing.meter.lost.unsampled += self.engine.close(&self.sampling)?;
        Ok((self.close_period(), self.collector.slowest.0))
    }

    fn hold_open_waits(&mut self) {
        let waits = self.open_waits(self.opening.time, self.closing.time);
        self.collector.hold(waits);
    }

    fn open_waits(&mut self, from: Timestamp, to: Timestamp) -> Vec<Count> {
        let counts_waits = self.sampling.counts_waits();
        self.tracing()
            .filter(|_| counts_waits)
            .map(|(_, it)| it.open_waits(from, to))
            .unwrap_or_default()
    }

    fn meter(&mut self) -> Meter {
        let mut meter = self.engine.meter(&self.sampling);
        meter.lost.undefined = self.collector.undefined;
        meter
    }

    fn close_period(&mut self) -> Captured {
        if self.processes.had_gaps() {
            let text = "rperf missed some of the kernel's records of mappings, so some frames have no name";
            warn_once(text.to_owned());
        }
        let stacks = self.collector.take_stacks();
        let captured = self.captured(stacks, &self.opening, &self.closing);
        (self.opening, self.checkpoint) = (self.closing.clone(), take(&mut self.closing));
        self.collector.started = self.opening.time;
        captured
    }

    fn captured(&self, stacks: Stacks, from: &Account, to: &Account) -> Captured {
        let header = Header {
            call_graph: Some(self.sampling.call_graph),
            target: self.target.description.clone(),
            with_idle: self.sampling.idle,
            ..to.header_since(from)
        };
        let events = vec![self.sampling.event(to.lost_since(from), self.precision)];
        Captured { header, events, stacks }
    }
}
