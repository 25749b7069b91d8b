//! What rperf knows of each language's runtime.

pub mod hints;
mod java;
mod language;
mod node;
mod python;

use self::language::Language;

/// The first that a profile has gives the hint for code from a JIT.
const ALL: [Language; 3] = [java::LANGUAGE, node::LANGUAGE, python::LANGUAGE];
