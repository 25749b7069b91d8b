//! Every check and test.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use nix::unistd::gettid;

use crate::install::{self, Package};
use crate::shell::{self, both, cargo, files_below, is_root, root, target_dir};
use crate::vm::{self, Guest};
use crate::{ebpf, layout};

const PACKAGES: &[Package] = &[
    install::CHROMIUM,
    install::GCC,
    install::GXX,
    install::HEAPTRACK,
    install::JQ,
    install::MAKE,
    install::PERF,
    install::RUNQLAT,
    install::SDT,
    install::STRACE,
    Package { name: "binutils", check: "strip --version && ld.gold --version" },
    Package { name: "bolt-16", check: "test -x /usr/lib/llvm-16/bin/llvm-bolt" },
    Package { name: "libbolt-16-dev", check: "test -e /usr/lib/llvm-16/lib/libbolt_rt_hugify.a" },
    Package { name: "erlang-base", check: "command -v erlc" },
    Package { name: "ocaml-nox", check: "ocamlopt -version" },
    Package { name: "libboost-context-dev", check: "test -e /usr/include/boost/context/fiber.hpp" },
    Package { name: "apache2-utils", check: "ab -V" },
    Package { name: "gunicorn", check: "/usr/bin/python3 -c 'import gunicorn'" },
    Package { name: "python3-flask", check: "/usr/bin/python3 -c 'import flask'" },
    Package { name: "python3-greenlet", check: "/usr/bin/python3 -c 'import greenlet'" },
    Package { name: "python3-dev", check: "/usr/bin/python3-config --includes" },
    Package { name: "php-xml", check: "/usr/bin/php --ri xml" },
    Package { name: "puma", check: "puma --version" },
    Package { name: "ruby-rack", check: "/usr/bin/ruby -rrack -e 0" },
    Package { name: "postgresql-client-15", check: "psql --version" },
    Package { name: "libjemalloc2", check: "ls /usr/lib/*/libjemalloc.so.2" },
    Package { name: "libpfm4-dev", check: "test -e /usr/include/perfmon/pfmlib.h" },
    Package { name: "zstd", check: "zstd --version" },
    Package { name: "procps", check: "pgrep --version" },
    Package { name: "bpftool", check: "PATH=$PATH:/usr/sbin bpftool version" },
    Package { name: "time", check: "test -x /usr/bin/time" },
    Package { name: "debuginfod", check: "debuginfod --version" },
    Package { name: "dwz", check: "dwz --version" },
    Package { name: "fish", check: "fish --version" },
    Package { name: "zsh", check: "zsh --version" },
    Package { name: "iproute2", check: "ip -V" },
    Package { name: "gdb", check: "gdb --version" },
    Package { name: "openssl", check: "openssl version" },
    Package { name: "lld", check: "ld.lld --version" },
    Package { name: "locales", check: "test -e /usr/share/i18n/locales/de_DE" },
    Package { name: "musl-tools", check: "musl-gcc --version" },
    Package {
        name: "util-linux",
        check: "unshare --version && taskset --version && chrt --version",
    },
];

/// The tests use the languages too.
const LINTERS: [Package; 6] = [
    Package { name: "pyflakes3", check: "pyflakes3 --version" },
    Package { name: "ruby", check: "/usr/bin/ruby -v" },
    Package { name: "php-cli", check: "/usr/bin/php -v" },
    Package { name: "perl", check: "/usr/bin/perl -MList::Util -e 0" },
    Package { name: "clang-format", check: "clang-format --version" },
    Package { name: "golang-go", check: "go tool -n pprof" },
];

/// The tests that also run in a guest: most of those that can run only there, and those that load
/// each kernel program. `cargo xtask vm` runs them all.
fn in_guest(guest: Guest) -> Vec<String> {
    let in_both = [
        "functions::a_function_of_the_kernel",
        "stacks::a_thread_that_sleeps",
        "kinds::every_kind_of_frame",
        "deadlock::the_safe_way",
        "fibers::the_c_library",
        "functions::a_small_function",
        "standby::the_threads_own",
        "languages::frames::a_blocked_thread",
        "frames::self_is_the_functions",
        "views::the_walkers_are_verified",
        "arguments::a_functions_arguments",
        "arguments::usdt_probes",
        "heap::each_event_leads",
        "pages::pages_are_followed",
        "preload::an_awkward",
        "locks::locks_are_ranked",
        "locks::the_kernels_locks",
        "sites::the_true_waker",
        "sites::only_the_slow",
        "time::a_timeline_has",
        "time::a_wait_has",
        "trace::filters_choose",
        "trace::tracepoints_and_probes",
    ];
    let own: &[&str] = match guest {
        Guest::X86 => &[
            "machine::a_cpu_may_be_offline",
            "machine::a_kernel_stack",
            "machine::a_module",
            "machine::a_kvm_guest",
            "machine::a_user_with_little",
            "machine::each_level",
            "machine::small_pages",
            "machine::hidden_addresses",
            "locked::",
            "files::a_layered",
            "functions::a_function_of_a_module",
            "fields::a_field_is_where",
            "scheduler::every_switch",
            "views::tracepoints_probes",
        ],
        Guest::Arm => &[
            "pmu::",
            "machine::signed_return",
            "machine::the_running_kernel",
            "pairs::system_calls",
            "accuracy::shares_and_the_number",
        ],
    };
    in_both.iter().chain(own).map(|&name| name.to_owned()).collect()
}

/// The tests that need an idle CPU, or that hold times to a narrow bound.
const ALONE: [&str; 16] = [
    "idle",
    "causes_no_interrupts",
    "sites::a_flask_site",
    "sites::a_rack_site",
    "programs::compilers_are_whole",
    "tracks::a_stall",
    "tracks::waits_have",
    "locks::locks_are_ranked",
    "sites::only_the_slow",
    "profile::accuracy::",
    "stat::timing::",
    "scheduler::two_",
    "scheduler::every_switch",
    "stacks::wall_time",
    "stacks::short_blocks",
    "stacks::threads_that_block",
];

/// The part of the stress run that is in a guest.
const TOP_RATE: &str = "stress::at_the_top_rate";

/// rperf's unit tests are built as for debugging.
fn cargo_test() -> Command {
    let mut command = cargo(
        "test --profile tested --locked --workspace --no-fail-fast --lib --bin xtask --test \
         end-to-end",
    );
    for setting in ["opt-level=0", "debug-assertions=true", "overflow-checks=true"] {
        for package in ["rperf", "rperf-common"] {
            command.args(["--config", &format!("profile.tested.package.{package}.{setting}")]);
        }
    }
    command
}

/// Gives what runs the tests, with some words for their runner, on what `build` gives. They get the
/// `variables` too.
pub fn prepare(
    build: fn() -> Result<PathBuf>,
    variables: Vec<(&'static str, String)>,
) -> Result<impl Fn(&[&str]) -> Result<()>> {
    let build =
        || build().and_then(|rperf| shell::run(cargo_test().arg("--no-run")).map(|()| rperf));
    let (rperf, tools) = both(build, install_all)?;
    Ok(move |words: &[&str]| {
        let mut tests = cargo_test();
        tests.env("RPERF", &rperf).envs(tools.iter().map(|(name, path)| (name, path)));
        tests.envs(variables.iter().map(|(name, value)| (name, value)));
        if !is_root() {
            // The tests load eBPF programs. Only they run as root, not the compiler.
            let sudo = "['sudo', '--preserve-env=PATH,RPERF,PROMTOOL,PYTHON_WITH_PERF,NEW_GO,NEW_PERF,NEW_PYTHON,NEW_JAVA,TSC,WASMTIME,OTLP_CLASSES,JITS,CHURN_SECONDS,PY_SPY,RBSPY,NGINX,PHP_FPM,POSTGRES,INTERPRETERS,CI']";
            tests.args(["--config", &format!("target.'cfg(unix)'.runner={sudo}")]);
        }
        shell::run(tests.arg("--").args(words))
    })
}

pub fn stress(filter: Option<&str>) -> Result<()> {
    let name = format!("stress::{}", filter.unwrap_or_default());
    let on_host = prepare(shell::build_rperf, Vec::new())?(&[
        "--ignored",
        "--nocapture",
        "--test-threads=1",
        &name,
    ]);
    if TOP_RATE.contains(filter.unwrap_or_default()) {
        vm::run(&[vm::prepare(Guest::X86, &[TOP_RATE.to_owned()])?])?;
    }
    on_host
}

pub fn run(filter: Option<&str>) -> Result<()> {
    if let Some(filter) = filter {
        return prepare(shell::build_for_tests, Vec::new())?(&[filter]);
    }
    let test = prepare(shell::build_for_tests, Vec::new())?;
    let prepare_guests = |is_foreign: bool| {
        let guests = Guest::ALL.into_iter().filter(|it| it.is_foreign() == is_foreign);
        guests.map(|guest| vm::prepare(guest, &in_guest(guest))).collect::<Result<Vec<_>>>()
    };
    // The tests take turns and so leave a core free, which the rest may have until they want it.
    let rest = || {
        shell::run(Command::new("chrt").args(["--idle", "--pid", "0", &gettid().to_string()]))?;
        // This guest's programs are built first, since any other build keeps the folder locked.
        let own = prepare_guests(false)?;
        // The other architecture takes longest, so it has a thread to itself.
        both(|| vm::run(&prepare_guests(true)?), || vm::run(&own).and(check()))
    };
    both(rest, || test(&ALONE.map(|name| ["--skip", name]).concat()))?;
    test(&ALONE)
}

/// Gives the variables that tell the tests where some tools are.
fn install_all() -> Result<Vec<(&'static str, PathBuf)>> {
    // The guests' compilers also give the libraries whose tables are checked.
    let mut packages = [PACKAGES, &LINTERS, install::PROFILED].concat();
    packages.extend(Guest::ALL.into_iter().flat_map(Guest::packages));
    install::packages(&packages)?;
    install_linters()?;
    install::rust_sources()?;
    let tools = [
        ("PYTHON_WITH_PERF", install::python_with_perf()?),
        ("NEW_GO", install::new_go()?),
        ("NEW_PERF", install::new_perf()?),
        ("NEW_PYTHON", install::new_python()?),
        ("NEW_JAVA", install::new_java()?),
        ("TSC", Some(install::tsc_in_javascript()?)),
        ("WASMTIME", Some(install::wasmtime()?)),
        ("OTLP_CLASSES", Some(install::otlp_classes()?)),
        ("PY_SPY", install::peer("py-spy")?),
        ("RBSPY", install::peer("rbspy")?),
        ("PROMTOOL", Some(install::server("prometheus", "usr/bin/promtool", "--version")?)),
        ("NGINX", Some(install::server("nginx", "usr/sbin/nginx", "-v")?)),
        (
            "POSTGRES",
            Some(install::server("postgresql-15", "usr/lib/postgresql/15/bin/postgres", "-V")?),
        ),
        ("PHP_FPM", Some(install::server("php8.2-fpm", "usr/sbin/php-fpm8.2", "-v")?)),
    ];
    Ok(tools.into_iter().filter_map(|(name, path)| Some((name, path?))).collect())
}

fn install_linters() -> Result<()> {
    install::packages(&LINTERS)?;
    install::node_packages()?;
    install::component("fmt", "rustfmt")?;
    install::component("clippy", "clippy")
}

pub fn check() -> Result<()> {
    layout::check()?;
    install_linters()?;
    shell::run(&mut cargo("fmt --all --check"))?;
    shell::run(Command::new("npm").args(["run", "--silent", "check"]).current_dir(root()))?;
    // The tests compile the C and C++ workloads with warnings denied.
    let mut workloads = files_below(&root().join("tests/workloads"))?;
    workloads.extend(files_below(&root().join("xtask/workloads"))?);
    workloads.push(root().join("rperf/build/print_events.c"));
    check_preloaded_library()?;
    for workload in workloads {
        if workload.extension() == Some("rs".as_ref()) {
            shell::run(Command::new("rustfmt").args(["--edition=2024", "--check"]).arg(&workload))?;
            let lint = [
                "--edition=2024",
                "--emit=metadata",
                "-Dwarnings",
                "-Dclippy::pedantic",
                "--out-dir",
            ];
            shell::run(Command::new("clippy-driver").args(lint).arg(target_dir()).arg(workload))?;
        } else if workload.extension() == Some("go".as_ref()) {
            let changes = shell::read(Command::new("gofmt").arg("-d").arg(&workload))?;
            ensure!(changes.is_empty(), "{changes}");
            shell::run(Command::new("go").arg("vet").arg(workload))?;
        } else if let Some([linter, flag]) = script_linter(&workload) {
            shell::read(Command::new(linter).arg(flag).arg(workload))?;
        } else if !workload.ends_with("Makefile") && workload.extension() != Some("cjs".as_ref()) {
            shell::run(Command::new("clang-format").args(["--dry-run", "--Werror"]).arg(workload))?;
        }
    }
    shell::run(&mut cargo(
        "clippy --profile tested --locked --workspace --all-targets --all-features -- -Dwarnings",
    ))?;
    ebpf::ensure_current()?;
    ebpf::check()
}

/// Its build allows warnings, since a user's compiler may know more of them.
fn check_preloaded_library() -> Result<()> {
    let files = files_below(&root().join("rperf/preload"))?;
    shell::run(Command::new("clang-format").args(["--dry-run", "--Werror"]).args(&files))?;
    let sources = files.iter().filter(|it| it.extension() == Some("c".as_ref()));
    shell::run(
        Command::new("gcc")
            .args(["-fsyntax-only", "-fno-builtin", "-Wall", "-Wextra", "-Werror"])
            .args(sources),
    )
}

fn script_linter(workload: &Path) -> Option<[&'static str; 2]> {
    Some(match workload.extension()?.to_str()? {
        "py" => ["pyflakes3", "--"],
        "rb" | "ru" => ["/usr/bin/ruby", "-wc"],
        "php" => ["/usr/bin/php", "-l"],
        "pl" => ["/usr/bin/perl", "-c"],
        _ => return None,
    })
}
