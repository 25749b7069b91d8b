//! What `/proc` tells of running tasks.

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
