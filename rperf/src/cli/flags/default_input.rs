//! What is read when no file is named.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use log::warn;

use super::output::{PERFS, RECORDING};
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::collect::import::perf_data::folder::header_in;
use crate::os::stdin::{self, PipeState, StdinPipe};

/// How long a pipe may be silent before rperf asks who holds it.
const PATIENCE: Duration = Duration::from_secs(1);

/// As in perf, a pipe on standard input comes before the files.
pub fn one() -> Result<PathBuf> {
    static IS_PIPED: OnceLock<bool> = OnceLock::new();
    if *IS_PIPED.get_or_init(is_piped) { Ok("-".into()) } else { newest() }
}

/// The two files of `diff`: rperf's, or perf's if only those are there.
pub fn pair(old: Option<&Path>, new: Option<&Path>) -> [PathBuf; 2] {
    let [own, perfs] = [RECORDING, PERFS].map(Path::new).map(|name| {
        let old = old.map_or_else(|| name.with_added_extension("old"), Into::into);
        [old, new.unwrap_or(name).into()]
    });
    let are_there = |pair: &[PathBuf; 2]| pair.iter().all(|it| it.exists());
    if !are_there(&own) && are_there(&perfs) { perfs } else { own }
}

/// A recorder may be silent until its run ends, and the pipe that `ssh` gives is so for ever.
fn is_piped() -> bool {
    let Some(pipe) = StdinPipe::find() else { return false };
    let mut state = stdin::wait(Some(PATIENCE));
    if state == PipeState::Silent {
        let is_awaited = pipe.is_of_a_pipeline() || newest().is_err();
        if is_awaited {
            diagnostics::note("waiting for the pipe on standard input; `-i FILE` reads a file");
        }
        // The writer may have written and gone during the search for it.
        state = stdin::wait((!is_awaited).then_some(Duration::ZERO));
    }
    if state == PipeState::Silent {
        warn!("standard input is a silent pipe, so a file is read; `-i -` waits for the pipe");
    }
    state == PipeState::HasData
}

fn newest() -> Result<PathBuf> {
    // Of two that are equally new, the last is taken.
    let dated =
        [PERFS, RECORDING].into_iter().filter_map(|name| Some((modified(name.as_ref())?, name)));
    dated.max_by_key(|(time, _)| *time).map(|(_, name)| name.into()).ok_or_else(|| {
        Error::new(format!("there is neither {RECORDING} nor {PERFS} here"))
            .hint("`rperf record` makes a recording, and `-i FILE` names one")
    })
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    let path = header_in(path).unwrap_or_else(|| path.into());
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?.modified().ok()
}
