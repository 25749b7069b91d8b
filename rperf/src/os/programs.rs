//! Finds a command's program.

use std::env;
use std::path::{Path, PathBuf};

/// The file that `name` stands for as a command, without links.
pub fn find(name: &Path) -> Option<PathBuf> {
    let folders =
        env::var_os("PATH").filter(|_| name.components().count() == 1).unwrap_or_default();
    let mut paths = env::split_paths(&folders).map(|folder| folder.join(name));
    paths.find(|path| path.is_file())?.canonicalize().ok()
}
