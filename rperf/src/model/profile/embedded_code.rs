//! The code of one function, with all that is needed to annotate it without its file.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::tables::Module;
use crate::model::instruction::InstructionSet;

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
    /// Takes out the names of some functions that it calls or has inlined, and the lines of those.
    pub fn forget(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.targets.retain(|_, name| !is_unwanted(name.split('@').next().unwrap_or(name)));
        let unwanted: Vec<bool> = self.origins.iter().map(|it| is_unwanted(&it.function)).collect();
        for lines in self.spans.values_mut() {
            let first = lines.iter().position(|line| unwanted[line.origin as usize]);
            lines.truncate(first.unwrap_or(lines.len()));
        }
        for (origin, _) in self.origins.iter_mut().zip(unwanted).filter(|(_, it)| *it) {
            *origin = Origin { function: String::new(), file: String::new() };
        }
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
