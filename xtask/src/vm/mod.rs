//! Runs the end-to-end tests in QEMU guests, which need no KVM and get no network.

mod debian;
mod image;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::install::{self, Package};
use crate::shell::{side_by_side, target_dir};

/// The guest's last words, before its tests' exit status.
const STATUS: &str = "rperf guest status: ";

/// Seconds after which a guest is taken to hang.
const PATIENCE: &str = "3600";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Guest {
    #[value(name = "x86_64", alias = "x86-64", alias = "amd64")]
    X86,
    #[value(name = "aarch64", alias = "arm64")]
    Arm,
}

impl Guest {
    pub const ALL: [Self; 2] = [Self::X86, Self::Arm];

    /// As Rust, gcc and QEMU name it.
    pub fn architecture(self) -> &'static str {
        match self {
            Self::X86 => "x86_64",
            Self::Arm => "aarch64",
        }
    }

    pub fn is_foreign(self) -> bool {
        self.architecture() != std::env::consts::ARCH
    }

    pub fn compiler(self) -> String {
        if self.is_foreign() {
            format!("{}-linux-gnu-gcc", self.architecture())
        } else {
            "gcc".to_owned()
        }
    }

    pub fn debian_architecture(self) -> &'static str {
        match self {
            Self::X86 => "amd64",
            Self::Arm => "arm64",
        }
    }

    pub fn compiler_package(self) -> Package {
        match self {
            _ if !self.is_foreign() => install::GCC,
            Self::X86 => Package {
                name: "crossbuild-essential-amd64",
                check: "echo '#include <stdio.h>' | x86_64-linux-gnu-g++ -E -",
            },
            Self::Arm => Package {
                name: "crossbuild-essential-arm64",
                check: "echo '#include <stdio.h>' | aarch64-linux-gnu-g++ -E -",
            },
        }
    }

    pub fn packages(self) -> Vec<Package> {
        let qemu = match self {
            Self::X86 => Package { name: "qemu-system-x86", check: "qemu-system-x86_64 --version" },
            Self::Arm => {
                Package { name: "qemu-system-arm", check: "qemu-system-aarch64 --version" }
            }
        };
        let cpio = Package { name: "cpio", check: "cpio --version" };
        vec![qemu, cpio, install::MAKE, self.compiler_package()]
    }
}

/// A guest that is ready to boot.
pub struct Machine {
    guest: Guest,
    kernel: PathBuf,
    image: PathBuf,
}

pub fn prepare(guest: Guest, filters: &[String]) -> Result<Machine> {
    install::packages(&guest.packages())?;
    let folder = target_dir().join("vm").join(guest.architecture());
    let system = debian::fetch(guest, &folder.join("debian"))?;
    let image = image::build(guest, &system, &folder, filters)?;
    Ok(Machine { guest, kernel: system.kernel, image })
}

/// Each takes one core, and its clock does not feel the others.
pub fn run(machines: &[Machine]) -> Result<()> {
    side_by_side(machines, boot).map(drop)
}

fn boot(Machine { guest, kernel, image }: &Machine) -> Result<()> {
    let name = guest.architecture();
    let (machine, console) = match guest {
        Guest::X86 => ("-cpu max,-la57", "ttyS0"),
        // It signs return addresses, by a cipher that is quick to emulate.
        Guest::Arm => ("-M virt -cpu max,pmu=on,pauth-impdef=on,sve=off", "ttyAMA0"),
    };
    eprintln!("xtask: booting the {name} guest");
    let mut qemu = Command::new("timeout")
        .args(["--foreground", PATIENCE, &format!("qemu-system-{name}")])
        .args(machine.split(' '))
        // The guest's clock is its count of instructions, so the host's load changes no figure.
        .args("-icount shift=2,sleep=off -smp 2 -m 1024 -nic none -no-reboot".split(' '))
        .args("-display none -monitor none -serial stdio -kernel".split(' '))
        .arg(kernel)
        .arg("-initrd")
        .arg(image)
        // The second CPU is offline, until a test wants it.
        .args(["-append", &format!("console={console} quiet panic=-1 maxcpus=1")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start QEMU")?;
    let mut status = None;
    for line in BufReader::new(qemu.stdout.take().context("QEMU has no output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        println!("{name}: {line}");
        status = status.or(line.strip_prefix(STATUS).map(str::to_owned));
    }
    qemu.wait()?;
    let status = status.with_context(|| format!("the {name} guest ended before its tests did"))?;
    ensure!(status == "0", "tests failed in the {name} guest");
    Ok(())
}
