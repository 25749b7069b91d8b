//! Node.js.

use super::language::Language;

pub const LANGUAGE: Language = Language {
    frames: None,
    jit_modules: &["node", "libnode"],
    interpreter: None,
    hint_for_names: "Node's own functions have no names; `node --perf-basic-prof` gives them, and \
                     with `--interpreted-frames-native-stack` those that it interprets too",
    hint_for_stacks: None,
};
