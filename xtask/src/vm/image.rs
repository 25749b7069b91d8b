//! A guest's only file system: a shell, Python, rperf, the tests and their workloads.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::debian::System;
use super::guest::Guest;
use crate::install;
use crate::shell::{cargo, executable, read, root, run};

/// The guest's last words, before its tests' exit status.
pub const STATUS: &str = "rperf guest status: ";

const LIBRARIES: [&str; 3] = ["libc.so.6", "libm.so.6", "libgcc_s.so.1"];

/// A foreign guest spends less time in these than optimising them would take.
const SELDOM_RUN: [&str; 3] = ["blazesym", "cpp_demangle", "zstd-sys"];

const INIT: &str = "\
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts
mount -t devpts pts /dev/pts
mount -t cgroup2 cgroup /sys/fs/cgroup
# As any init system does. Until then, new cgroups lack even the perf_event controller.
echo +pids > /sys/fs/cgroup/cgroup.subtree_control
ln -s /proc/self/fd/1 /dev/stdout
chmod 1777 /tmp
export PATH=/bin RPERF=/bin/rperf CI=true
uname -srm
chosen() { xargs -0 /bin/tests --color never --nocapture \"$@\" < /filters; }
# Nothing can lift a lockdown, so its test is the last.
chosen --skip locked:: &&
    if chosen --list | grep -q locked::; then /bin/tests --color never --nocapture locked::; fi
";

/// Gives the path of the initramfs.
pub fn build(
    guest: Guest,
    system: &System,
    jits: Option<&Path>,
    folder: &Path,
    filters: &[String],
) -> Result<PathBuf> {
    let staging = tempfile::tempdir_in(folder)?;
    let tree = staging.path();
    for name in ["bin", "dev", "lib", "lib64", "proc", "sys", "tmp", "workloads"] {
        fs::create_dir(tree.join(name))?;
    }
    let [rperf, tests] = programs(guest)?;
    let files = [(&rperf, "bin/rperf"), (&tests, "bin/tests"), (&system.busybox, "bin/busybox")];
    for (from, to) in files {
        fs::copy(from, tree.join(to)).with_context(|| format!("cannot copy {}", from.display()))?;
    }
    run(Command::new("cp").args(&system.modules).arg(tree.join("workloads")))?;
    add_python(system, tree)?;
    jits.map(|jits| add_jits(jits, tree)).transpose()?;
    // Each copy of them takes the guest seconds.
    run(Command::new(guest.compiler().replace("gcc", "strip"))
        .args(["bin/rperf", "bin/tests"])
        .current_dir(tree))?;
    let loader = match guest {
        Guest::X86 => ("lib64", "ld-linux-x86-64.so.2"),
        Guest::Arm => ("lib", "ld-linux-aarch64.so.1"),
    };
    for (place, name) in LIBRARIES.map(|name| ("lib", name)).into_iter().chain([loader]) {
        let from = read(Command::new(guest.compiler()).arg(format!("-print-file-name={name}")))?;
        fs::copy(&from, tree.join(place).join(name))
            .with_context(|| format!("cannot copy {from}"))?;
    }
    run(Command::new("make")
        .args(["--silent", "--file"])
        .arg(root().join("tests/workloads/Makefile"))
        .arg(format!("CC={}", guest.compiler()))
        .current_dir(tree.join("workloads")))?;
    run(Command::new("cp").arg("-r").arg(root().join("tests/recordings")).arg(tree))?;
    fs::write(tree.join("filters"), filters.join("\0"))?;
    fs::write(tree.join("init"), format!("{INIT}echo {STATUS}$?\npoweroff -f\n"))?;
    for executable in [tree, &tree.join("init")] {
        fs::set_permissions(executable, fs::Permissions::from_mode(0o755))?;
    }

    let image = folder.join("initramfs");
    let pack = "find . | cpio --create --format newc --owner 0:0 --quiet";
    run(Command::new("sh").args(["-c", pack]).current_dir(tree).stdout(fs::File::create(&image)?))?;
    Ok(image)
}

fn add_python(system: &System, tree: &Path) -> Result<()> {
    let [python, expat, zlib, modules] = &system.python;
    let work = root().join("tests/workloads/scripts/work.py");
    for name in ["usr/bin", "usr/lib"] {
        fs::create_dir_all(tree.join(name))?;
    }
    let files = [
        (python, "usr/bin/python3"),
        (expat, "lib/libexpat.so.1"),
        (zlib, "lib/libz.so.1"),
        (&work, "workloads/work.py"),
    ];
    for (from, to) in files {
        fs::copy(from, tree.join(to)).with_context(|| format!("cannot copy {}", from.display()))?;
    }
    run(Command::new("cp").arg("-r").arg(modules).arg(tree.join("usr/lib")))
}

fn add_jits(jits: &Path, tree: &Path) -> Result<()> {
    let copy = "cd \"$JITS\" && cp -a --parents usr/lib/jvm usr/lib/*-linux-gnu usr/share/nodejs etc/java* etc/ssl \"$TREE\" && \
                cp usr/bin/node \"$TREE/bin\" && cd \"$TREE\" && ln -s /usr/lib/jvm/$(basename usr/lib/jvm/java-17-*)/bin/java bin && \
                cp \"$JITS\"/lib/*-linux-gnu/lib[dpr][lt]*.so.? lib && cp \"$SCRIPTS/work.cjs\" workloads && \
                javac --release 11 -d workloads \"$SCRIPTS/Work.java\"";
    let variables =
        [("JITS", jits), ("TREE", tree), ("SCRIPTS", &root().join("tests/workloads/scripts"))];
    run(Command::new("sh").args(["-c", copy]).envs(variables))
}

/// Builds rperf and the tests for the guest. With the host's profile and folder, the build scripts
/// and macros are compiled only once.
fn programs(guest: Guest) -> Result<[PathBuf; 2]> {
    const BUILD: &str = "build --locked --message-format json-render-diagnostics --workspace \
                         --bin rperf --test end-to-end --features rperf-tests/guest";
    let mut build = cargo(&format!("{BUILD} --profile tested"));
    if guest.is_foreign() {
        let target = format!("{}-unknown-linux-gnu", guest.architecture());
        build = install::cargo_for(&target, "tested", BUILD)?;
        build.arg(format!("--config=target.{target}.linker='{}'", guest.compiler()));
        build
            .args(SELDOM_RUN.map(|it| format!("--config=profile.tested.package.{it}.opt-level=0")));
    }
    let messages = read(build.stderr(Stdio::inherit()))?;
    Ok([executable(&messages, "rperf")?, executable(&messages, "end-to-end")?])
}
