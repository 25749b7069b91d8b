//! The list of languages.

use super::language::{InterpreterFrames, JitCompiler, Language};
use super::{java, node, perl, php, python, ruby};

/// The first that matches a profile gives the hint for JIT code.
pub static ALL: &[Language] = &[
    java::LANGUAGE,
    node::LANGUAGE,
    python::LANGUAGE,
    ruby::LANGUAGE,
    php::LANGUAGE,
    perl::LANGUAGE,
];

/// The languages whose frames rperf walks.
pub fn walked() -> impl Iterator<Item = &'static InterpreterFrames> {
    ALL.iter().filter_map(|language| language.frames.as_ref())
}

pub fn by_id(id: u64) -> Option<&'static InterpreterFrames> {
    walked().find(|frames| frames.id == id)
}

/// Those whose frames lie on the native stack.
pub fn jits() -> impl Iterator<Item = &'static JitCompiler> {
    ALL.iter().filter_map(|language| language.jit.as_ref())
}
