//! The runtimes whose frames lie on the native stack.

mod frames;
mod names;
mod programs;

use std::env;

use super::interpreter::{Interpreter, coverage};
use crate::harness::{Lab, Report};

/// The machine's, unless `cargo xtask runtimes` lists others. Java's classes are compiled into the lab.
fn all(lab: &Lab) -> Vec<Interpreter> {
    let listed = env::var("JITS").unwrap_or_else(|_| "java\nnode".to_owned());
    if cfg!(feature = "guest") {
        lab.run("cp /workloads/*.class .").succeeds();
    } else {
        lab.run("javac --release 11 -Xlint:all -Werror -d . $WORKLOADS/scripts/Work.java")
            .succeeds();
    }
    listed.lines().map(|it| Interpreter::new(it.to_owned())).collect()
}

/// The same runtime, with more flags for Java or for Node.
fn with(runtime: &Interpreter, java: &str, node: &str) -> Interpreter {
    Interpreter::new(format!(
        "{} {}",
        runtime.command,
        if runtime.language == "java" { java } else { node }
    ))
}

/// A tool of the runtime's own.
fn beside(runtime: &Interpreter, tool: &str) -> String {
    format!("{}{tool}", runtime.command.split(' ').next().unwrap().strip_suffix("java").unwrap())
}

#[track_caller]
fn assert_whole_and_named(report: &Report, runtime: &Interpreter) {
    let (whole, missing) = (report.whole_stacks.unwrap(), &report.missing_frames);
    assert!(report.runtime_frames > 500, "{runtime:?}: {}", report.runtime_frames);
    assert!(whole >= 0.99 && coverage(report) >= 0.99, "{runtime:?}: {whole} whole, {missing:?}");
}
