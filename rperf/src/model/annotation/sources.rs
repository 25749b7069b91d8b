//! The text of a function's source files.

use std::collections::BTreeMap;

/// Files are keyed by the path that the compiler recorded.
#[derive(Clone, Default)]
pub struct SourceFiles {
    pub lines: BTreeMap<String, BTreeMap<u32, String>>,
    pub missing: Vec<String>,
    /// The files that changed after the build, whose lines may have moved.
    pub newer: Vec<String>,
}

impl SourceFiles {
    pub fn line(&self, path: &str, number: u32) -> Option<&str> {
        self.lines.get(path)?.get(&number).map(String::as_str)
    }
}
