//! What the name of an output promises about its format.

use std::path::Path;

use crate::base::error::{Error, Result};

/// Those of formats that people open with another program. Any other, as in `run.before`, says nothing.
const KNOWN: &str = "csv tsv xls xlsx ods htm html svg png jpg jpeg gif pdf json jsonl ndjson xml \
    yaml yml toml md txt text log dot folded collapsed prom zip tar speedscope";

const COMPRESSIONS: [&str; 4] = ["gz", "xz", "zst", "bz2"];

/// Gives the one of `formats` that the name's extension stands for, or `None` if it stands for no format.
///
/// # Errors
/// If it stands for another format. `hint` tells what to do then.
pub fn format_of<T: Copy>(name: &Path, formats: &[(&str, T)], hint: &str) -> Result<Option<T>> {
    let lower = name.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut extensions = lower.trim_start_matches('.').split('.').skip(1).collect::<Vec<_>>();
    let compression = extensions.pop_if(|last| COMPRESSIONS.contains(last));
    let Some(extension) = extensions.pop().filter(|it| KNOWN.split(' ').any(|known| known == *it))
    else {
        return Ok(None);
    };
    let found = formats.iter().find(|(own, _)| *own == extension && compression.is_none());
    found.map(|&(_, format)| Some(format)).ok_or_else(|| {
        let ending = [extension].into_iter().chain(compression).collect::<Vec<_>>().join(".");
        Error::usage(format!(
            "cannot write {}: this command makes no .{ending} file",
            name.display()
        ))
        .hint(hint)
    })
}
