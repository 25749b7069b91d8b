//! Builds the eBPF objects, which are committed so that installing rperf needs only stable Rust.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::install;
use crate::shell::{files_below, read, root, run, target_dir};

/// Each architecture has one without the tracing programs, which would slow a profile's start.
const OBJECTS: [&str; 4] = ["x86_64", "x86_64-tracing", "aarch64", "aarch64-tracing"];
const TARGET: &str = "bpfel-unknown-none";

/// The digests of the objects and of what they were built from. Git keeps no file times.
const DIGESTS: &str = "rperf/bpf/SHA256SUMS";

pub fn rebuild() -> Result<()> {
    for name in OBJECTS {
        let object = root().join(committed(name));
        fs::copy(build(name)?, &object)?;
        eprintln!("xtask: wrote {}", object.display());
    }
    Ok(fs::write(root().join(DIGESTS), digests()?)?)
}

/// Lints the programs and builds them afresh, leaving the committed objects as they are.
pub fn check() -> Result<()> {
    for name in OBJECTS {
        run(bpf_cargo("clippy", name)?.arg("-Dwarnings"))?;
        build(name)?;
    }
    Ok(())
}

fn committed(name: &str) -> String {
    format!("rperf/bpf/{name}.o")
}

fn build(name: &str) -> Result<PathBuf> {
    run(&mut bpf_cargo("rustc", name)?)?;
    let dir = build_dir();
    let stripped = dir.join("stripped.o");
    let host_tools = PathBuf::from(read(Command::new("rustc").args(["--print", "target-libdir"]))?);
    let objcopy = || Command::new(host_tools.join("../bin/rust-objcopy"));
    let (built, extension) = (dir.join(TARGET).join("ebpf/librperf_ebpf.so"), dir.join("BTF.ext"));
    run(objcopy()
        .arg(format!("--dump-section=.BTF.ext={}", extension.display()))
        .args([&built, &stripped]))?;
    fs::write(&extension, without_lines(&fs::read(&extension)?).context(".BTF.ext is cut short")?)?;
    // DWARF was only needed to derive BTF.
    run(objcopy()
        .args(["--strip-debug", "--remove-section=.rel.BTF.ext"])
        .arg(format!("--update-section=.BTF.ext={}", extension.display()))
        .args([&built, &stripped]))?;
    Ok(stripped)
}

/// Keeps the functions of a `.BTF.ext`, which the kernel needs, and drops the source lines that follow
/// them. The loader would go through the lines of every program at each start.
fn without_lines(section: &[u8]) -> Option<Vec<u8>> {
    let word =
        |index: usize| Some(u32::from_le_bytes(*section.get(4 * index..)?.first_chunk()?) as usize);
    let (header, functions_end) = (word(1)?, word(2)? + word(3)?);
    let mut kept = section.get(..header + functions_end)?.to_vec();
    // The offset and the length of the lines, and of any later part.
    kept.get_mut(16..header)?.fill(0);
    Some(kept)
}

/// All objects share it, and so one build of `core`.
fn build_dir() -> PathBuf {
    target_dir().join("bpf")
}

fn bpf_cargo(subcommand: &str, name: &str) -> Result<Command> {
    let (architecture, part) = name.split_once('-').unzip();
    let (architecture, sources) = (architecture.unwrap_or(name), install::rust_sources()?);
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("neither CARGO_HOME nor HOME is set")?;
    let mut flags = vec![
        format!("-Clinker={}", install::bpf_linker()?.display()),
        "-Clink-arg=--btf".to_owned(),
        // Else each zeroing is a call that writes byte by byte.
        "-Clink-arg=--disable-expand-memcpy-in-order".to_owned(),
        // Version 3 has the atomic instructions.
        "-Ctarget-cpu=v3".to_owned(),
        remap(root(), "."),
        remap(&sources, "library"),
    ];
    // BTF has the name of each source file, which must not tell where the object was built.
    for registry in cargo_home.join("registry/src").read_dir().into_iter().flatten() {
        flags.push(remap(&registry?.path(), "crates"));
    }
    let mut command = install::cargo_with_sources(subcommand)?;
    command
        .args(["--locked", "--package", "rperf-ebpf", "--profile", "ebpf", "--target", TARGET])
        .arg("-Zbuild-std=core")
        .args(["--", &format!("--cfg=bpf_target_arch=\"{architecture}\"")])
        .args(part.map(|part| format!("--cfg={part}")))
        .env("AYA_BPF_TARGET_ARCH", architecture)
        .env("CARGO_TARGET_DIR", build_dir())
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(command)
}

fn remap(from: &Path, to: &str) -> String {
    format!("--remap-path-prefix={}={to}", from.display())
}

fn digests() -> Result<String> {
    let mut files = OBJECTS.map(|name| root().join(committed(name))).to_vec();
    for package in ["rperf-common", "rperf-ebpf"] {
        files.push(root().join(package).join("Cargo.toml"));
        let sources = files_below(&root().join(package).join("src"))?;
        files.extend(sources.into_iter().filter(|path| path.extension() == Some("rs".as_ref())));
    }
    let mut lines = String::new();
    for path in files {
        let digest = Sha256::digest(fs::read(&path)?);
        writeln!(lines, "{digest:x}  {}", path.strip_prefix(root())?.display())?;
    }
    Ok(lines)
}

/// Fails if the sources have changed since the committed objects were built.
pub fn ensure_current() -> Result<()> {
    ensure!(
        fs::read_to_string(root().join(DIGESTS))? == digests()?,
        "the eBPF objects are older than their sources: run `cargo xtask build-ebpf`"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn committed_objects_were_built_from_these_sources() {
        ensure_current().unwrap();
    }

    #[test]
    fn committed_objects_hold_no_absolute_path() {
        for name in OBJECTS {
            let object = fs::read(root().join(committed(name))).unwrap();
            let paths: Vec<_> =
                object.split(|&byte| byte == 0).filter(|text| text.ends_with(b".rs")).collect();
            assert!(!paths.is_empty());
            for path in paths {
                assert!(!path.starts_with(b"/"), "{}", String::from_utf8_lossy(path));
            }
        }
    }
}
