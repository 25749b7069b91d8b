//! `rperf cargo`, which is also `cargo rperf`.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::{ArgGroup, CommandFactory};
use serde::Deserialize;

use crate::base::error::{Context, Error, Result};

const EXAMPLES: &str = "\
Examples:
  cargo rperf -- input.txt                    the package's binary, with its arguments
  cargo rperf --root --wall -o out.html       with sudo, and flags of `rperf profile`
  cargo rperf --bench parse -- long_lines     one benchmark";

/// Parts the flags of `rperf profile` from the program's arguments, once both follow a `--`.
const ARGUMENTS: &str = "--";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("what"))]
#[command(override_usage = "cargo rperf [OPTIONS] [FLAGS OF rperf profile] [-- ARGUMENTS]")]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    /// Profile this binary [default: the package's only or default one]
    #[arg(long, value_name = "NAME", group = "what")]
    bin: Option<String>,

    /// Profile this example
    #[arg(long, value_name = "NAME", group = "what")]
    example: Option<String>,

    /// Profile this integration test
    #[arg(long, value_name = "NAME", group = "what")]
    test: Option<String>,

    /// Profile this benchmark
    #[arg(long, value_name = "NAME", group = "what")]
    bench: Option<String>,

    /// Profile the unit tests, of the target NAME if there are several
    #[arg(long, value_name = "NAME", group = "what", num_args = 0..=1, default_missing_value = "")]
    unit_test: Option<String>,

    /// The package of the workspace
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,

    /// Build with this profile [default: release, or bench for a benchmark]
    #[arg(long, value_name = "NAME", conflicts_with = "dev")]
    profile: Option<String>,

    /// Build with the dev profile
    #[arg(long)]
    dev: bool,

    #[arg(short, long, hide = true, conflicts_with_all = ["dev", "profile"])]
    release: bool,

    /// The features to turn on
    #[arg(long, value_name = "LIST")]
    features: Vec<String>,

    /// Turn on all features
    #[arg(long)]
    all_features: bool,

    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,

    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    /// The package's Cargo.toml
    #[arg(long, value_name = "FILE")]
    manifest_path: Option<String>,

    /// Profile through sudo. The build stays yours
    #[arg(long)]
    root: bool,

    #[arg(last = true, hide = true)]
    rest: Vec<OsString>,
}

/// What cargo prints of a target that it has built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    target: Target,
    profile: BuildProfile,
    executable: PathBuf,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct BuildProfile {
    test: bool,
}

/// Makes `cargo-rperf rperf ...` into `rperf cargo ...`, and moves the words that are not this
/// command's own behind a `--`. Any other command line stays as it is.
pub fn arranged<Cli: CommandFactory>(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.first().is_some_and(|name| Path::new(name).ends_with("cargo-rperf")) {
        let end = if words.get(1).is_some_and(|word| word == "rperf") { 2 } else { 1 };
        words.splice(..end, ["rperf".into(), "cargo".into()]);
    }
    if words.get(1).is_none_or(|word| word != "cargo") {
        return words;
    }
    let mut cli = Cli::command();
    cli.build();
    let own = cli.find_subcommand("cargo").expect("it is one of the commands");
    let (mut given, mut rest) = (words.split_off(2).into_iter().peekable(), Vec::new());
    while let Some(word) = given.next_if(|word| word != ARGUMENTS) {
        let text = word.to_string_lossy().into_owned();
        let name = text.split('=').next().unwrap_or_default();
        let flag = own.get_arguments().find(|flag| {
            flag.get_long().is_some_and(|long| name.strip_prefix("--") == Some(long))
                || flag.get_short().is_some_and(|short| name == format!("-{short}"))
        });
        let Some(flag) = flag else {
            rest.push(word);
            continue;
        };
        words.push(word);
        let wants_value = flag.get_action().takes_values() && name == text;
        words.extend(
            given.next_if(|next| wants_value && !next.as_encoded_bytes().starts_with(b"-")),
        );
    }
    words.into_iter().chain(["--".into()]).chain(rest).chain(given).collect()
}

pub fn run(args: &Args) -> Result<u8> {
    let built = args.build()?;
    let (flags, arguments) = match args.rest.iter().position(|word| word == ARGUMENTS) {
        Some(at) => (&args.rest[..at], &args.rest[at + 1..]),
        None => (&args.rest[..], &[][..]),
    };
    let folder = built.manifest_path.parent().unwrap_or(Path::new("."));
    let rperf = env::current_exe().cannot("find rperf's own file")?;
    let mut command = Command::new(&rperf);
    if args.root && !nix::unistd::geteuid().is_root() {
        command = Command::new("sudo");
        command.arg("--preserve-env").arg(&rperf);
    }
    command.env("CARGO_MANIFEST_DIR", folder).arg("profile").args(flags).arg("--");
    // cargo runs tests in their package's folder, but the results belong here.
    if args.is_of_tests() && env::current_dir().is_ok_and(|here| here != folder) {
        command.args(["env", "-C"]).arg(folder);
    }
    command.arg(&built.executable);
    let cause = command.args(arguments).args(args.bench.as_ref().map(|_| "--bench")).exec();
    Err(Error::new(format!("cannot run {}: {cause}", command.get_program().display()))
        .hint("without `--root`, rperf profiles with your own rights"))
}

impl Args {
    fn is_of_tests(&self) -> bool {
        self.test.is_some() || self.bench.is_some() || self.unit_test.is_some()
    }

    fn build(&self) -> Result<Artifact> {
        let usual = if self.dev {
            "dev"
        } else if self.bench.is_some() {
            "bench"
        } else {
            "release"
        };
        let profile = self.profile.as_deref().unwrap_or(usual);
        let is_test = self.is_of_tests();
        let mut cargo = self.cargo(if is_test { "test" } else { "build" });
        cargo.args(["--message-format", "json-render-diagnostics", "--profile", profile]);
        cargo.args(is_test.then_some("--no-run")).args(self.unit_test.as_ref().map(|_| "--tests"));
        let valued = [
            ("--bin", &self.bin),
            ("--example", &self.example),
            ("--test", &self.test),
            ("--bench", &self.bench),
            ("--package", &self.package),
            ("--target", &self.target),
        ];
        cargo.args(
            valued
                .into_iter()
                .filter_map(|(flag, value)| Some(format!("{flag}={}", value.as_ref()?))),
        );
        cargo.args(self.features.iter().map(|list| format!("--features={list}")));
        cargo.args(self.all_features.then_some("--all-features"));
        cargo.args(self.no_default_features.then_some("--no-default-features"));
        // With only line tables, inlined functions would lack the names of their modules.
        for (key, value) in [("DEBUG", "limited"), ("STRIP", "none")] {
            let name = format!("CARGO_PROFILE_{}_{key}", profile.to_uppercase().replace('-', "_"));
            let is_set = env::var_os(&name).is_some() || profile == "dev" && key == "DEBUG";
            cargo.envs((!is_set).then_some((name, value)));
        }
        let messages = output_of(&mut cargo)?;
        let built = messages
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok());
        self.choose(built.filter(|it| self.is_wanted(it)).collect())
    }

    /// A test needs its package's binaries, so cargo builds those too.
    fn is_wanted(&self, Artifact { target, profile, .. }: &Artifact) -> bool {
        let is = |kind: &str| target.kind.iter().any(|own| own == kind);
        match &self.unit_test {
            Some(name) => {
                let is_named =
                    name.is_empty() || name.replace('-', "_") == target.name.replace('-', "_");
                profile.test && is_named && !["test", "bench", "example"].into_iter().any(is)
            }
            None if self.test.is_some() => is("test"),
            None if self.bench.is_some() => is("bench"),
            None => is("bin") || is("example"),
        }
    }

    fn choose(&self, mut built: Vec<Artifact>) -> Result<Artifact> {
        if built.len() > 1 && self.unit_test.is_none() {
            let defaults = self.default_binaries()?;
            if built.iter().any(|it| defaults.contains(&it.target.name)) {
                built.retain(|it| defaults.contains(&it.target.name));
            }
        }
        // A library and a binary of one name have their tests in the library, as a rule.
        built.sort_by_key(|it| (it.target.name.replace('-', "_"), it.target.kind == ["bin"]));
        built.dedup_by_key(|it| (it.target.name.replace('-', "_"), it.manifest_path.clone()));
        let names =
            built.iter().map(|it| it.target.name.as_str()).collect::<Vec<&str>>().join(", ");
        let flag = if self.unit_test.is_some() { "--unit-test" } else { "--bin" };
        match (built.pop(), built.is_empty()) {
            (Some(only), true) => Ok(only),
            (Some(_), false) => {
                Err(Error::usage(format!("there are several programs to profile: {names}"))
                    .hint(format!("choose one with `{flag} NAME`, or a package with `-p`")))
            }
            (None, _) => Err(Error::usage("cargo has built no such program to profile").hint(
                "choose one with `--bin`, `--example`, `--test`, `--bench` or `--unit-test`",
            )),
        }
    }

    /// The `default-run` of each package of the workspace.
    fn default_binaries(&self) -> Result<Vec<String>> {
        let metadata =
            output_of(self.cargo("metadata").args(["--no-deps", "--format-version", "1"]))?;
        let metadata: serde_json::Value = serde_json::from_slice(&metadata).unwrap_or_default();
        let packages = metadata["packages"].as_array().into_iter().flatten();
        Ok(packages
            .filter_map(|package| Some(package["default_run"].as_str()?.to_owned()))
            .collect())
    }

    fn cargo(&self, command: &str) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo
            .arg(command)
            .args(self.manifest_path.iter().map(|path| format!("--manifest-path={path}")));
        cargo
    }
}

fn output_of(cargo: &mut Command) -> Result<Vec<u8>> {
    let output = cargo.stderr(Stdio::inherit()).output().map_err(|cause| {
        Error::new(format!("cannot run cargo: {cause}"))
            .hint("run `cargo rperf` as yourself; `--root` then profiles through sudo")
    })?;
    if !output.status.success() {
        return Err(Error::new("cargo has failed").hint("its messages are above"));
    }
    Ok(output.stdout)
}
