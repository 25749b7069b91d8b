//! What one language tells of itself.

pub struct Language {
    /// How the file names of a runtime with a JIT start.
    pub jit_modules: &'static [&'static str],
    /// The native function in which it interprets, and how its own functions' names start if it lists them.
    pub interpreter: Option<(&'static str, &'static str)>,
    /// How to get the names of its functions.
    pub hint_for_names: &'static str,
    /// How to get whole stacks through its code, if that takes a flag.
    pub hint_for_stacks: Option<&'static str>,
}
