//! Stacks by their names alone, for results that hold a few of them and no profile.

use super::{LocationId, Profile};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NamedFrame {
    pub name: String,
    pub is_kernel: bool,
    pub is_inlined: bool,
}

impl Profile {
    /// Innermost first.
    pub fn named_frames(&self, stack: &[LocationId]) -> Vec<NamedFrame> {
        let frames = stack.iter().map(|&at| &self[at]).flat_map(|location| {
            location.lines.iter().enumerate().map(move |(depth, line)| NamedFrame {
                name: self[line.function].name.clone(),
                is_kernel: self[location.module].is_kernel,
                is_inlined: depth + 1 < location.lines.len(),
            })
        });
        frames.collect()
    }
}
