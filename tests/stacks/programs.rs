//! Whole programs, as distributions ship them.

use crate::harness::programs::{self, Program, whole_share};
use crate::harness::{Finished, Folded, Lab, assert_near};

#[track_caller]
fn assert_whole(lab: &Lab, program: &Program) -> Finished {
    lab.run(program.setup).succeeds();
    let run =
        lab.run(&format!("rperf profile -v --native -o out.folded -- {}", program.line)).succeeds();
    let folded = lab.read("out.folded");
    let share = whole_share(&folded);
    assert!(
        share >= program.whole,
        "{}: {share} with {:#?}",
        program.name,
        Folded::parse(&folded).truncated()
    );
    assert_near("the header's share", run.percent_before("% whole"), 100.0 * share, 0.5);
    run
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn deep_stacks_and_short_processes_are_whole() {
    let lab = Lab::new();
    assert_whole(&lab, &programs::DEEP);
    assert_whole(&lab, &programs::BRIEF);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs g++")]
fn a_compile_is_whole_and_unwound_in_the_kernel() {
    let lab = Lab::new();
    let run = assert_whole(&lab, &programs::COMPILE);
    assert!(run.kernel_share() >= 0.9, "{}", run.stderr);
    assert_eq!(run.stderr.matches("/cc1plus (").count(), 1, "{}", run.stderr);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs those programs")]
fn interpreters_and_tools_are_whole() {
    let lab = Lab::new();
    for program in [programs::PYTHON, programs::PERL, programs::XZ, programs::GIT, programs::RUSTC]
    {
        assert_whole(&lab, &program);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs node and java")]
fn runtimes_with_a_jit_are_whole() {
    let lab = Lab::new();
    for (program, function) in [(programs::NODE, ";fib"), (programs::JAVA, ".JdepsTask.run")] {
        assert_whole(&lab, &program);
        assert!(lab.read("out.folded").contains(function), "{} never ran {function}", program.name);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs node")]
fn a_running_program_is_soon_unwound_in_the_kernel() {
    let lab = Lab::new();
    let node = lab.start(&format!("{} 1000", programs::NODE.line));
    let run = lab.run(&format!("rperf profile -v --format json -p {} 5s", node.pid())).succeeds();
    assert!(run.kernel_share() >= 0.9, "{}", run.stderr);
    assert!(run.report().whole_stacks.unwrap() >= programs::NODE.whole);
}

#[test]
fn the_kernel_unwinds_65536_call_paths() {
    let lab = Lab::new();
    let run = lab.build("paths").run("rperf profile -v --format json ./paths 2").succeeds();
    assert!(run.kernel_share() >= 0.9, "{}", run.stderr);
    assert!(run.report().whole_stacks.unwrap() >= 0.99);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs rustc")]
fn a_burst_of_page_faults_is_whole() {
    let lab = Lab::new();
    let report = lab.profile(&format!("-e page-faults -- {}", programs::RUSTC.line));
    assert!(report.whole_stacks > Some(0.99), "{:?} of {}", report.truncated, report.samples);
}
