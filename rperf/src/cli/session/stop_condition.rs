//! What stops a measurement: a duration, the command's exit, or a signal.

use std::future::pending;
use std::time::Duration;

use log::info;
use tokio::time::sleep;

use crate::base::diagnostics;
use crate::base::error::Result;
use crate::base::units::Pid;
use crate::measure::target::{Command, Target};
use crate::os::signals::Interrupts;

/// One Ctrl-C or `timeout` can arrive as two signals, so signals within this time are ignored.
const ECHO_TIME: Duration = Duration::from_secs(1);

/// A command that fails sooner has hardly begun its work.
const AT_ONCE: Duration = Duration::from_secs(1);

pub struct StopCondition {
    duration: Option<Duration>,
    command: Option<Command>,
    interrupts: Interrupts,
    pub was_interrupted: bool,
}

impl StopCondition {
    pub fn new(duration: Option<Duration>, command: Option<Command>) -> Result<Self> {
        Ok(Self { duration, command, interrupts: Interrupts::catch()?, was_interrupted: false })
    }

    pub fn launched(&self) -> Option<Pid> {
        self.command.as_ref().map(Command::pid)
    }

    pub fn release(&mut self) -> Result<()> {
        self.command.as_mut().map_or(Ok(()), Command::release)
    }

    /// Waits for the stop. The duration starts after `delay`.
    pub async fn end(&mut self, delay: Duration) {
        let Self { duration, command, interrupts, was_interrupted } = self;
        tokio::select! {
            biased;
            () = interrupts.next() => *was_interrupted = true,
            Some(()) = async { sleep(delay + (*duration)?).await; Some(()) } => {}
            Some(_) = async { Some(command.as_mut()?.exited().await) } => {}
        }
    }

    /// Ends the command if it still runs, and gives its status.
    pub async fn stop(&mut self) -> Result<u8> {
        match &mut self.command {
            Some(command) => command.stop(self.was_interrupted).await,
            None => Ok(0),
        }
    }

    /// Whether a run of that `length` and `status` is of a command that failed at once.
    pub fn is_failure_at_once(&self, status: u8, length: Duration) -> bool {
        status != 0 && length < AT_ONCE && !self.was_interrupted
    }

    /// Gives a closure that redraws the progress line. A command shares the terminal, so it gets
    /// one fixed line.
    pub fn progress(&self, verb: &str, target: &Target) -> impl Fn(Duration) + use<> {
        let (start, has_command) =
            (format!("{verb} {}", target.description), self.command.is_some());
        if has_command && diagnostics::shows_progress() {
            info!("{start}; Ctrl-C ends early");
        }
        let total =
            self.duration.map(|it| format!(" of {:.1} s", it.as_secs_f64())).unwrap_or_default();
        move |elapsed| {
            if !has_command {
                let seconds = elapsed.as_secs_f64();
                diagnostics::progress(&format!("{start}: {seconds:.1} s{total}; Ctrl-C ends it"));
            }
        }
    }
}

/// Ready when the user interrupts the reading of debug information.
pub async fn interrupt() {
    sleep(ECHO_TIME).await;
    match Interrupts::catch() {
        Ok(mut interrupts) => interrupts.next().await,
        Err(_) => pending().await,
    }
}
