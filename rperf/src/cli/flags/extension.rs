//! What the name of an output promises about its format.

use std::path::Path;

use clap::ValueEnum;

use crate::base::error::{Error, Result};

/// Extensions that promise a format to other programs. Any other, as in `run.before`, promises
/// nothing.
const KNOWN: &str = "csv tsv xls xlsx ods htm html svg png jpg jpeg gif pdf json jsonl ndjson xml \
                     yaml yml toml md txt text log dot folded collapsed prom zip tar speedscope";

const COMPRESSIONS: [&str; 4] = ["gz", "xz", "zst", "bz2"];

/// Gives the format that the name's extension stands for, or `None` if it stands for none.
///
/// # Errors
/// If it stands for a format that is not one of `T`'s.
pub fn format_of<T: ValueEnum>(
    name: &Path,
    extensions_of: impl Fn(T) -> &'static [&'static str],
) -> Result<Option<T>> {
    let formats = || T::value_variants().iter().map(|it| (it.clone(), extensions_of(it.clone())));
    let lower = name.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut extensions = lower.trim_start_matches('.').split('.').skip(1).collect::<Vec<_>>();
    let compression = extensions.pop_if(|last| COMPRESSIONS.contains(last));
    let Some(extension) = extensions.pop() else { return Ok(None) };
    let found = formats().find(|(_, own)| own.contains(&extension) && compression.is_none());
    if found.is_some() || !KNOWN.split(' ').any(|known| known == extension) {
        return Ok(found.map(|(format, _)| format));
    }
    let ending = [extension].into_iter().chain(compression).collect::<Vec<_>>().join(".");
    let usual: Vec<String> =
        formats().filter_map(|(_, own)| Some(format!(".{}", own.first()?))).collect();
    Err(Error::usage(format!(
        "cannot write {}: this command makes no .{ending} file",
        name.display()
    ))
    .hint(format!("end its name in one of {}, or give `--format`", usual.join(", "))))
}
