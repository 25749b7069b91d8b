//! Java, on HotSpot.

mod compressed;
mod methods;
pub mod names;
mod tables;

use rperf_common::runtime::jit::JAVA;

use super::language::{JitCompiler, Language};
use crate::binary::elf::exports::Exports;
use crate::binary::script::JitFile;

pub const LANGUAGE: Language = Language {
    frames: None,
    jit: Some(JitCompiler {
        name: methods::LANGUAGE,
        id: JAVA,
        versions: "Java 11 to 25, on HotSpot",
        files: &["java", "javac", "libjvm"],
        marker: "gHotSpotVMStructs",
        examine,
        describe: names::describe,
    }),
    jit_modules: &["libjvm"],
    interpreter: None,
    hint_for_names: "Java's methods have no names, since rperf could not read this JVM or `--call-graph` is `fp`; `jcmd PID Compiler.perfmap` before the recording ends gives them too",
    hint_for_stacks: Some(
        "stacks stop in Java's methods; if rperf cannot read this JVM, start java with -XX:+PreserveFramePointer",
    ),
};

/// The tables themselves are filled in when the library is loaded.
fn examine(file: &Exports) -> Option<JitFile> {
    let bias = file.layout.bias()?;
    let facts = file
        .symbols_after("gHotSpotVM")
        .take(256)
        .map(|(name, address)| (name.to_owned(), address.wrapping_sub(bias)));
    Some(JitFile { facts: facts.collect(), ..JitFile::default() })
}
