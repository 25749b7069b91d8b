//! The interpreters that these tests run.

use std::env;

use crate::harness::{Folded, Lab, Report, Running};

pub const PYTHON: &str = "/usr/bin/python3";
pub const WORK: &str = "$WORKLOADS/scripts/work";

const DEBIANS: [&str; 4] = [PYTHON, "/usr/bin/ruby", "/usr/bin/php", "/usr/bin/perl"];

#[derive(Debug)]
pub struct Interpreter {
    /// With its flags.
    pub command: String,
    /// As JSON has it.
    pub language: &'static str,
    extension: &'static str,
}

/// Debian's and the newest Python, unless `cargo xtask runtimes` lists others. A guest has only Python.
pub fn all() -> Vec<Interpreter> {
    let commands = match env::var("INTERPRETERS") {
        _ if cfg!(feature = "guest") => vec![PYTHON.to_owned()],
        Ok(listed) => listed.lines().map(str::to_owned).collect(),
        Err(_) => {
            let newest = env::var("NEW_PYTHON").ok();
            assert!(newest.is_some() || env::var_os("CI").is_none(), "NEW_PYTHON is not set");
            DEBIANS.map(str::to_owned).into_iter().chain(newest).collect()
        }
    };
    commands.into_iter().map(Interpreter::new).collect()
}

impl Interpreter {
    pub fn new(command: String) -> Self {
        let program = command.split(' ').next().unwrap().rsplit('/').next().unwrap();
        let all = [
            ("python", "py"),
            ("ruby", "rb"),
            ("php", "php"),
            ("perl", "pl"),
            ("java", ""),
            ("node", "cjs"),
        ];
        let (language, extension) =
            all.into_iter().find(|(it, _)| program.starts_with(it)).unwrap();
        let language = if language == "node" { "javascript" } else { language };
        Self { command, language, extension }
    }

    /// The command line of one of the workloads.
    pub fn line(&self, mode: &str, seconds: f64) -> String {
        let work = if cfg!(feature = "guest") { "/workloads/work" } else { WORK };
        let work = if self.language == "java" {
            "Work".to_owned()
        } else {
            format!("{work}.{}", self.extension)
        };
        format!("{} {work} {mode} {seconds}", self.command)
    }

    /// Starts a workload, and waits until it has written that it is ready to the file `told`.
    pub fn start(&self, lab: &Lab, mode: &str) -> Running {
        lab.run("rm -f told").succeeds();
        let running = lab.start(&format!("{} > told", self.line(mode, 100.0)));
        let is_alive = format!("grep -q 'State:.[RSD]' /proc/{}/status", running.pid());
        lab.run(&format!("until grep -qs ready told; do {is_alive} || exit; sleep 0.02; done"))
            .succeeds();
        running
    }

    /// Whether its JIT leaves code that no table describes, which ends the native frames.
    pub fn has_jit(&self) -> bool {
        self.command.contains("jit")
    }
}

/// A function's name without its class or package.
pub fn bare(name: &str) -> &str {
    name.rsplit(['.', '#', ':']).next().unwrap()
}

/// The stacks that run through a function of that bare name.
pub fn through(folded: &Folded, name: &str) -> Folded {
    folded.filter(|frames| frames.iter().any(|frame| is_function(frame, name)))
}

/// A block of a Ruby method is not the method.
pub fn is_function(frame: &str, name: &str) -> bool {
    bare(frame) == name && !frame.contains(' ')
}

/// The share of the samples in a language's code that have its frames.
pub fn coverage(report: &Report) -> f64 {
    let missing: u64 = report.missing_frames.values().sum();
    report.runtime_frames as f64 / (report.runtime_frames + missing) as f64
}
