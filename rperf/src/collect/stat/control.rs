//! perf's `--control`: another program turns the counting on and off through a pipe.

use std::io;
use std::path::{Path, PathBuf};

use tokio::net::unix::pipe::{OpenOptions, Receiver, Sender};

use crate::base::diagnostics::warn_once;
use crate::base::error::{Error, Result};

/// No command is longer.
const LONGEST: usize = 64;

/// perf sends the zero too, and programs read all five bytes.
const ACKNOWLEDGEMENT: &[u8] = b"ack\n\0";

#[derive(Clone)]
pub struct Pipes {
    commands: PathBuf,
    answers: Option<PathBuf>,
}

impl Pipes {
    pub fn parse(text: &str) -> std::result::Result<Self, &'static str> {
        let form = "write `fifo:CONTROL[,ACK]` or `fd:CONTROL[,ACK]`";
        let (kind, list) = text.split_once(':').ok_or(form)?;
        let path = |name: &str| match kind {
            "fifo" if !name.is_empty() => Ok(PathBuf::from(name)),
            // Opened anew, it can be made non-blocking without harm to its other holders.
            "fd" if name.parse::<u32>().is_ok() => Ok(Path::new("/proc/self/fd").join(name)),
            _ => Err(form),
        };
        let (commands, answers) = list.split_once(',').unwrap_or((list, ""));
        let answers = Some(answers).filter(|name| !name.is_empty()).map(path).transpose()?;
        Ok(Self { commands: path(commands)?, answers })
    }
}

pub struct ControlPipe {
    commands: Receiver,
    answers: Option<Sender>,
    unread: Vec<u8>,
}

impl ControlPipe {
    pub fn open(pipes: &Pipes) -> Result<Self> {
        // With both ends held, neither waits for the other program nor ends with it.
        let mut options = OpenOptions::new();
        let options = options.read_write(true);
        let refuse = |path: &Path, cause: io::Error| {
            Error::usage(format!("cannot use {} for --control: {cause}", path.display()))
                .hint("make it with `mkfifo`, or pass on a pipe's descriptor")
        };
        let sender = |path: &PathBuf| options.open_sender(path).map_err(|it| refuse(path, it));
        Ok(Self {
            commands: options
                .open_receiver(&pipes.commands)
                .map_err(|it| refuse(&pipes.commands, it))?,
            answers: pipes.answers.as_ref().map(sender).transpose()?,
            unread: Vec::new(),
        })
    }

    /// Waits for a command, and gives whether it is to count. It may be cancelled at no loss.
    pub async fn next(&mut self) -> Option<bool> {
        loop {
            let end = self.unread.iter().position(|byte| b"\n\0".contains(byte));
            if let Some(end) = end.or((self.unread.len() > LONGEST).then_some(LONGEST)) {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                match line[..end].trim_ascii() {
                    b"enable" => return Some(true),
                    b"disable" => return Some(false),
                    b"" => continue,
                    b"ping" => {}
                    _ => warn_once("--control takes only `enable`, `disable` and `ping`".into()),
                }
                self.acknowledge();
                continue;
            }
            self.commands.readable().await.ok()?;
            let mut bytes = [0; LONGEST];
            match self.commands.try_read(&mut bytes) {
                Ok(count) => self.unread.extend(&bytes[..count]),
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => return None,
            }
            // A program that never stops writing must not keep the run from ending.
            tokio::task::yield_now().await;
        }
    }

    pub fn acknowledge(&self) {
        // A full pipe has no reader to answer.
        let _ = self.answers.as_ref().map(|pipe| nix::unistd::write(pipe, ACKNOWLEDGEMENT));
    }
}
