//! What one run of a program costs.

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::ptrace::{self, Options};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

/// Maps and rings last for the whole of a capture, so they need not be looked at often.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct Cost {
    pub wall_seconds: f64,
    /// With that of its descendants.
    pub cpu_seconds: f64,
    /// Its own peak resident memory, plus its eBPF maps and programs and its perf rings.
    pub bytes: u64,
}

pub fn measure(command: &mut Command) -> Result<Cost> {
    let cpu_before = children_cpu_seconds()?;
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let pid = Pid::from_raw(child.id().cast_signed());
    let (running, ended) = mpsc::channel::<()>();
    let watcher = thread::spawn(move || {
        let mut most = 0;
        while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
            most = most.max(kernel_bytes(pid));
        }
        most
    });
    let resident = peak_resident_bytes(pid).with_context(|| format!("{command:?}"))?;
    let wall_seconds = start.elapsed().as_secs_f64();
    drop(running);
    let in_kernel = watcher.join().ok().context("the watcher panicked")?;
    Ok(Cost {
        wall_seconds,
        cpu_seconds: children_cpu_seconds()? - cpu_before,
        bytes: resident + in_kernel,
    })
}

pub fn children_cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// Waits for the process, and stops it at its exit to read its peak. The figure of `getrusage`
/// would be that of its largest descendant.
fn peak_resident_bytes(pid: Pid) -> Result<u64> {
    ptrace::seize(pid, Options::PTRACE_O_TRACEEXIT)?;
    let mut peak = None;
    loop {
        match waitpid(pid, None)? {
            WaitStatus::Exited(_, 0) => return peak.context("it ended unseen"),
            WaitStatus::Stopped(_, signal) => ptrace::cont(pid, signal)?,
            WaitStatus::PtraceEvent(..) => {
                peak = field(&fs::read_to_string(format!("/proc/{pid}/status"))?, "VmHWM:")
                    .map(|kib| kib << 10);
                ptrace::cont(pid, None)?;
            }
            other => bail!("it failed: {other:?}"),
        }
    }
}

fn kernel_bytes(pid: Pid) -> u64 {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fdinfo")).into_iter().flatten().flatten();
    let objects: HashMap<(Option<u64>, Option<u64>), u64> = descriptors
        .filter_map(|entry| fs::read_to_string(entry.path()).ok())
        .filter_map(|info| {
            Some(((field(&info, "map_id:"), field(&info, "prog_id:")), field(&info, "memlock:")?))
        })
        .collect();
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap_or_default();
    let rings = maps.lines().filter(|line| line.ends_with("[perf_event]")).filter_map(|line| {
        let mut bounds = line.split(['-', ' ']).map(|bound| u64::from_str_radix(bound, 16).ok());
        let (start, end) = (bounds.next()??, bounds.next()??);
        Some(end - start)
    });
    objects.into_values().chain(rings).sum()
}

pub fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
