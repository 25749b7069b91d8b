//! How one module is laid out.

use std::ops::Range;

/// A field is empty if its source is not available.
#[derive(Default)]
pub struct ModuleMap {
    /// The module's address ranges in a running process, each with its file offset.
    pub mappings: Vec<(Range<u64>, u64)>,
    /// The file ranges of its executable segments, each with its link-time address.
    pub segments: Vec<(Range<u64>, u64)>,
    /// The file range and the mangled name of each symbol, in order.
    pub symbols: Vec<(Range<u64>, String)>,
}
