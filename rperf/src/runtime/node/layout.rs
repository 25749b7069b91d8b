//! The offsets and constants of a build of V8. Most are its `v8dbg_` variables, and the rest follow from its version.

use std::collections::HashMap;

use rperf_common::runtime::jit::v8::FIELDS;
use rperf_common::runtime::jit::{JAVASCRIPT, Reader};

use crate::binary::elf::exports::Exports;
use crate::binary::script::JitFile;
use crate::runtime::build;
use crate::runtime::unit::reader_for;

/// What no variable tells, or not in every version.
const UNTOLD: &str = include_str!("untold.txt");

/// A build has some 500.
const MOST_VARIABLES: usize = 4096;

/// What the rules take for granted. It does not hold where pointers are compressed, as in Electron.
const ASSUMED: [(&str, i32); 6] = [
    ("TaggedSize", 8),
    ("SmiShiftSize", 31),
    ("off_fp_context", -8),
    ("off_fp_function", -16),
    ("off_fp_bytecode_array", -32),
    ("off_fp_bytecode_offset", -40),
];

/// Each fact's name, and the variables that may tell it.
const TOLD: [(&str, &[&str]); 26] = [
    ("MAP_TYPE", &["class_Map__instance_type"]),
    ("STREAM_TYPE", &["INSTRUCTION_STREAM_TYPE", "CODE_TYPE"]),
    (
        "STREAM_HEADER",
        &["class_InstructionStream__instruction_start", "class_Code__instruction_start"],
    ),
    ("KIND_BASELINE", &["CodeKindBaseline"]),
    ("CLOSURE_FUNCTION", &["class_JSFunction__shared"]),
    ("FUNCTION_FLAGS", &["class_SharedFunctionInfo__flags"]),
    ("FUNCTION_NAME", &["class_SharedFunctionInfo__name_or_scope_info"]),
    (
        "FUNCTION_SCRIPT",
        &["class_SharedFunctionInfo__script", "class_SharedFunctionInfo__script_or_debug_info"],
    ),
    ("FRAME_EXIT", &["frametype_ExitFrame"]),
    ("FRAME_INTERPRETED", &["frametype_InterpretedFrame"]),
    ("SCRIPT_NAME", &["class_Script__name"]),
    ("SCRIPT_SOURCE", &["class_Script__source"]),
    ("SCOPE_LOCALS", &["scopeinfo_idx_ncontextlocals"]),
    ("SCOPE_VARIABLES", &["scopeinfo_idx_first_vars"]),
    ("BYTECODE_HEADER", &["class_BytecodeArray__data"]),
    ("STRING_LENGTH", &["class_String__length"]),
    ("STRING_HEADER", &["class_SeqOneByteString__chars"]),
    ("FIRST_NON_STRING", &["FirstNonstringType"]),
    ("TYPE_BYTECODE", &["BYTECODE_ARRAY_TYPE"]),
    ("TYPE_BYTES", &["TRUSTED_BYTE_ARRAY_TYPE", "BYTE_ARRAY_TYPE"]),
    ("TYPE_CODE", &["CODE_TYPE"]),
    ("TYPE_DEBUG_INFO", &["DEBUG_INFO_TYPE"]),
    ("TYPE_FUNCTION", &["SHARED_FUNCTION_INFO_TYPE"]),
    ("TYPE_INTERPRETER_DATA", &["INTERPRETER_DATA_TYPE"]),
    ("TYPE_SCOPE", &["SCOPE_INFO_TYPE"]),
    ("TYPE_SCRIPT", &["SCRIPT_TYPE"]),
];

pub struct V8Layout {
    facts: HashMap<String, u64>,
    /// For each scale of operands in turn.
    pub bytecode_sizes: Vec<u8>,
}

pub fn examine(file: &Exports) -> Option<JitFile> {
    // A variable that is zero has no bytes in the file.
    let number = |address: u64| {
        let bytes = file.layout.bytes(file.data, address, 4).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |it| i32::from_le_bytes(*it))
    };
    let variables = file.symbols_after("v8dbg_").take(MOST_VARIABLES);
    let variables: HashMap<&str, u64> =
        variables.map(|(name, address)| (without_type(name), address)).collect();
    let variable = |name: &str| variables.get(name).copied().map(number);
    ASSUMED.iter().all(|&(name, value)| variable(name) == Some(value)).then_some(())?;

    let [major, minor] = ["major", "minor"]
        .map(|part| Some(number(file.symbol(&format!("_ZN2v88internal7Version6{part}_E"))?.start)));
    let untold = build::offsets(UNTOLD, &format!("{}.{}", major?, minor?))?;
    let mut facts: HashMap<String, u64> =
        untold.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
    for (fact, names) in TOLD {
        facts.insert(
            fact.to_owned(),
            u16::try_from(names.iter().find_map(|name| variable(name))?).ok()?.into(),
        );
    }
    let sizes = file.contents("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", 3 * 256);
    Some(JitFile {
        facts,
        bytecode_sizes: sizes.unwrap_or_default().to_vec(),
        has_builtins: true,
        ..JitFile::default()
    })
}

/// A build whose variables are made up.
#[cfg(any(test, fuzzing))]
pub fn invented(value: impl Fn(&str) -> Option<u64>) -> JitFile {
    let names = build::offsets(UNTOLD, "13.6")
        .into_iter()
        .flat_map(HashMap::into_keys)
        .chain(TOLD.map(|it| it.0));
    let facts = names.filter_map(|name| Some((name.to_owned(), value(name)?))).collect();
    JitFile { facts, bytecode_sizes: vec![1; 30], ..JitFile::default() }
}

/// A field's variable ends with its type, and that of an instance type starts with its class. Both change.
fn without_type(name: &str) -> &str {
    match name.rsplit_once("__") {
        Some((field, _)) if name.starts_with("class_") && field.contains("__") => field,
        Some((_, constant)) if name.starts_with("type_") => constant,
        _ => name,
    }
}

impl V8Layout {
    pub fn of(file: &JitFile) -> Self {
        Self { facts: file.facts.clone(), bytecode_sizes: file.bytecode_sizes.clone() }
    }

    /// Zero if the version lacks it.
    pub fn get(&self, name: &str) -> u64 {
        self.facts.get(name).copied().unwrap_or(0)
    }

    pub fn reader(&self) -> Option<Box<Reader>> {
        reader_for(JAVASCRIPT, FIELDS, |name| Some(self.get(name)))
    }
}
