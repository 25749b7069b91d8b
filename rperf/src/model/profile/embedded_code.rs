//! The code of one function, with all that is needed to annotate it without its file.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::tables::Module;
use crate::model::instruction::InstructionSet;

#[derive(Clone)]
pub struct EmbeddedCode {
    pub module: Module,
    /// The offset of its first byte in the module.
    pub offset: u64,
    /// The link-time address of its first byte.
    pub address: u64,
    pub instruction_set: InstructionSet,
    pub code: Vec<u8>,
    /// The mtime of its file.
    pub built: Option<SystemTime>,
    /// What `spans` refer to.
    pub origins: Vec<SourceOrigin>,
    /// The source lines of the instructions from each index in `code` on, from the function itself
    /// to the innermost inlined call.
    pub spans: BTreeMap<u32, Vec<SourceLine>>,
    /// The names of the addresses that its instructions refer to.
    pub targets: BTreeMap<u64, String>,
    /// The untrusted owner of the file, who may have made up its source paths.
    pub untrusted_owner: Option<u32>,
}

/// A function, and a source file that has lines of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SourceOrigin {
    pub function: String,
    pub file: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// An index into [`EmbeddedCode::origins`].
    pub origin: u32,
    pub number: u32,
}

impl EmbeddedCode {
    /// Removes the names of unwanted callees and inlined functions, and their lines.
    pub fn forget(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.targets.retain(|_, name| !is_unwanted(name.split('@').next().unwrap_or(name)));
        let unwanted: Vec<bool> = self.origins.iter().map(|it| is_unwanted(&it.function)).collect();
        for lines in self.spans.values_mut() {
            let first = lines.iter().position(|line| unwanted[line.origin as usize]);
            lines.truncate(first.unwrap_or(lines.len()));
        }
        for (origin, _) in self.origins.iter_mut().zip(unwanted).filter(|(_, it)| *it) {
            *origin = SourceOrigin { function: String::new(), file: String::new() };
        }
    }

    pub fn lines_at(&self, index: usize) -> &[SourceLine] {
        self.spans.range(..=index as u32).next_back().map_or(&[], |(_, lines)| lines)
    }
}

/// Removes duplicates. Two builds of one path with no build ID look like one module, so the code of
/// both is dropped.
pub fn reconcile(mut embedded_code: Vec<EmbeddedCode>) -> Vec<EmbeddedCode> {
    let mut times: BTreeMap<String, Vec<Option<SystemTime>>> = BTreeMap::new();
    for embedded in embedded_code.iter().filter(|it| it.module.build_id.is_empty()) {
        times.entry(embedded.module.path.clone()).or_default().push(embedded.built);
    }
    times.retain(|_, times| times.iter().any(|time| *time != times[0]));
    let mut seen = std::collections::HashSet::new();
    embedded_code.retain(|it| {
        !(it.module.build_id.is_empty() && times.contains_key(&it.module.path))
            && seen.insert((it.module.clone(), it.offset))
    });
    embedded_code
}
