//! Builds the library that `--memory` preloads into a command. It is C for the sake of thread-local
//! variables and weak references without a standard library, which stable Rust lacks.

use std::env;
use std::path::Path;

const SOURCES: [&str; 3] = ["preload/heap.c", "preload/exec.c", "preload/next.c"];

/// It links to no C library, so that it serves programs of any.
const FLAGS: &str = "-std=gnu11 -O2 -g0 -Wall -Wextra -shared -fPIC -nostdlib -fno-builtin -fno-lto \
                     -fvisibility=hidden -fno-stack-protector -U_FORTIFY_SOURCE \
                     -fasynchronous-unwind-tables -ftls-model=initial-exec \
                     -Wl,-z,now,-z,separate-code,-z,noexecstack,--eh-frame-hdr,--hash-style=gnu";

pub fn build(out: &Path) {
    println!("cargo::rerun-if-changed=preload");
    let library = out.join("preload.so");
    let mut compiler = cc::Build::new().get_compiler().to_command();
    if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|it| it == "aarch64") {
        compiler.arg("-mno-outline-atomics");
    }
    let status = compiler.args(FLAGS.split(' ')).args(SOURCES).arg("-o").arg(library).status();
    assert!(status.is_ok_and(|it| it.success()), "{compiler:?} failed");
}
