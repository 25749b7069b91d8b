//! How one module is laid out.

use std::ops::Range;

/// What is not at hand is empty.
#[derive(Default)]
pub struct Map {
    /// The addresses at which a running process has its code, each with the offset of the first.
    pub mappings: Vec<(Range<u64>, u64)>,
    /// The offsets of its executable segments, each with the address that the linker gave.
    pub segments: Vec<(Range<u64>, u64)>,
    /// The offsets and the mangled name of each symbol, in order.
    pub symbols: Vec<(Range<u64>, String)>,
}
