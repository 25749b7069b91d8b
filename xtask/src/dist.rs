//! A static binary and a Debian package for each architecture.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::install::{self, Package};
use crate::shell::{executable, read, root, run, target_dir};
use crate::vm::Guest;

const VERSION: &str = env!("CARGO_PKG_VERSION");

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/rperf"),
    ("zsh", "zsh/vendor-completions/_rperf"),
    ("fish", "fish/vendor_completions.d/rperf.fish"),
];

const SETTINGS: &str = "etc/default/rperf";

const DESCRIPTION: &str = "\
Section: devel
Priority: optional
Maintainer: The rperf project
Description: Linux profiler with perf's flags that adds up samples in the kernel
 rperf gives whole call stacks with names, also on binaries without frame
 pointers, at little cost and in a small file.
";

pub fn run_for(machines: &[Guest]) -> Result<()> {
    let mut packages = vec![Package { name: "dpkg", check: "dpkg-deb --version" }];
    packages.extend(machines.iter().map(|machine| machine.compiler_package()));
    install::packages(&packages)?;
    let folder = target_dir().join("packages");
    fs::create_dir_all(&folder)?;
    let binaries: Vec<PathBuf> = machines.iter().map(|&it| build(it)).collect::<Result<_>>()?;
    let native = machines.iter().zip(&binaries).find(|(machine, _)| !machine.is_foreign());
    let native = native.map_or_else(crate::shell::build_rperf, |(_, binary)| Ok(binary.clone()))?;
    let tree = tempfile::tempdir_in(&folder)?;
    fill(tree.path(), &native)?;
    for (machine, binary) in machines.iter().zip(binaries) {
        let (own, debians) = (machine.architecture(), machine.debian_architecture());
        fs::copy(&binary, folder.join(format!("rperf-{VERSION}-{own}-linux")))?;
        fs::copy(&binary, tree.path().join("usr/bin/rperf"))?;
        let control =
            format!("Package: rperf\nVersion: {VERSION}\nArchitecture: {debians}\n{DESCRIPTION}");
        fs::write(tree.path().join("DEBIAN/control"), control)?;
        run(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(tree.path()))?;
        run(Command::new("dpkg-deb")
            .args(["--root-owner-group", "--build"])
            .arg(tree.path())
            .arg(&folder))?;
    }
    Ok(())
}

fn build(machine: Guest) -> Result<PathBuf> {
    const BUILD: &str = "build --locked --package rperf --message-format json-render-diagnostics";
    let target = format!("{}-unknown-linux-gnu", machine.architecture());
    let mut command = install::cargo_for(&target, "dist", BUILD)?;
    // The binary is to tell nothing of the machine that built it.
    let home = std::env::home_dir().context("there is no home folder")?;
    let hidden =
        [home.as_path(), root()].map(|path| format!("--remap-path-prefix={}=", path.display()));
    let flags = [
        "-Ctarget-feature=+crt-static",
        &format!("-Clinker={}", machine.compiler()),
        &hidden[0],
        &hidden[1],
    ];
    command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).stderr(Stdio::inherit());
    executable(&read(&mut command)?, "rperf")
}

/// Puts all but the binary into a package's tree.
fn fill(tree: &Path, rperf: &Path) -> Result<()> {
    let share = tree.join("usr/share");
    let (manual, docs) = (share.join("man/man1"), share.join("doc/rperf"));
    for folder in [&manual, &docs, &tree.join("usr/bin"), &tree.join("DEBIAN")] {
        fs::create_dir_all(folder)?;
    }
    std::os::unix::fs::symlink("rperf", tree.join("usr/bin/cargo-rperf"))?;
    run(Command::new(rperf).arg("manual").arg(&manual))?;
    run(Command::new("gzip").arg("-9nr").arg(&manual))?;
    for (shell, place) in COMPLETIONS {
        let place = share.join(place);
        fs::create_dir_all(place.parent().unwrap_or(tree))?;
        fs::write(place, read(Command::new(rperf).args(["completions", shell]))? + "\n")?;
    }
    // Nothing enables the unit, so it is off until its owner has named a store.
    for (file, place) in
        [("rperf.service", "usr/lib/systemd/system/rperf.service"), ("rperf.default", SETTINGS)]
    {
        let place = tree.join(place);
        fs::create_dir_all(place.parent().unwrap_or(tree))?;
        fs::copy(root().join("rperf/package").join(file), place)?;
    }
    fs::write(tree.join("DEBIAN/conffiles"), format!("/{SETTINGS}\n"))?;
    let texts = ["-r", "README.md", "LICENSE-MIT", "LICENSE-APACHE", "docs"];
    run(Command::new("cp").args(texts).arg(docs).current_dir(root()))
}
