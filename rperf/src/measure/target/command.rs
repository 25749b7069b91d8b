//! The launched command. It is forked first and held, so that it can be watched from its first
//! instruction, and inherits nothing that rperf sets up for itself.

use std::ffi::OsString;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use log::warn;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use super::caller::SudoUser;
use super::preload::Preload;
use crate::base::error::{Context, Error, Result};
use crate::base::units::Pid;
use crate::os::descriptors;
use crate::os::fork::{exit_child, fork, remove_childs_variables, set_childs_variable};

const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY: u8 = 128;

/// How long a command gets to act on a Ctrl-C that reached it too.
const GRACE: Duration = Duration::from_millis(200);

/// How long it then gets to act on `SIGTERM`.
const PATIENCE: Duration = Duration::from_secs(2);

/// Which of rperf's standard streams the command has.
#[derive(Clone, Copy)]
pub enum Streams {
    Shared,
    OutputToStderr,
    /// Only those that are not a terminal, which rperf draws on.
    OffTerminal,
}

impl Streams {
    /// Shared streams, unless rperf's result goes to standard output.
    pub fn unless(owns_stdout: bool) -> Self {
        if owns_stdout { Self::OutputToStderr } else { Self::Shared }
    }

    fn give_to(self, command: &mut std::process::Command) {
        let unless = |is_terminal: bool| if is_terminal { Stdio::null() } else { Stdio::inherit() };
        match self {
            Self::Shared => command,
            Self::OutputToStderr => command.stdout(io::stderr()),
            Self::OffTerminal => command
                .stdin(unless(io::stdin().is_terminal()))
                .stdout(unless(io::stdout().is_terminal()))
                .stderr(unless(io::stderr().is_terminal())),
        };
    }
}

pub struct Command {
    pub program: String,
    child: nix::unistd::Pid,
    /// The child execs when it reads a byte from this, and exits if it is closed first.
    gate: Option<PipeWriter>,
    /// Closed by a successful exec. Otherwise it carries the error's number.
    failure: PipeReader,
    status: Option<u8>,
    killed_by: Option<Signal>,
    /// See [`Preload::variable`].
    _holder: Option<Child>,
}

impl Command {
    /// Forks the child. rperf must still have only one thread.
    pub fn prepare(
        words: &[OsString],
        streams: Streams,
        as_user: bool,
        preload: Option<&Preload>,
    ) -> Result<Self> {
        let caller = if as_user { SudoUser::find()? } else { None };
        let program = words[0].to_string_lossy().into_owned();
        let variable = preload.map(|it| it.variable(caller.as_ref())).transpose();
        let (libraries, holder) = variable.cannot("hand the command rperf's library")?.unzip();
        let (mut wait, gate) = io::pipe().cannot("make a pipe")?;
        let (failure, mut tell) = io::pipe().cannot("make a pipe")?;
        if let Some(child) = fork().cannot(format_args!("start `{program}`"))? {
            return Ok(Self {
                program,
                child,
                gate: Some(gate),
                failure,
                status: None,
                killed_by: None,
                _holder: holder.flatten(),
            });
        }
        drop(gate);
        // A store's credentials are rperf's alone.
        remove_childs_variables("RPERF_PUSH_");
        if let Some(libraries) = libraries {
            set_childs_variable("LD_PRELOAD", &libraries);
        }
        let mut command = std::process::Command::new(&words[0]);
        streams.give_to(command.args(&words[1..]));
        if descriptors::restore_limit().is_ok() && wait.read_exact(&mut [0]).is_ok() {
            let failure = caller.and_then(|caller| caller.become_for(&mut command).err());
            let number = failure
                .unwrap_or_else(|| command.exec())
                .raw_os_error()
                .unwrap_or(nix::libc::EINVAL);
            let _ = tell.write_all(&number.to_ne_bytes());
        }
        exit_child(NOT_FOUND.into())
    }

    pub fn pid(&self) -> Pid {
        Pid(self.child.as_raw().cast_unsigned())
    }

    pub fn has_exited(&self) -> bool {
        self.status.is_some()
    }

    /// Lets the command run, and waits until its program has been found.
    pub fn release(&mut self) -> Result<()> {
        // rperf may have inherited an ignored `SIGCHLD`, which would discard the child's status.
        drop(signal(SignalKind::child()).cannot("watch the command")?);
        if let Some(mut gate) = self.gate.take() {
            // If a signal has killed the child meanwhile, its exit status will say so.
            let _ = gate.write_all(&[0]);
        }
        let mut number = [0; 4];
        if self.failure.read_exact(&mut number).is_err() {
            return Ok(());
        }
        let cause = io::Error::from_raw_os_error(i32::from_ne_bytes(number));
        let refuse = |cause: &str| Error::new(format!("cannot run `{}`: {cause}", self.program));
        Err(match cause.kind() {
            io::ErrorKind::NotFound => refuse("no such command").status(NOT_FOUND).hint(
                if self.program.starts_with(|first: char| first.is_ascii_digit()) {
                    "a duration is written like `5`, `0.5`, `500ms` or `2m`"
                } else if ["dwarf", "fp", "lbr", "graph", "caller", "callee"]
                    .contains(&self.program.split(',').next().unwrap_or_default())
                {
                    "`-g` takes no word here: `--call-graph MODE` tells how to walk stacks"
                } else if self.program.contains(' ') {
                    "leave out the quotes, or give the line to a shell: `sh -c 'LINE'`"
                } else if self.program.contains('/') {
                    "check that path, and for a script the interpreter in its first line"
                } else {
                    "check its name, or give its path: under sudo, PATH may not be yours"
                },
            ),
            _ => refuse(&cause.to_string())
                .status(CANNOT_EXECUTE)
                .hint("it must be a program or a script that you may execute"),
        })
    }

    /// Waits for its end, and gives its status as a shell would.
    pub async fn exited(&mut self) -> Result<u8> {
        let mut changes = signal(SignalKind::child()).cannot("watch the command")?;
        loop {
            if let Some(status) = self.status {
                return Ok(status);
            }
            match waitpid(self.child, Some(WaitPidFlag::WNOHANG)).cannot("wait for the command")? {
                WaitStatus::Exited(_, code) => self.status = Some(code.cast_unsigned() as u8),
                WaitStatus::Signaled(_, by, _) => {
                    (self.status, self.killed_by) = (Some(KILLED_BY + by as u8), Some(by));
                }
                _ => drop(changes.recv().await),
            }
        }
    }

    /// Ends the command if it still runs, as perf does, and gives its status. A command that is
    /// ended because the measurement is over counts as a success, unless rperf `was_interrupted`.
    pub async fn stop(&mut self, was_interrupted: bool) -> Result<u8> {
        let grace = if was_interrupted { GRACE } else { Duration::ZERO };
        if let Ok(status) = timeout(grace, self.exited()).await {
            let signal = self.killed_by.filter(|_| !was_interrupted);
            signal.inspect(|signal| warn!("`{}` was killed by {signal}", self.program));
            return status;
        }
        kill(self.child, Signal::SIGTERM).cannot("end the command")?;
        let status = timeout(PATIENCE, self.exited()).await.unwrap_or_else(|_| {
            warn!("`{}` (pid {}) did not end on SIGTERM, and runs on", self.program, self.child);
            Ok(KILLED_BY + Signal::SIGTERM as u8)
        });
        status.map(|status| if was_interrupted { status } else { 0 })
    }
}
