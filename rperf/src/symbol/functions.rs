//! Interns the functions of a profile's locations, and demangles each once.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::dwarf::{SourceFrame, SourceFrames};
use super::lookup::Name;
use crate::model::demangle::{self, Allowance, MOST_TEXT};
use crate::model::profile::{Function, FunctionId, Line, ModuleId};

/// Many symbols can share one long name. Past [`MOST_TEXT`] bytes of names, further ones are cut to
/// this length.
const SHORT_TEXT: usize = 64;

#[derive(Default)]
pub struct FunctionTable {
    /// The hash and the id of each function that this has added.
    index: HashTable<(u64, FunctionId)>,
    hasher: RandomState,
    /// The total size of their names and paths.
    bytes: usize,
    allowance: Allowance,
}

/// What tells a function from others. Only one without a symbol has its name there.
fn key(function: &Function) -> (ModuleId, u64, &str, &str, &str) {
    let Function { module, name, mangled, source_file, start } = function;
    (*module, *start, mangled, source_file, if mangled.is_empty() { name } else { "" })
}

impl FunctionTable {
    /// The lines of a location. Its new functions are added to `functions`.
    pub fn lines(
        &mut self,
        functions: &mut Vec<Function>,
        module: ModuleId,
        name: Name,
        sources: SourceFrames,
    ) -> Vec<Line> {
        let mut line = |name: String, start: u64, source: SourceFrame| {
            let (mangled, source_file) = (source.function, source.file);
            let function = Function { module, name, mangled, source_file, start };
            Line { function: self.intern(functions, function), number: source.line }
        };
        let mut lines = Vec::with_capacity(sources.len().max(1));
        let mut sources = sources.into_iter();
        let outermost = sources.next().unwrap_or_default();
        lines.extend(sources.rev().map(|inlined| line(String::new(), 0, inlined)));
        lines.push(match name {
            Name::Symbol { start, mangled } => {
                line(String::new(), start, SourceFrame { function: mangled.into(), ..outermost })
            }
            Name::Absent { start, .. } if !outermost.function.is_empty() => {
                line(String::new(), start, outermost)
            }
            Name::Absent { start, stand_in } => line(stand_in, start, outermost),
            Name::Script { start, name, file, line: number } => {
                // pprof would take `<module>` for C++ and drop it, if the two names were the same.
                let function = format!("{name}:{start}");
                line(name.into(), start, SourceFrame { function, file: file.into(), line: number })
            }
        });
        lines
    }

    fn intern(&mut self, functions: &mut Vec<Function>, mut function: Function) -> FunctionId {
        if self.bytes > MOST_TEXT && self.find(functions, &function).is_err() {
            [&mut function.mangled, &mut function.source_file].into_iter().for_each(shorten);
        }
        self.find(functions, &function).unwrap_or_else(|hash| {
            let id = FunctionId(functions.len() as u32);
            self.index.insert_unique(hash, (hash, id), |&(hash, _)| hash);
            self.bytes += function.mangled.len() + function.source_file.len();
            if function.name.is_empty() {
                function.name = self.allowance.spend(demangle::short, &function.mangled);
            }
            functions.push(function);
            id
        })
    }

    /// The function's id, or else its hash.
    fn find(&self, functions: &[Function], function: &Function) -> Result<FunctionId, u64> {
        let hash = self.hasher.hash_one(key(function));
        let is_it = |&(own, id): &(u64, FunctionId)| {
            own == hash && key(&functions[id.0 as usize]) == key(function)
        };
        self.index.find(hash, is_it).map(|&(_, id)| id).ok_or(hash)
    }
}

fn shorten(text: &mut String) {
    if text.len() > SHORT_TEXT {
        *text = format!("{}…", &text[..text.floor_char_boundary(SHORT_TEXT)]);
    }
}
