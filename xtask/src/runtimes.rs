//! Runs the tests of the languages' frames on every version that conda-forge has.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::install::from_conda;
use crate::shell::{build_for_tests, run as run_command, target_dir};
use crate::{test, vm};

/// Each version's name, and what conda-forge is asked for if that differs.
const VERSIONS: &[(&str, &str)] = &[
    ("python=3.9", ""),
    ("python=3.10", ""),
    ("python=3.11", ""),
    ("python=3.12", ""),
    ("python=3.13", ""),
    ("python=3.13t", "python=3.13.*=*_cp313t"),
    ("python=3.14", ""),
    ("python=3.14t", "python=3.14.*=*_cp314t"),
    ("python=3.15", ""),
    ("ruby=3.1", ""),
    ("ruby=3.2", ""),
    ("ruby=3.3", ""),
    ("ruby=3.4", ""),
    ("ruby=4.0", ""),
    ("php=8.0", ""),
    ("php=8.1", ""),
    ("php=8.5", ""),
    ("perl=5.32", ""),
    ("perl=5.44", ""),
    ("java=11", "openjdk=11"),
    ("java=17", "openjdk=17"),
    ("java=21", "openjdk=21"),
    ("java=25", "openjdk=25"),
    ("node=20", "nodejs=20"),
    ("node=22", "nodejs=22"),
    ("node=24", "nodejs=24"),
];

const PHP_JIT: &str = "-dopcache.enable_cli=1 -dopcache.jit=tracing -dopcache.jit_buffer_size=32M";

/// The versions that also run with these flags.
const FLAGS: [(&str, &str); 5] = [
    ("ruby=3.3", "--yjit"),
    ("ruby=3.4", "--yjit"),
    ("ruby=4.0", "--yjit"),
    ("php=8.5", "-dopcache.enable_cli=1"),
    ("php=8.5", PHP_JIT),
];

/// Distributions strip their Ruby, which then has no symbol for its loop.
const STRIPPED: [&str; 2] = ["ruby=3.3", "ruby=4.0"];

/// Runs the versions whose names start with one of the `filters`, or else all.
pub fn run(filters: &[String]) -> Result<()> {
    let is_chosen =
        |name: &str| filters.is_empty() || filters.iter().any(|it| name.starts_with(it));
    let mut commands = Vec::new();
    for &(name, package) in VERSIONS.iter().filter(|(name, _)| is_chosen(name)) {
        let folder = target_dir().join("tools/runtimes").join(name.replace('=', "-"));
        let program = folder.join("bin").join(name.split('=').next().unwrap_or(name));
        if !program.exists() {
            eprintln!("xtask: installing {name} from conda-forge into {}", folder.display());
            run_command(from_conda(&folder).arg(if package.is_empty() { name } else { package }))?;
            if STRIPPED.contains(&name) {
                // A copy, since the file may be a hard link into conda's cache.
                let library = folder.join("lib/libruby.so").canonicalize()?;
                run_command(
                    Command::new("strip").arg("-o").arg(folder.join("stripped")).arg(&library),
                )?;
                std::fs::rename(folder.join("stripped"), library)?;
            }
        }
        let flags = FLAGS.iter().filter(|(own, _)| *own == name).map(|(_, flags)| *flags);
        commands
            .extend([""].into_iter().chain(flags).map(|it| format!("{} {it}", program.display())));
    }
    let is_jit = |command: &String| ["/java ", "/node "].iter().any(|it| command.contains(it));
    let (jits, interpreters): (Vec<_>, Vec<_>) = commands.into_iter().partition(is_jit);
    let tests = [("languages::frames::", &interpreters), (vm::JIT_TESTS, &jits)];
    let tests: Vec<&str> = tests.iter().filter(|(_, own)| !own.is_empty()).map(|it| it.0).collect();
    ensure!(!tests.is_empty(), "no version starts with that name");
    let variables = vec![
        ("INTERPRETERS", interpreters.join("\n")),
        ("JITS", jits.join("\n")),
        ("CHURN_SECONDS", "60".into()),
    ];
    test::prepare(build_for_tests, variables)?(
        &[&tests[..], &["--skip", "one_profile_of_the_machine"]].concat(),
    )
}
