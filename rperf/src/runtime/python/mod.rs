//! CPython.

use super::language::Language;

pub const LANGUAGE: Language = Language {
    jit_modules: &[],
    interpreter: Some(("_PyEval_EvalFrameDefault", "py::")),
    hint_for_names: "Python's own functions have no names; with Python 3.12 or later, `python -X \
                     perf` gives them",
    hint_for_stacks: None,
};
