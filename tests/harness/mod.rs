//! A folder to work in, the workloads, and rperf.

mod annotation;
mod container;
mod counts;
mod failures;
mod histograms;
mod near;
mod process;
pub mod programs;
mod report;
mod steal;
mod terminal;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use tempfile::TempDir;

pub use self::annotation::Annotation;
pub use self::container::Container;
pub use self::counts::Counts;
pub use self::histograms::Histograms;
pub use self::near::assert_near;
pub use self::process::{Finished, Running};
pub use self::report::{Folded, Report, Row};
pub use self::steal::{Steal, idle_seconds};
pub use self::terminal::Terminal;

/// Ends a test that this machine cannot run, and says why. In CI that is a failure.
macro_rules! require {
    ($condition:expr, $reason:literal) => {
        if !$condition {
            assert!(std::env::var_os("CI").is_none(), "this test needs {}", $reason);
            // Not `eprintln!`, which the test runner hides.
            let note = format!("skipped, for want of {}\n", $reason);
            std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
            return;
        }
    };
}

const NOBODY: u32 = 65534;

static RPERF: LazyLock<PathBuf> = LazyLock::new(|| {
    env::var_os("RPERF").map_or_else(
        || {
            let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
            let mut build = Command::new(env!("CARGO"));
            build.args(["build", "--release", "--package", "rperf", "--target-dir", "target"]);
            assert!(build.current_dir(&root).status().unwrap().success());
            root.join("target/release/rperf")
        },
        PathBuf::from,
    )
});

/// Tests take turns, since some need an idle CPU and others look at the whole machine.
static TURN: Mutex<()> = Mutex::new(());

pub struct Lab {
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Lab {
    pub fn new() -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        assert!(nix::unistd::geteuid().is_root(), "these tests need root: run `cargo xtask test`");
        failures::tell_at_once();
        Steal::start_test();
        Self { folder: tempfile::tempdir().unwrap(), _turn: turn }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The JSON that a page holds.
    pub fn page_data(&self, name: &str) -> String {
        // That is how gzip starts, in Base64.
        self.run(&format!("grep -o 'H4sI[A-Za-z0-9+/=]*' {name} | base64 -d | zcat"))
            .succeeds()
            .stdout
    }

    /// The names in the folder, sorted.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Builds a workload of the `Makefile`. A guest has them built.
    pub fn build(&self, name: &str) -> &Self {
        let make = if cfg!(feature = "guest") {
            "cp /workloads/$0 ."
        } else {
            "make -sf \"$WORKLOADS/Makefile\" $0"
        };
        self.run(&make.replace("$0", name)).succeeds();
        self
    }

    /// Copies one of the committed recordings into the folder, under that name.
    pub fn with_fixture(&self, name: &str) -> &Self {
        let folder =
            if cfg!(feature = "guest") { "/recordings" } else { "$WORKLOADS/../recordings" };
        self.run(&format!("cp \"{folder}/{name}.data\" {name}")).succeeds();
        self
    }

    pub fn compile(&self, compiler: &str, source: &str, flags: &str) -> &Self {
        let choices = format!("CC={compiler} SOURCE={source} FLAGS='{flags}'");
        self.run(&format!("make -sf \"$WORKLOADS/Makefile\" custom {choices}")).succeeds();
        self
    }

    /// A line for the shell, in the folder. `rperf` in it is the binary under test.
    pub fn shell(&self, line: &str) -> Command {
        let paths = env::var_os("PATH").unwrap();
        let paths =
            [RPERF.parent().unwrap().to_owned()].into_iter().chain(env::split_paths(&paths));
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(self.folder.path())
            .env("PATH", env::join_paths(paths).unwrap())
            .env("WORKLOADS", Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads"))
            .env("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"))
            .env("LC_ALL", "C")
            .env_remove("SUDO_UID")
            .env_remove("DEBUGINFOD_URLS")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Finished {
        Running::start(self.shell(line)).finish()
    }

    /// Runs a line with no privilege. rperf is `./rperf` in it.
    pub fn run_as_nobody(&self, line: &str) -> Finished {
        self.run("chmod 777 .; cp \"$(command -v rperf)\" .").succeeds();
        let mut command = self.shell(line);
        command.uid(NOBODY).gid(NOBODY);
        Running::start(command).finish()
    }

    /// Starts one program, which takes the shell's place.
    pub fn start(&self, line: &str) -> Running {
        Running::start(self.shell(&format!("exec {line}")))
    }

    pub fn start_as_nobody(&self, line: &str) -> Running {
        let mut command = self.shell(&format!("exec {line}"));
        command.uid(NOBODY).gid(NOBODY);
        Running::start(command)
    }

    /// Runs `rperf profile` to its end, with JSON on standard output.
    pub fn profile(&self, args: &str) -> Report {
        self.run(&format!("rperf profile --format json {args}")).succeeds().report()
    }

    /// Runs `rperf report`, with JSON on standard output.
    pub fn report(&self, args: &str) -> Report {
        self.run(&format!("rperf report --format json {args}")).succeeds().report()
    }

    pub fn annotate(&self, args: &str) -> Annotation {
        Annotation::parse(
            &self.run(&format!("rperf annotate --format json {args}")).succeeds().stdout,
        )
    }

    /// Runs `rperf hist` to its end, with JSON on standard output.
    pub fn hist(&self, args: &str) -> Histograms {
        Histograms::parse(&self.run(&format!("rperf hist --format json {args}")).succeeds().stdout)
    }

    pub fn folded(&self, args: &str) -> Folded {
        Folded::parse(&self.run(&format!("rperf profile --format folded {args}")).succeeds().stdout)
    }

    /// Starts `rperf profile`, with JSON on standard output, and waits until it samples.
    pub fn attach(&self, args: &str) -> Running {
        let mut rperf = self.start(&format!("rperf profile -v --format json {args}"));
        rperf.await_stderr("rperf: sampling");
        rperf
    }

    /// The kernel frees some only after a grace period.
    #[track_caller]
    pub fn assert_gone(&self, objects: &[String]) {
        let list = objects.iter().map(|it| format!("'{it}'")).collect::<Vec<_>>().join(" ");
        self.run(&format!(
            "PATH=$PATH:/usr/sbin; bpftool version || exit; for it in {list}; do tries=0; \
             while bpftool $it; do sleep 0.1; [ $((tries += 1)) -lt 100 ] || exit; done; done"
        ))
        .succeeds();
    }

    /// Runs `rperf stat` to its end.
    pub fn stat(&self, args: &str) -> Counts {
        self.run(&format!("rperf stat -j {args}")).succeeds().counts()
    }

    /// Starts `rperf stat`, and waits until it counts.
    pub fn attach_stat(&self, args: &str) -> Running {
        let mut rperf = self.start(&format!("rperf stat -v -j {args}"));
        rperf.await_stderr("rperf: counting");
        rperf
    }
}

/// The CPUs that the tests may use.
pub fn cpus() -> Vec<usize> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap();
    (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu).unwrap()).collect()
}
