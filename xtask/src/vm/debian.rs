//! A guest's kernel, shell and Python, from the host's Debian 12 archive. The host's own apt is left alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::guest::Guest;
use crate::shell::{files_below, read, run};

const PYTHON: &str = "usr/bin/python3.11";

const PACKAGES: [&str; 5] =
    ["busybox-static", "python3.11-minimal", "libpython3.11-minimal", "libexpat1", "zlib1g"];

pub struct System {
    pub kernel: PathBuf,
    pub busybox: PathBuf,
    pub modules: Vec<PathBuf>,
    /// Python, the libraries that it needs beyond the C library, and the folder of its modules.
    pub python: [PathBuf; 4],
}

pub fn fetch(guest: Guest, folder: &Path) -> Result<System> {
    let unpacked = folder.join("unpacked");
    if !unpacked.join(PYTHON).exists() {
        download(guest, folder, &unpacked)?;
    }
    let files = files_below(&unpacked)?;
    let find = |start: &str| {
        let is_it = |path: &&PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start))
        };
        files
            .iter()
            .find(is_it)
            .cloned()
            .with_context(|| format!("no {start} in {}", unpacked.display()))
    };
    // The first is a RAM disk's driver. QEMU emulates AMD's virtualisation.
    let modules: &[&str] = match guest {
        Guest::X86 => &["brd.ko", "overlay.ko", "irqbypass.ko", "kvm.ko", "kvm-amd.ko"],
        Guest::Arm => &["brd.ko", "overlay.ko"],
    };
    Ok(System {
        kernel: find("vmlinuz-")?,
        modules: modules.iter().map(|name| find(name)).collect::<Result<_>>()?,
        busybox: unpacked.join("bin/busybox"),
        python: [
            unpacked.join(PYTHON),
            find("libexpat.so.1.")?,
            find("libz.so.1.")?,
            unpacked.join("usr/lib/python3.11"),
        ],
    })
}

fn download(guest: Guest, folder: &Path, unpacked: &Path) -> Result<()> {
    let architecture = guest.debian_architecture();
    eprintln!(
        "xtask: downloading Debian's {architecture} kernel, busybox and Python into {}",
        folder.display()
    );
    fs::create_dir_all(folder)?;
    let work = tempfile::tempdir_in(folder)?;
    fs::create_dir(work.path().join("partial"))?;
    let apt = |program: &str| {
        let mut apt = Command::new(program);
        let place = work.path().display();
        apt.current_dir(&work).args([
            format!("-oAPT::Architecture={architecture}"),
            format!("-oAPT::Architectures={architecture}"),
            format!("-oDir::State::Lists={place}"),
            format!("-oDir::Cache={place}"),
            "-oDir::State::status=/dev/null".to_owned(),
            "-oAPT::Sandbox::User=root".to_owned(),
        ]);
        apt
    };
    run(apt("apt-get").args(["-qq", "update"]))?;
    let pattern = format!(r"^linux-image-6\.1\.0-[0-9]+-cloud-{architecture}-unsigned$");
    let found = read(apt("apt-cache").args(["search", "--names-only", &pattern]))?;
    let names = found.lines().filter_map(|line| line.split(' ').next());
    let kernel = names
        .max_by_key(|name| (name.len(), *name))
        .context("apt has no Linux 6.1: the guests need Debian 12's archive")?;
    run(apt("apt-get").args(["-qq", "download", kernel]).args(PACKAGES))?;
    let tree = work.path().join("tree");
    for package in
        files_below(work.path())?.iter().filter(|path| path.extension() == Some("deb".as_ref()))
    {
        run(Command::new("dpkg").arg("-x").arg(package).arg(&tree))?;
    }
    if unpacked.exists() {
        fs::remove_dir_all(unpacked)?;
    }
    Ok(fs::rename(tree, unpacked)?)
}
