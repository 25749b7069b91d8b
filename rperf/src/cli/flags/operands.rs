//! The operands: a duration, a command, or both.

use std::ffi::OsString;
use std::time::Duration;

use super::duration;
use crate::base::error::{Error, Result};
use crate::measure::target::Preload;
use crate::measure::target::{Command, Streams};

#[derive(clap::Args)]
pub struct Operands {
    /// How long to measure (5, 0.5, 500ms, 2m), or a command to run
    #[arg(trailing_var_arg = true, value_name = "DURATION | COMMAND")]
    pub command: Vec<OsString>,

    /// Run the command as the user who called sudo, and not as root
    #[arg(long)]
    pub as_user: bool,

    /// The words before the command that read as durations. More than one is a mistake.
    #[arg(skip)]
    pub durations: Vec<String>,

    /// Whether the first other word names what to measure, and is not a command.
    #[arg(skip)]
    pub takes_subject: bool,

    #[arg(skip)]
    pub subject: Option<String>,
}

/// Parses a command line in which flags may follow a duration, though none follows a command.
pub fn parse<T>(
    mut words: Vec<OsString>,
    parse_once: impl Fn(&[OsString]) -> std::result::Result<T, clap::Error>,
    operands_of: impl Fn(&mut T) -> Option<&mut Operands>,
) -> std::result::Result<T, clap::Error> {
    let (mut durations, mut subject) = (Vec::new(), None);
    loop {
        let mut parsed = parse_once(&words)?;
        let Some(operands) = operands_of(&mut parsed) else { return Ok(parsed) };
        let first = words.len() - operands.command.len();
        let word = operands.command.first().and_then(|word| word.to_str());
        match word.filter(|_| words[first - 1] != "--") {
            Some(word) if duration::parse(word).is_some() => durations.push(word.to_owned()),
            Some(word) if operands.takes_subject && subject.is_none() => {
                subject = Some(word.to_owned());
            }
            _ => {
                (operands.durations, operands.subject) = (durations, subject);
                return Ok(parsed);
            }
        }
        words.remove(first);
    }
}

impl Operands {
    /// rperf must still have only one thread.
    pub fn prepare_command(&self, streams: Streams) -> Result<Option<Command>> {
        self.prepare_with(streams, None)
    }

    pub fn prepare_with(
        &self,
        streams: Streams,
        preload: Option<&Preload>,
    ) -> Result<Option<Command>> {
        if self.command.is_empty() && self.as_user {
            return Err(Error::usage("`--as-user` is about a command, and none is given")
                .hint("name one after the flags, or leave `--as-user` out"));
        }
        let prepare = || Command::prepare(&self.command, streams, self.as_user, preload);
        (!self.command.is_empty()).then(prepare).transpose()
    }

    /// Forks the command of `words`, unless there are none.
    pub fn prepare(&self, words: &[OsString], streams: Streams) -> Result<Option<Command>> {
        (!words.is_empty())
            .then(|| Command::prepare(words, streams, self.as_user, None))
            .transpose()
    }

    pub fn duration(&self) -> Result<Option<Duration>> {
        if let [first, second, ..] = &self.durations[..] {
            return Err(Error::usage(format!("`{first}` and `{second}` both read as durations"))
                .hint("give one; if the other is a command, put `--` before it"));
        }
        let Some(word) = self.durations.first() else { return Ok(None) };
        match duration::parse(word) {
            Some(time) if !time.is_zero() && time <= duration::LONGEST => Ok(Some(time)),
            _ => Err(Error::usage(format!(
                "cannot measure for `{word}`: a duration is above zero and at most a year"
            ))
            .hint("with no duration, rperf measures until Ctrl-C")),
        }
    }
}
