//! Knows a runtime by what is in its file.

use std::ops::Range;

use log::debug;
use rperf_common::runtime::Runtime;

use super::build::{self, VersionOffsets, WalkRecipe};
use super::language::InterpreterFrames;
use super::list::{jits, walked};
use crate::base::text::printable;
use crate::binary::code::CodeFile;
use crate::binary::disassembly::instruction_set;
use crate::binary::elf::exports::Exports;
use crate::binary::script::{Interpreter, JitFile};
use crate::binary::unwind::function_ranges;
use crate::os::budget;
use crate::os::file::{FileReader, Kept, OpenFile};

enum Found {
    Interpreter(Box<Interpreter>),
    Jit(JitFile),
}

/// Sets the file's [`CodeFile::jit`], and its [`CodeFile::interpreter`] if it holds one.
pub fn recognise(file: &CodeFile) {
    // The other builder of tables may be at it too.
    file.jit.get_or_init(|| {
        let opened = file.opened.as_ref()?;
        let found = budget::charge_to(file.untrusted_owner(), || examine(opened))??;
        let tell = |language: &str, is_known: bool| {
            let version = if is_known { "" } else { ", in an unknown version" };
            debug!("{} is {language}{version}", printable(&file.path.to_string_lossy()));
        };
        match Some(found).filter(|_| opened.kept() >= Kept::Symbols)? {
            Found::Interpreter(interpreter) => {
                tell(interpreter.language, interpreter.walk.is_some());
                file.interpreter.get_or_init(|| interpreter);
                None
            }
            Found::Jit(jit) => {
                tell(jit.language, !jit.facts.is_empty());
                Some(jit.into())
            }
        }
    });
}

fn examine(opened: &OpenFile) -> Option<Found> {
    let data = FileReader::cached(&opened.file);
    let file = Exports::read(&opened.file, &data)?;
    instruction_set(file.headers.machine)?;
    let markers = walked().map(|it| it.marker).chain(jits().map(|it| it.marker));
    let index = file.mentioned(&markers.collect::<Vec<_>>())?;
    let Some(frames) = walked().nth(index) else {
        let jit = jits().nth(index - walked().count())?;
        return Some(Found::Jit(JitFile {
            language: jit.name,
            ..(jit.examine)(&file).unwrap_or_default()
        }));
    };
    let build = (frames.examine)(&file)?;
    Some(Found::Interpreter(Box::new(Interpreter {
        language: frames.name,
        loops: parts_of(&file, build.main_loop),
        walk: build.walk.and_then(|walk| describe(&file, frames, &walk)),
    })))
}

/// The offsets of a function, and of the parts that the compiler has split off it as cold.
fn parts_of(file: &Exports, function: u64) -> Vec<Range<u64>> {
    let functions = function_ranges(file.data);
    let Some(hot) = build::holder(&functions, function) else { return Vec::new() };
    let jumps = build::branches(file, hot).into_iter().filter(|(_, is_jump)| *is_jump);
    let mut parts: Vec<_> = jumps.filter_map(|(to, _)| build::holder(&functions, to)).collect();
    parts.push(hot);
    parts.sort_by_key(|part| part.start);
    parts.dedup();
    let offsets = |part: &Range<u64>| {
        let start = file.layout.offsets_from(part.start)?.start;
        Some(start..start.saturating_add(part.end - part.start))
    };
    parts.into_iter().filter_map(offsets).collect()
}

/// A runtime whose variables have yet to be found.
pub(super) fn with_offsets(frames: &InterpreterFrames, offsets: &VersionOffsets) -> Runtime {
    let mut runtime = Runtime { language: frames.id, ..bytemuck::zeroed() };
    for (word, name) in runtime.layout.iter_mut().zip(frames.fields) {
        *word = offsets.get(name).copied().unwrap_or(0);
    }
    runtime
}

fn describe(file: &Exports, frames: &InterpreterFrames, walk: &WalkRecipe) -> Option<Runtime> {
    let mut runtime = with_offsets(frames, &walk.offsets);
    for (global, name) in runtime.globals.iter_mut().zip(walk.globals) {
        *global = build::global(file, name)?;
    }
    if walk.has_thread_locals {
        runtime.locals = build::thread_locals(file)?;
    }
    Some(runtime)
}

/// Each language whose frames rperf walks, with the versions that it knows.
pub fn known_versions() -> Vec<String> {
    let line = |frames: &InterpreterFrames| {
        format!("{} {}", frames.name, build::versions(frames.offsets).collect::<Vec<_>>().join(" "))
    };
    walked().map(line).chain(jits().map(|it| it.versions.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generated_offsets_are_those_that_the_walk_names() {
        for frames in walked() {
            let columns =
                build::versions(frames.offsets).map(|it| build::offsets(frames.offsets, it));
            let names = columns.flat_map(|offsets| offsets.unwrap().into_keys());
            let mut names: Vec<&str> = names.filter(|name| !name.starts_with("TOLD_")).collect();
            let mut fields = frames.fields.to_vec();
            for list in [&mut names, &mut fields] {
                list.sort_unstable();
                list.dedup();
            }
            assert_eq!(names, fields, "{}", frames.name);
        }
    }
}
