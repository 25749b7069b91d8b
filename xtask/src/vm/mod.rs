//! Runs the end-to-end tests in QEMU guests, which need no KVM and get no network.

mod debian;
mod guest;
mod image;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub use self::guest::Guest;
use self::image::STATUS;
use crate::install;
use crate::shell::{side_by_side, target_dir};

/// Seconds after which a guest is taken to hang.
const PATIENCE: &str = "3600";

/// The tests for which a guest gets Debian's Java and Node.
pub const JIT_TESTS: &str = "languages::java_and_node::";

/// A guest that is ready to boot.
pub struct Machine {
    guest: Guest,
    kernel: PathBuf,
    image: PathBuf,
}

pub fn prepare(guest: Guest, filters: &[String]) -> Result<Machine> {
    install::packages(&[&guest.packages()[..], &[install::SDT]].concat())?;
    let folder = target_dir().join("vm").join(guest.architecture());
    let system = debian::fetch(guest, &folder.join("debian"))?;
    let has_jits = filters.is_empty() || filters.iter().any(|it| it.contains("java_and_node"));
    let jits = has_jits.then(|| debian::fetch_jits(guest, &folder.join("debian"))).transpose()?;
    let image = image::build(guest, &system, jits.as_deref(), &folder, filters)?;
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
        .args("-icount shift=2,sleep=off -smp 2 -m 2048 -nic none -no-reboot".split(' '))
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
