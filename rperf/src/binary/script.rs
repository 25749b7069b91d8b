//! Runtimes, and the functions that they run.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rperf_common::runtime::Runtime;

use super::held::HeldBytes;

/// What has been found out about a file that holds an interpreter.
#[derive(Debug)]
pub struct Interpreter {
    pub language: &'static str,
    /// The offsets of its loop. Each call of the loop runs one group of the runtime's frames.
    pub loops: Vec<Range<u64>>,
    /// How to walk its frames. `None` for a version that rperf does not know.
    pub walk: Option<Runtime>,
}

/// What has been found out about a file that holds a runtime with a JIT.
#[derive(Debug, Default)]
pub struct JitFile {
    pub language: &'static str,
    /// What its language needs of the file, by name. Empty for a version that rperf does not know.
    pub facts: HashMap<String, u64>,
    /// The bytes of each of its bytecodes, if the file tells them.
    pub bytecode_sizes: Vec<u8>,
    /// Whether its own compiler has made a part of its code, which has no unwinding rules.
    pub has_builtins: bool,
    /// The offsets of that part. Set when its unwinding table is built.
    pub builtins: OnceLock<Range<u64>>,
}

/// Equal functions of several processes are one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ScriptFunction {
    pub language: &'static str,
    pub name: String,
    /// Empty for a function that is built in.
    pub file: String,
    /// Zero if it is not known.
    pub first_line: u32,
    _held: HeldBytes,
}

impl ScriptFunction {
    /// `None` if too many are held.
    pub fn new(
        language: &'static str,
        name: String,
        file: String,
        first_line: u32,
    ) -> Option<Arc<Self>> {
        let held = HeldBytes::take(size_of::<Self>() + name.len() + file.len())?;
        Some(Arc::new(Self { language, name, file, first_line, _held: held }))
    }
}
