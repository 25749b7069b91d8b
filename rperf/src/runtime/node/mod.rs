//! JavaScript, on V8 as Node.js builds it.

mod functions;
mod heap;
pub mod layout;
mod maglev;
mod names;
mod positions;

use rperf_common::runtime::jit::JAVASCRIPT;

use super::language::{JitCompiler, Language};

pub const LANGUAGE: Language = Language {
    frames: None,
    jit: Some(JitCompiler {
        name: functions::LANGUAGE,
        id: JAVASCRIPT,
        versions: "Node 18 20 22 24",
        files: &["node", "nodejs", "libnode"],
        marker: "v8dbg_off_fp_function",
        examine: layout::examine,
        describe: names::describe,
    }),
    jit_modules: &["node", "libnode"],
    interpreter: None,
    hint_for_names: "Node's functions have no names, since rperf could not read this Node or `--call-graph` is `fp`; `node --perf-basic-prof` gives them too",
    hint_for_stacks: None,
};
