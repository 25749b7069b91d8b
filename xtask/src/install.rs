//! Installs what a task lacks, and says so first.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{as_root, cargo, read, root, run, succeeds, target_dir};

/// The last version that uses rustc's own LLVM, and so needs no other.
const BPF_LINKER_VERSION: &str = "0.10.4";

/// A Debian package, and a shell command that succeeds if what it gives is there already.
#[derive(Clone, Copy)]
pub struct Package {
    pub name: &'static str,
    pub check: &'static str,
}

pub const GCC: Package = Package { name: "gcc", check: "echo '#include <stdio.h>' | gcc -E -" };
pub const GXX: Package = Package { name: "g++", check: "g++ --version" };
pub const HEAPTRACK: Package = Package { name: "heaptrack", check: "heaptrack --version" };
pub const JQ: Package = Package { name: "jq", check: "jq --version" };
pub const MAKE: Package = Package { name: "make", check: "make --version" };
pub const RUNQLAT: Package =
    Package { name: "libbpf-tools", check: "PATH=$PATH:/usr/sbin runqlat --help" };
pub const SDT: Package =
    Package { name: "systemtap-sdt-dev", check: "echo '#include <sys/sdt.h>' | gcc -E -" };
pub const STRACE: Package = Package { name: "strace", check: "strace -V" };
pub const PERF: Package = Package { name: "linux-perf", check: "perf --version" };

pub const CHROMIUM: Package = Package { name: "chromium", check: "chromium --version" };
const NPM: Package = Package { name: "npm", check: "npm --version" };

/// The programs that are profiled, and the names of the C library's entry code.
pub const PROFILED: &[Package] = &[
    Package { name: "default-jdk-headless", check: "jdeps --version" },
    Package { name: "git", check: "/usr/bin/git --version" },
    Package { name: "libc6-dbg", check: "! command -v dpkg || dpkg -s libc6-dbg" },
    Package { name: "nodejs", check: "node --version" },
    Package { name: "perl", check: "perl -v" },
    Package { name: "python3", check: "/usr/bin/python3 -m timeit -n 1" },
    Package { name: "xz-utils", check: "xz --version" },
];

pub fn packages(wanted: &[Package]) -> Result<()> {
    let missing: Vec<&str> = wanted
        .iter()
        .filter(|package| !succeeds(Command::new("sh").args(["-c", package.check])))
        .map(|package| package.name)
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    ensure!(
        succeeds(Command::new("apt-get").arg("--version")),
        "install your distribution's equivalent of these Debian packages: {names}"
    );
    eprintln!("xtask: installing with apt-get: {names}");
    run(as_root("apt-get").args(["update", "-qq"]))?;
    run(as_root("env")
        .args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qq", "--yes"])
        .arg("--no-install-recommends")
        .args(missing))
}

/// The tools for the page's script, and the library that drives a browser.
pub fn node_packages() -> Result<()> {
    let npm = |args: &str| {
        let mut command = Command::new("npm");
        command.args(args.split(' ')).current_dir(root());
        command
    };
    packages(&[NPM])?;
    if !succeeds(&mut npm("ls")) {
        eprintln!("xtask: installing with npm into node_modules");
        run(&mut npm("ci --silent --no-audit --no-fund"))?;
    }
    Ok(())
}

/// Makes sure of a cargo subcommand that comes as a rustup component.
pub fn component(subcommand: &str, name: &str) -> Result<()> {
    if !succeeds(cargo(subcommand).arg("--version")) {
        eprintln!("xtask: installing with rustup: {name}");
        run(Command::new("rustup").args(["component", "add", name]))?;
    }
    Ok(())
}

pub fn rust_version() -> Result<String> {
    let line = read(Command::new("rustc").arg("--version"))?;
    Ok(line.split(' ').nth(1).context("rustc printed no version")?.to_owned())
}

/// Tools are tied to one compiler, so each has its own folder.
fn tools_dir() -> Result<PathBuf> {
    Ok(target_dir().join("tools").join(rust_version()?))
}

/// Gives the path of the linker for eBPF objects.
pub fn bpf_linker() -> Result<PathBuf> {
    let dir = tools_dir()?;
    let linker = dir.join("bin/bpf-linker");
    if !linker.exists() {
        eprintln!("xtask: installing bpf-linker {BPF_LINKER_VERSION} into {}", dir.display());
        // Its work is done in LLVM, so it need not be optimised itself.
        run(cargo("install --quiet --locked --debug bpf-linker --version")
            .args([BPF_LINKER_VERSION, "--root"])
            .arg(&dir)
            .env_remove("CARGO_TARGET_DIR"))?;
    }
    Ok(linker)
}

/// Gives the folder of the standard library's sources, from rustup or else from conda-forge.
pub fn rust_sources() -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let sysroot = PathBuf::from(read(Command::new("rustc").args(["--print", "sysroot"]))?);
    let conda = tools_dir()?.join("rust-src");
    let found =
        || [&sysroot, &conda].map(|dir| dir.join(LIBRARY)).into_iter().find(|dir| dir.exists());
    if found().is_none() {
        eprintln!("xtask: installing with rustup: rust-src");
        if !succeeds(Command::new("rustup").args(["component", "add", "rust-src"])) {
            eprintln!(
                "xtask: rustup could not; installing it from conda-forge into {}",
                conda.display()
            );
            run(from_conda(&conda).args(["--no-deps", &format!("rust-src={}", rust_version()?)]))
            .context("get the standard library's sources with `rustup component add rust-src`")?;
        }
    }
    found().context("rust-src was installed, but its `library` folder is missing")
}

/// A cargo that builds for `target`. The standard library comes from rustup, or else is built from
/// its sources.
pub fn cargo_for(target: &str, profile: &str, args: &str) -> Result<Command> {
    let args = format!("{args} --profile {profile} --target {target}");
    let library =
        read(Command::new("rustc").args(["--print", "target-libdir", "--target", target]))?;
    if Path::new(&library).exists() {
        return Ok(cargo(&args));
    }
    eprintln!("xtask: installing with rustup: the standard library for {target}");
    if succeeds(Command::new("rustup").args(["target", "add", target])) {
        return Ok(cargo(&args));
    }
    eprintln!("xtask: rustup could not; building it from its sources");
    let mut command = cargo_with_sources(&args)?;
    // In the usual folder, the unstable cargo would have the host's dependencies built again.
    command.arg("-Zbuild-std").env("CARGO_TARGET_DIR", target_dir().join("build-std"));
    for package in ["core", "alloc", "std"] {
        command.arg(format!("--config=profile.{profile}.package.{package}.opt-level=2"));
    }
    Ok(command)
}

/// A Python that has `-X perf`.
pub fn python_with_perf() -> Result<Option<PathBuf>> {
    let check = "import sys; assert sys.is_stack_trampoline_active()";
    own_or_condas("python3", &["-Xperf", "-c", check], "python=3.12")
}

/// Python's newest version. That module came with 3.15.
pub fn new_python() -> Result<Option<PathBuf>> {
    own_or_condas("python3.15", &["-c", "import profiling"], "python=3.15")
}

/// A Java that has virtual threads. That module came with 22.
pub fn new_java() -> Result<Option<PathBuf>> {
    own_or_condas("java", &["--describe-module", "jdk.graal.compiler"], "openjdk=25")
}

/// The last TypeScript compiler that runs on Node.
pub fn tsc_in_javascript() -> Result<PathBuf> {
    let folder = target_dir().join("tools/typescript");
    let tsc = folder.join("node_modules/typescript/bin/tsc");
    if !tsc.exists() {
        eprintln!("xtask: installing TypeScript 5 with npm into {}", folder.display());
        run(Command::new("npm")
            .args(["install", "--silent", "--no-audit", "typescript@5.9.3", "--prefix"])
            .arg(&folder))?;
    }
    Ok(tsc)
}

/// The folder of Wasmtime's own package for Python.
pub fn wasmtime() -> Result<PathBuf> {
    from_pypi("wasmtime", "wasmtime==51.0.0")
}

/// A folder for `PYTHONPATH`, with the classes that OpenTelemetry generates from its protocol.
pub fn otlp_classes() -> Result<PathBuf> {
    from_pypi("opentelemetry", "opentelemetry-proto==1.46.2")
}

fn from_pypi(module: &str, package: &str) -> Result<PathBuf> {
    let folder = target_dir().join("tools").join(module);
    if !folder.join(module).exists() {
        packages(&[Package { name: "python3-pip", check: "python3 -m pip --version" }])?;
        eprintln!("xtask: installing {package} with pip into {}", folder.display());
        run(Command::new("python3")
            .args(["-m", "pip", "install", "--quiet", package, "--target"])
            .arg(&folder))?;
    }
    Ok(folder)
}

pub fn inferno() -> Result<PathBuf> {
    let dir = tools_dir()?;
    let collapser = dir.join("bin/inferno-collapse-perf");
    if !collapser.exists() {
        let install = "install --quiet --locked inferno --bin inferno-collapse-perf --root";
        run(cargo(install).arg(&dir).env_remove("CARGO_TARGET_DIR"))?;
    }
    Ok(collapser)
}

/// `py-spy` or `rbspy`.
pub fn peer(name: &str) -> Result<Option<PathBuf>> {
    own_or_condas(name, &["--version"], name)
}

/// A Go whose binaries are laid out otherwise than those of Debian 12's. That package came with Go 1.26.
pub fn new_go() -> Result<Option<PathBuf>> {
    own_or_condas("go", &["list", "crypto/hpke"], "go-nocgo=1.26")
}

/// A perf that knows Zen 4.
pub fn new_perf() -> Result<Option<PathBuf>> {
    own_or_condas("perf", &["list", "--json", "sw"], "linux-perf=6.3")
}

/// The machine's own program if it succeeds with `check`, or else conda-forge's if there is micromamba.
fn own_or_condas(program: &str, check: &[&str], package: &str) -> Result<Option<PathBuf>> {
    let conda = target_dir().join("tools").join(program);
    let candidates = [PathBuf::from(program), conda.join("bin").join(program)];
    let found = || candidates.iter().find(|path| succeeds(Command::new(path).args(check))).cloned();
    if found().is_none() && succeeds(Command::new("micromamba").arg("--version")) {
        eprintln!("xtask: installing {package} from conda-forge into {}", conda.display());
        run(from_conda(&conda).arg(package))?;
    }
    Ok(found())
}

/// The machine's own program, or else that of a Debian package. The package is only unpacked, since
/// installing it would start a server.
pub fn server(package: &str, path: &str, version_flag: &str) -> Result<PathBuf> {
    let folder = target_dir().join("tools").join(package);
    let candidates = [Path::new("/").join(path), folder.join(path)];
    if let Some(found) =
        candidates.iter().find(|path| succeeds(Command::new(path).arg(version_flag)))
    {
        return Ok(found.clone());
    }
    eprintln!("xtask: unpacking Debian's {package} into {}", folder.display());
    std::fs::create_dir_all(&folder)?;
    let download = format!("apt-get download -qq {package}");
    if !succeeds(Command::new("sh").args(["-c", &download]).current_dir(&folder)) {
        run(as_root("apt-get").args(["update", "-qq"]))?;
        run(Command::new("sh").args(["-c", &download]).current_dir(&folder))?;
    }
    run(Command::new("sh").args(["-c", "dpkg -x *.deb . && rm *.deb"]).current_dir(&folder))?;
    Ok(folder.join(path))
}

pub fn from_conda(folder: &Path) -> Command {
    let mut command = Command::new("micromamba");
    command.args(["create", "--quiet", "--yes", "-c", "conda-forge", "-p"]).arg(folder);
    command
}

/// A cargo that takes `-Zbuild-std`, which a stable one does only when told these.
pub fn cargo_with_sources(args: &str) -> Result<Command> {
    let mut command = cargo(args);
    command.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_sources()?);
    Ok(command)
}
