//! What `/proc` tells of running tasks.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::base::units::Pid;

/// The numbered entries of a folder of `/proc`.
pub fn ids_in(folder: &str) -> Vec<Pid> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid)).collect()
}

/// Whether the thread has exited, and has yet to be waited for.
pub fn is_zombie(thread: Pid) -> bool {
    let stat = procfs::process::Process::new(thread.0.cast_signed()).and_then(|it| it.stat());
    stat.is_ok_and(|stat| stat.state == 'Z')
}

pub fn parent_of(process: Pid) -> Option<Pid> {
    let stat = procfs::process::Process::new(process.0.cast_signed()).ok()?.stat().ok()?;
    (stat.ppid > 0).then(|| Pid(stat.ppid.cast_unsigned()))
}

/// The time since the process was made, to a clock tick.
pub fn age_of(process: Pid) -> Option<Duration> {
    let stat = procfs::process::Process::new(process.0.cast_signed()).ok()?.stat().ok()?;
    let birth = Duration::from_millis(stat.starttime * 1000 / procfs::ticks_per_second());
    Some(Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?).saturating_sub(birth))
}

/// Whether both are threads of one process.
pub fn are_siblings(thread: Pid, other: Pid) -> bool {
    std::path::Path::new(&format!("/proc/{thread}/task/{other}")).exists()
}

/// A process's resident bytes: the anonymous and shared ones, and those of files.
pub fn resident(process: Pid) -> Option<[u64; 2]> {
    let read = |id: Pid| {
        let status = std::fs::read(format!("/proc/{id}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| {
            let text = status.lines().find_map(|line| line.strip_prefix(name))?;
            Some(text.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
        };
        Some([field("RssAnon:")? + field("RssShmem:")?, field("RssFile:")?])
    };
    // A leader that has exited shows none, but the other threads do.
    read(process).or_else(|| threads_of(process).into_iter().skip(1).find_map(read))
}

/// The CPU time of all its threads.
pub fn cpu_time(process: Pid) -> Option<Duration> {
    let clock = ClockId::pid_cpu_clock_id(nix::unistd::Pid::from_raw(process.0.cast_signed()));
    clock.and_then(clock_gettime).ok().map(Duration::from)
}

/// How often the thread has blocked, if it is blocked now.
pub fn blocks_so_far(thread: Pid) -> Option<u64> {
    let status = std::fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    field("State:").filter(|state| !state.starts_with(['R', 'Z', 'X']))?;
    field("voluntary_ctxt_switches:")?.parse().ok()
}

/// The first three arguments of the `futex` call that the thread is blocked in.
pub fn futex_call(thread: Pid) -> Option<[u64; 3]> {
    let line = std::fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
    let mut words = line.split(' ');
    words.next()?.parse().ok().filter(|&number: &i64| number == nix::libc::SYS_futex)?;
    let mut next = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some([next()?, next()?, next()?])
}

pub fn threads_of(process: Pid) -> Vec<Pid> {
    ids_in(&format!("/proc/{process}/task"))
}

/// Joins arguments that each end in a zero byte.
pub fn command_line(words: &[u8]) -> String {
    String::from_utf8_lossy(words).trim_end_matches('\0').replace('\0', " ")
}

pub fn command_line_of(id: Pid) -> Option<String> {
    let words = std::fs::read(format!("/proc/{id}/cmdline")).ok()?;
    Some(command_line(&words[..words.len().min(rperf_common::record::MOST_ARGUMENTS)]))
}

pub fn name_of(id: Pid) -> Option<String> {
    let name = std::fs::read(format!("/proc/{id}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
}
