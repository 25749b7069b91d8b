//! What each language's module provides.

use super::build::Build;
use super::function::{Lines, Texts};
use crate::binary::elf::exports::Exports;

pub struct Language {
    /// How rperf walks its frames, if it does.
    pub frames: Option<Frames>,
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

pub struct Frames {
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

impl Language {
    /// A language that has no use for perf maps.
    pub const fn walked(frames: Frames) -> Self {
        Self {
            frames: Some(frames),
            jit_modules: &[],
            interpreter: None,
            hint_for_names: "",
            hint_for_stacks: None,
        }
    }
}
