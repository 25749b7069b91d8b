//! Guesses a runtime by the names of files. That only gives rperf a head start.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::list::{jits, walked};
use crate::model::profile::is_named_after;
use crate::os::file::OpenFile;
use crate::os::programs;

/// The kernel reads no more of a script's first line.
const LONGEST_SHEBANG: u64 = 256;

/// Commands that run another one, which is among their first few words.
const WRAPPERS: [&str; 8] = ["sh", "bash", "env", "nice", "sudo", "taskset", "time", "timeout"];
const WRAPPED_WITHIN: usize = 6;

pub fn is_named_like_one(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    walked().any(|frames| is_named_after(&name, frames.name)) || is_named_like_jit(path)
}

pub fn is_named_like_jit(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    jits().any(|it| it.files.contains(&name.split('.').next().unwrap_or_default()))
}

/// The runtime that a command is likely to run, as its words or a script's first line name it.
pub fn likely_runtime(command: &[impl AsRef<OsStr>]) -> Option<PathBuf> {
    let among =
        |text: &str| text.split_whitespace().map(PathBuf::from).find(|it| is_named_like_one(it));
    let of_script = |word: &Path| {
        let mut start = Vec::new();
        let file = OpenFile::open(&programs::find(word)?).ok()?.file;
        file.take(LONGEST_SHEBANG).read_to_end(&mut start).ok()?;
        among(String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?)
    };
    let words: Vec<_> = command.iter().map(|word| word.as_ref().to_string_lossy()).collect();
    let program = Path::new(command.first()?);
    let is_wrapper = WRAPPERS.iter().any(|it| program.file_name() == Some(it.as_ref()));
    let wrapped = words[1..].iter().flat_map(|it| it.split_whitespace()).map(Path::new);
    let mut scripts =
        [program].into_iter().chain(wrapped.take(if is_wrapper { WRAPPED_WITHIN } else { 0 }));
    words.iter().find_map(|word| among(word)).or_else(|| scripts.find_map(of_script))
}

pub fn is_likely_run_by(command: &[impl AsRef<OsStr>]) -> bool {
    likely_runtime(command).is_some()
}
