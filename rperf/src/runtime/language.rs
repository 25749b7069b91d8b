//! What each language's module provides.

pub struct Language {
    /// Prefixes of the file names of a runtime that has a JIT.
    pub jit_modules: &'static [&'static str],
    /// The interpreter's main native function, and the prefix of the language's functions in a perf
    /// map.
    pub interpreter: Option<(&'static str, &'static str)>,
    /// How to get the names of its functions.
    pub hint_for_names: &'static str,
    /// How to get whole stacks through its code, if that takes a flag.
    pub hint_for_stacks: Option<&'static str>,
}
