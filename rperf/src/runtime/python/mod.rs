//! CPython.

mod lines;

use rperf_common::runtime::{PYTHON, python};

use super::build::{self, Build, VersionOffsets, WalkRecipe};
use super::language::{InterpreterFrames, Language};
use crate::binary::elf::exports::Exports;
use crate::os::ring::split;

const OFFSETS: &str = include_str!("offsets.txt");
const LOOP: &str = "_PyEval_EvalFrameDefault";

pub const LANGUAGE: Language = Language {
    interpreter: Some((LOOP, "py::")),
    hint_for_names: "Python's own functions have no names; `sudo rperf record` reads them, and \
                     other recordings have them from `python -X perf`",
    ..Language::walked(InterpreterFrames {
        name: "Python",
        id: PYTHON,
        fields: python::FIELDS,
        offsets: OFFSETS,
        marker: LOOP,
        examine,
        name_function: |texts| texts.name.clone(),
        read_lines: lines::read,
        switcher: Some("_greenlet."),
    })
};

/// In a version's number, the level of a release candidate. Layouts still change before it.
const CANDIDATE: u64 = 0xC;

/// `_Py_DebugOffsets` is no larger.
const LARGEST_TABLE: u64 = 4096;

fn examine(file: &Exports) -> Option<Build> {
    let walk = offsets(file).map(|offsets| WalkRecipe {
        offsets,
        globals: &["_PyRuntime", "PyCode_Type"],
        has_thread_locals: false,
    });
    Some(Build { main_loop: file.symbol(LOOP)?.start, walk })
}

fn offsets(file: &Exports) -> Option<VersionOffsets> {
    let Some((number, _)) = file.contents("Py_Version", 8).and_then(split::<u64>) else {
        // Each of these came with that version.
        let signs = [("Py_NewRef", "3.10"), ("PyCMethod_New", "3.9")];
        let (_, version) = signs.into_iter().find(|(sign, _)| file.symbol(sign).is_some())?;
        return build::offsets(OFFSETS, version);
    };
    if number >> 4 & 0xF < CANDIDATE {
        return None;
    }
    let version = format!("{}.{}", number >> 24, number >> 16 & 0xFF);
    let table = file.contents("_PyRuntime", LARGEST_TABLE).filter(|it| it.starts_with(b"xdebugpy"));
    let Some(table) = table else { return build::offsets(OFFSETS, &version) };
    let word = |at: u32| split::<u64>(table.get(at as usize..)?)?.0.try_into().ok();
    let is_free_threaded = word(16)? != 0u32;
    let mut offsets =
        build::offsets(OFFSETS, &(version + if is_free_threaded { "t" } else { "" }))?;
    for (name, place) in offsets.clone() {
        let Some(name) = name.strip_prefix("TOLD_") else { continue };
        let (told, generated) = (word(place)?, offsets.get_mut(name)?);
        // If an object's fields have moved, so have those that the runtime does not tell.
        if told != *generated
            && !["RUNTIME_", "INTERPRETER_", "THREAD_"].iter().any(|it| name.starts_with(it))
        {
            return None;
        }
        *generated = told;
    }
    Some(offsets)
}
