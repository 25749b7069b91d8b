//! Names that stand for several functions, probes or tracepoints.

use glob::Pattern;

use crate::base::error::{Error, Result};

/// The most places that one name may stand for. The kernel is slow to remove each probe.
pub const MOST_PLACES: usize = 512;

pub fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

pub fn pattern(text: &str) -> Result<Pattern> {
    Pattern::new(text.trim()).map_err(|cause| {
        Error::usage(format!("`{text}` is not a glob: {}", cause.msg))
            .hint("write it like `'handle_*'`")
    })
}

pub fn check_places(name: &str, places: usize) -> Result<()> {
    if places <= MOST_PLACES {
        return Ok(());
    }
    Err(Error::usage(format!("`{name}` needs more than {MOST_PLACES} probes"))
        .hint(format!("give a narrower glob; `rperf list '{name}'` shows what it matches")))
}
