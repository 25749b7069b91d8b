//! Runtimes, and the functions that they run.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use rperf_common::runtime::Runtime;

/// The most bytes of scripts' names and line tables that are held. A process can make up any number.
const MOST_HELD: usize = 256 << 20;

static HELD: AtomicUsize = AtomicUsize::new(0);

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
    _held: Held,
}

impl ScriptFunction {
    /// `None` if too many are held.
    pub fn new(
        language: &'static str,
        name: String,
        file: String,
        first_line: u32,
    ) -> Option<Arc<Self>> {
        let held = Held::take(size_of::<Self>() + name.len() + file.len())?;
        Some(Arc::new(Self { language, name, file, first_line, _held: held }))
    }
}

/// A share of [`MOST_HELD`], until it is dropped.
#[derive(Debug, Eq)]
pub struct Held(usize);

impl Held {
    pub fn take(bytes: usize) -> Option<Self> {
        let held = Self(bytes);
        (HELD.fetch_add(bytes, Relaxed) < MOST_HELD).then_some(held)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.fetch_sub(self.0, Relaxed);
    }
}

impl PartialEq for Held {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Held {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
