//! A guest's kernel, shell and runtimes, from the host's Debian 12 archive. The host's own apt is left alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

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

/// The tree of Java, Node and all that they need.
pub fn fetch_jits(guest: Guest, folder: &Path) -> Result<PathBuf> {
    let unpacked = folder.join("jits");
    if !unpacked.exists() {
        eprintln!("xtask: downloading Debian's Java and Node into {}", unpacked.display());
        let archive = Archive::new(guest, folder)?;
        let install = "-qq install --download-only --no-install-recommends -t bookworm";
        run(archive.apt("apt-get").args(install.split(' ')).args([
            "openjdk-17-jre-headless",
            "libnode108",
            "nodejs",
        ]))?;
        archive.unpack(&unpacked)?;
    }
    Ok(unpacked)
}

fn download(guest: Guest, folder: &Path, unpacked: &Path) -> Result<()> {
    let architecture = guest.debian_architecture();
    eprintln!(
        "xtask: downloading Debian's {architecture} kernel, busybox and Python into {}",
        folder.display()
    );
    let archive = Archive::new(guest, folder)?;
    let pattern = format!(r"^linux-image-6\.1\.0-[0-9]+-cloud-{architecture}-unsigned$");
    let found = read(archive.apt("apt-cache").args(["search", "--names-only", &pattern]))?;
    let names = found.lines().filter_map(|line| line.split(' ').next());
    let kernel = names
        .max_by_key(|name| (name.len(), *name))
        .context("apt has no Linux 6.1: the guests need Debian 12's archive")?;
    run(archive.apt("apt-get").args(["-qq", "download", kernel]).args(PACKAGES))?;
    archive.unpack(unpacked)
}

/// An apt with lists and downloads of its own, for which nothing is installed.
struct Archive {
    guest: Guest,
    work: TempDir,
}

impl Archive {
    fn new(guest: Guest, folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let archive = Self { guest, work: tempfile::tempdir_in(folder)? };
        for name in ["lists/partial", "archives/partial"] {
            fs::create_dir_all(archive.work.path().join(name))?;
        }
        run(archive.apt("apt-get").args(["-qq", "update"]))?;
        Ok(archive)
    }

    fn apt(&self, program: &str) -> Command {
        let (architecture, place) = (self.guest.debian_architecture(), self.work.path().display());
        let mut apt = Command::new(program);
        apt.current_dir(&self.work).args([
            format!("-oAPT::Architecture={architecture}"),
            format!("-oAPT::Architectures={architecture}"),
            format!("-oDir::State::Lists={place}/lists"),
            format!("-oDir::Cache={place}"),
            "-oDir::State::status=/dev/null".to_owned(),
            "-oAPT::Sandbox::User=root".to_owned(),
        ]);
        apt
    }

    fn unpack(self, into: &Path) -> Result<()> {
        let (tree, files) = (self.work.path().join("tree"), files_below(self.work.path())?);
        for package in files.iter().filter(|path| path.extension() == Some("deb".as_ref())) {
            run(Command::new("dpkg").arg("-x").arg(package).arg(&tree))?;
        }
        if into.exists() {
            fs::remove_dir_all(into)?;
        }
        Ok(fs::rename(tree, into)?)
    }
}
