//! HotSpot.

use super::language::Language;

pub const LANGUAGE: Language = Language {
    frames: None,
    jit_modules: &["libjvm"],
    interpreter: None,
    hint_for_names: "Java's methods have no names; run `jcmd PID Compiler.perfmap` before the \
                     recording ends, and start java with -XX:+PreserveFramePointer",
    hint_for_stacks: Some(
        "stacks stop in Java's methods; start java with -XX:+PreserveFramePointer",
    ),
};
