//! What each language's module provides.

use super::build::Build;
use super::function::{Lines, Texts};
use super::peek::Peek;
use super::unit::{Described, Undescribed};
use crate::binary::elf::exports::Exports;
use crate::binary::script::JitFile;

pub struct Language {
    /// How rperf walks its frames, if it does.
    pub frames: Option<InterpreterFrames>,
    /// The same for a runtime whose frames lie on the native stack.
    pub jit: Option<JitCompiler>,
    /// Prefixes of the file names of a runtime that has a JIT.
    pub jit_modules: &'static [&'static str],
    /// The interpreter's main native function, and the prefix of the language's functions in a perf
    /// map.
    pub interpreter: Option<(&'static str, &'static str)>,
    /// How to get the names of its functions from a perf map.
    pub hint_for_names: &'static str,
    /// How to get whole stacks through its code, if that takes a flag.
    pub hint_for_stacks: Option<&'static str>,
}

pub struct InterpreterFrames {
    /// As its users write it. In lower case, it starts the usual names of its files.
    pub name: &'static str,
    /// The [`rperf_common::runtime::Runtime::language`] whose rules walk it, and their fields.
    pub id: u64,
    pub fields: &'static [&'static str],
    /// What `cargo xtask offsets` has written.
    pub offsets: &'static str,
    /// A function that every build of the runtime defines.
    pub marker: &'static str,
    /// Reads a file that defines the marker.
    pub examine: fn(&Exports) -> Option<Build>,
    /// A function's name, as the language's own traceback has it.
    pub name_function: fn(&Texts) -> String,
    pub read_lines: fn(&Texts) -> Lines,
    /// The start of the file name of a library that runs several of the runtime's stacks on one native one.
    pub switcher: Option<&'static str>,
}

pub struct JitCompiler {
    /// As its users write it.
    pub name: &'static str,
    /// The [`rperf_common::runtime::jit::JitRuntime::language`] whose rules pass its frames.
    pub id: u64,
    /// The runtime and its versions, for `doctor`.
    pub versions: &'static str,
    /// The usual names of its programs and libraries, up to the first dot.
    pub files: &'static [&'static str],
    /// A variable that every build of the runtime defines.
    pub marker: &'static str,
    /// Reads a file that defines the marker.
    pub examine: fn(&Exports) -> Option<JitFile>,
    /// Reads a process in which the file's offset zero has that address.
    pub describe: fn(&JitFile, u64, Peek) -> Result<Described, Undescribed>,
}

impl Language {
    /// A language that has no use for perf maps.
    pub const fn walked(frames: InterpreterFrames) -> Self {
        Self {
            frames: Some(frames),
            jit: None,
            jit_modules: &[],
            interpreter: None,
            hint_for_names: "",
            hint_for_stacks: None,
        }
    }
}
