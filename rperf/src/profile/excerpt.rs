//! The code of one function, with all that is needed to annotate it without its file.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::{Location, Module, Profile};
use crate::disassembly::InstructionSet;

#[derive(Clone)]
pub struct Excerpt {
    pub module: Module,
    /// That of its first byte, in the module.
    pub offset: u64,
    /// The same as the linker gave it.
    pub address: u64,
    pub instruction_set: InstructionSet,
    pub code: Vec<u8>,
    /// When its file was last written.
    pub built: Option<SystemTime>,
    /// What `spans` refer to.
    pub origins: Vec<Origin>,
    /// By the index in `code` from which each holds: the lines that the instructions are of, from
    /// the function itself to the innermost one inlined.
    pub spans: BTreeMap<u32, Vec<SourceLine>>,
    /// The names of the addresses that its instructions refer to.
    pub targets: BTreeMap<u64, String>,
    /// The other user who may have made up its paths.
    pub stranger: Option<u32>,
}

/// A function, and a source file that has lines of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub function: String,
    pub file: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// An index into [`Excerpt::origins`].
    pub origin: u32,
    pub number: u32,
}

impl Excerpt {
    /// The index in `code` of a location, if it lies there.
    pub fn index_of(&self, profile: &Profile, location: &Location) -> Option<usize> {
        let index = location.offset.checked_sub(self.offset)? as usize;
        (index < self.code.len() && profile[location.module] == self.module).then_some(index)
    }

    pub fn lines_at(&self, index: usize) -> &[SourceLine] {
        self.spans.range(..=index as u32).next_back().map_or(&[], |(_, lines)| lines)
    }
}

/// Drops repeats. Two builds with no ID pass for one module, and then neither's code is right.
pub fn reconcile(mut excerpts: Vec<Excerpt>) -> Vec<Excerpt> {
    let mut times: BTreeMap<String, Vec<Option<SystemTime>>> = BTreeMap::new();
    for excerpt in excerpts.iter().filter(|it| it.module.build_id.is_empty()) {
        times.entry(excerpt.module.path.clone()).or_default().push(excerpt.built);
    }
    times.retain(|_, times| times.iter().any(|time| *time != times[0]));
    let mut seen = std::collections::HashSet::new();
    excerpts.retain(|it| {
        !(it.module.build_id.is_empty() && times.contains_key(&it.module.path))
            && seen.insert((it.module.clone(), it.offset))
    });
    excerpts
}
