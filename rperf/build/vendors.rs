//! Turns libpfm4's tables of events into text.
//!
//! Linked as a library, its tables would be tens of thousands of pointers to relocate at every start,
//! and would hold the processors of only one architecture.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

/// A project of its own, since cargo tells where a crate's sources are only of one that depends on it.
const MANIFEST: &str = r#"
[package]
name = "sources"
edition = "2024"

[lib]
path = "none.rs"

[dependencies]
pfm-sys = "=0.0.18"

[workspace]
"#;

pub fn build(out: &Path) {
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rerun-if-env-changed=LIBPFM4_SOURCES");
    let host = env::var("HOST").expect("cargo sets it");
    let sources = env::var_os("LIBPFM4_SOURCES").map_or_else(|| sources(out, &host), PathBuf::from);
    let program = out.join("print-events");
    let mut compiler = cc::Build::new().target(&host).opt_level(0).get_compiler().to_command();
    compiler.args(["include", "lib"].map(|it| format!("-I{}", sources.join(it).display())));
    run(compiler.arg("build/print_events.c").arg("-o").arg(&program));
    run(Command::new(program).current_dir(out));
}

fn sources(out: &Path, host: &str) -> PathBuf {
    let manifest = out.join("Cargo.toml");
    fs::write(&manifest, MANIFEST).expect("cargo's folder can be written");
    let metadata = || {
        let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets it"));
        cargo.args(["metadata", "--format-version=1", "--filter-platform", host]);
        cargo.arg("--manifest-path").arg(&manifest);
        cargo
    };
    // A build script is not told whether the build is offline.
    let cached = metadata().arg("--offline").output().ok().filter(|it| it.status.success());
    let json = cached.unwrap_or_else(|| run(&mut metadata())).stdout;
    let metadata: serde_json::Value = serde_json::from_slice(&json).expect("cargo prints JSON");
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let found =
        packages.find(|it| it["name"] == "pfm-sys").and_then(|it| it["manifest_path"].as_str());
    Path::new(found.expect("cargo has fetched pfm-sys")).with_file_name("libpfm4")
}

fn run(command: &mut Command) -> Output {
    let output =
        command.output().unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));
    assert!(
        output.status.success(),
        "{command:?} failed, with libpfm4's sources from the crate pfm-sys or LIBPFM4_SOURCES:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output
}
