//! The text of the source files that a function is of.

use std::collections::BTreeMap;

/// Each goes by the path that the compiler knew.
#[derive(Default)]
pub struct Sources {
    pub lines: BTreeMap<String, BTreeMap<u32, String>>,
    pub missing: Vec<String>,
    /// Those that were written after the build, so that their lines may have moved.
    pub newer: Vec<String>,
}

impl Sources {
    pub fn line(&self, path: &str, number: u32) -> Option<&str> {
        self.lines.get(path)?.get(&number).map(String::as_str)
    }
}
