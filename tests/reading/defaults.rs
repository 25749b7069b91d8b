//! What is read when no file is named.

use crate::harness::Lab;

#[test]
fn a_pipe_comes_before_the_files_unless_it_is_empty_or_nobodys_output() {
    let lab = Lab::new();
    lab.run("echo 'on_disk 1' > rperf.data").succeeds();
    let report = "rperf report --format json";
    let piped = lab.run(&format!("echo 'piped 1' | {report}")).succeeds();
    assert!(piped.report().has("piped"));
    assert!(lab.run(&format!("true | {report}")).succeeds().report().has("on_disk"));

    // The writer says nothing until rperf has told that it waits.
    let mut late = lab.start(&format!("sh -c '(read go; echo late 1) | {report}'"));
    late.await_stderr("note: waiting for the pipe on standard input; `-i FILE` reads a file");
    late.send_line();
    assert!(late.finish().succeeds().report().has("late"));

    // The test holds this pipe open, as `sshd` does.
    let mut held = lab.start(&format!("sh -c '{report}; echo done >&2'"));
    held.await_stderr("done");
    assert!(held.finish().says("silent pipe").report().has("on_disk"));
}

#[test]
fn diff_takes_perfs_two_files_if_rperfs_are_missing() {
    let lab = Lab::new();
    lab.run("echo 'a 1000' > perf.data.old; echo 'a 3001' > perf.data").succeeds();
    lab.run("rperf diff --fail-above 50").exits_with(1).says("a grew");
    lab.run("cp perf.data rperf.data; cp perf.data rperf.data.old; rperf diff --fail-above 50")
        .succeeds();
}
