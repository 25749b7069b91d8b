//! Programs that a test has started. None outlives its test, and no wait is endless.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{Counts, Report};

const PATIENCE: Duration = Duration::from_mins(5);

struct Stream {
    lines: Receiver<String>,
    so_far: String,
}

impl Stream {
    fn new(pipe: Option<impl Read + Send + 'static>) -> Self {
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            for line in pipe.into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n')) {
                let _ = sender.send(String::from_utf8_lossy(&line.unwrap()).into_owned());
            }
        });
        Self { lines, so_far: String::new() }
    }

    fn next(&mut self) -> Option<String> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "it hangs after:\n{}", self.so_far);
        line.inspect(|line| self.so_far.extend([line, "\n"])).ok()
    }

    fn all(&mut self) -> String {
        while self.next().is_some() {}
        self.so_far.clone()
    }
}

/// A shell starts a background job with SIGINT and SIGQUIT ignored, and `nohup` with SIGHUP.
/// Children inherit that, but not a handler that does nothing.
fn stop_passing_on_ignored_signals() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    let ignored = u64::from_str_radix(mask, 16).unwrap();
    for signal in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGHUP].map(|it| it as i32) {
        if ignored >> (signal - 1) & 1 == 1 {
            signal_hook::flag::register(signal, Arc::default()).unwrap();
        }
    }
}

pub struct Running {
    child: Child,
    stdout: Stream,
    stderr: Stream,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        static SIGNALS: Once = Once::new();
        SIGNALS.call_once(stop_passing_on_ignored_signals);
        let mut child = command.process_group(0).spawn().unwrap();
        Self {
            stdout: Stream::new(child.stdout.take()),
            stderr: Stream::new(child.stderr.take()),
            child,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Waits for the next number that a workload announces.
    pub fn announcement(&mut self) -> u32 {
        self.stdout.next().expect("the workload ended early").parse().unwrap()
    }

    pub fn await_stderr(&mut self, wanted: &str) {
        while self
            .stderr
            .next()
            .unwrap_or_else(|| panic!("no `{wanted}` in:\n{}", self.stderr.so_far))
            != wanted
        {}
    }

    /// The eBPF programs, maps and links that it holds, as bpftool is asked for them.
    pub fn bpf_objects(&self) -> Vec<String> {
        let files = std::fs::read_dir(format!("/proc/{}/fdinfo", self.pid())).into_iter().flatten();
        let texts = files.filter_map(|file| std::fs::read_to_string(file.ok()?.path()).ok());
        let text: String = texts.collect();
        let ids = text.lines().filter_map(|line| line.split_once("_id:\t"));
        let ids = ids.filter(|(kind, _)| ["prog", "map", "link"].contains(kind));
        ids.map(|(kind, id)| format!("{kind} show id {id}")).collect()
    }

    pub fn send_line(&mut self) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// As a terminal does: to its children too.
    pub fn press_ctrl_c(&self) {
        killpg(self.pid(), Signal::SIGINT).unwrap();
    }

    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        let (stdout, stderr) = (self.stdout.all(), self.stderr.all());
        Finished { status: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no `{words}` in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }

    /// The CPU time that `horde` has announced last, where it is on standard error.
    #[track_caller]
    pub fn announced_seconds(&self) -> f64 {
        self.stderr.lines().rev().find_map(|line| line.parse::<f64>().ok()).expect(&self.stderr)
            / 1e3
    }

    /// The rows of `stat -j` on standard error.
    pub fn counts(&self) -> Counts {
        Counts::from_json(&self.stderr)
    }

    /// The share of user stacks that `-v` says the kernel has unwound.
    #[track_caller]
    pub fn kernel_share(&self) -> f64 {
        super::programs::kernel_share(&self.stderr).expect(&self.stderr)
    }

    /// The number before `words` on standard output.
    #[track_caller]
    pub fn percent_before(&self, words: &str) -> f64 {
        let (before, _) = self.stdout.split_once(words).expect(&self.stdout);
        before.rsplit(' ').next().unwrap().parse().unwrap()
    }

    /// The number before `words` on standard error.
    #[track_caller]
    pub fn figure_before(&self, words: &str) -> f64 {
        let (before, _) = self.stderr.split_once(words).expect(&self.stderr);
        before.rsplit([' ', '(']).next().unwrap().parse().unwrap()
    }
}
