//! What rperf knows of each language's runtime.

pub mod hints;
mod java;
mod language;
mod node;
mod python;

use self::language::Language;

/// All languages. The first that matches a profile gives the hint for JIT code.
const ALL: [Language; 3] = [java::LANGUAGE, node::LANGUAGE, python::LANGUAGE];
