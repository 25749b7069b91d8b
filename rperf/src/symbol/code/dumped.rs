//! The lines and the code of a jitdump's functions.

use indexmap::IndexSet;

use super::extract::LONGEST_FUNCTION;
use crate::binary::disassembly::NATIVE_SET;
use crate::binary::jit::dump::DumpedFunction;
use crate::model::demangle;
use crate::model::profile::Module;
use crate::model::profile::embedded_code::{EmbeddedCode, SourceLine, SourceOrigin};
use crate::symbol::dwarf::{SourceFrame, SourceFrames};

/// A dump does not name the functions that have been inlined, so code from another file than the first has no line.
pub fn sources(function: &DumpedFunction, offset: u64) -> SourceFrames {
    let Some(own) = function.texts().files.first() else { return Vec::new() };
    let line = function.line(offset).filter(|(file, _)| file == own).map_or(0, |it| it.1);
    vec![SourceFrame { function: String::new(), file: own.clone(), line }]
}

pub fn embedded(function: &DumpedFunction, module: &Module) -> Option<EmbeddedCode> {
    let code =
        function.file.bytes(&function.code).filter(|it| it.len() as u64 <= LONGEST_FUNCTION)?;
    function.address.checked_add(LONGEST_FUNCTION + u64::from(u8::MAX))?;
    let (texts, mut files) = (function.texts(), IndexSet::new());
    let spans = texts.lines.iter().filter(|it| (it.0 as usize) < code.len()).map(
        |&(index, number, file)| {
            (
                index,
                vec![SourceLine {
                    origin: files.insert_full(&texts.files[file as usize]).0 as u32,
                    number,
                }],
            )
        },
    );
    let (spans, name) = (spans.collect(), demangle::short(&texts.name));
    Some(EmbeddedCode {
        module: module.clone(),
        offset: function.code.start,
        address: function.address,
        instruction_set: NATIVE_SET,
        code,
        built: None,
        origins: files
            .into_iter()
            .map(|file| SourceOrigin { function: name.clone(), file: file.clone() })
            .collect(),
        spans,
        targets: std::collections::BTreeMap::new(),
        untrusted_owner: function.file.opened.untrusted_owner,
    })
}
