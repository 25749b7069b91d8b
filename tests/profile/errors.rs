//! Each mistake and each lack gets one message with the way out, before anything is run.

use crate::harness::{Finished, Lab};

#[track_caller]
fn assert_refused(lab: &Lab, run: Finished, status: i32, cause: &str, way_out: &str) {
    let run = run.exits_with(status).says(cause).says(way_out);
    assert_eq!(run.stderr.matches("error:").count(), 1, "{}", run.stderr);
    assert!(run.stderr.lines().count() <= 6 && run.stdout.is_empty(), "{run:?}");
    assert!(!lab.path("ran").exists() && !lab.path("rperf.data").exists(), "{:?}", lab.files());
}

#[test]
fn mistakes_in_the_flags() {
    let lab = Lab::new();
    for (flags, status, cause, way_out) in [
        ("-p 4194304", 1, "no such process", "`ps -eL`"),
        ("-t 4194304", 1, "no such thread", "`ps -eL`"),
        ("-p nginx", 2, "`nginx` is not a list of process ids", "pgrep -d,"),
        ("-p ''", 2, "not a list of process ids", "pgrep -d,"),
        ("-C 99999", 1, "CPU 99999: it is not online", "that are online: 0"),
        ("-C 0-4000000000", 1, "it is not online", "that are online: 0"),
        ("-C one", 2, "not a list of CPUs", "-C 0,2-3"),
        ("-G no-such-cgroup", 1, "cannot measure cgroup `no-such-cgroup`", "hint:"),
        ("-G /tmp", 1, "cannot measure cgroup `/tmp`", "hint:"),
        ("-e cpu-clok", 2, "there is no event", "did you mean `cpu-clock`?"),
        ("-e runq", 2, "there is no event", "`rperf hist runq`"),
        ("-e zzz", 2, "there is no event", "rperf list"),
        ("-e cpu-clock:x", 2, "`x` is not a modifier", "`:u`"),
        ("-e duration_time", 2, "counted, but not sampled", "`rperf stat`"),
        (
            "-e cs,cs:u,cs:k,faults,faults:u,faults:k,migrations,cpu-clock,task-clock",
            2,
            "at most 8",
            "`rperf stat`",
        ),
        ("-F 0", 2, "--freq", "such as 999"),
        ("-c 0", 2, "--count", "at least 1"),
        ("-F 99 -c 1000000", 2, "cannot be used with", "--help"),
        ("--slice 10ms", 2, "--slice", "at least 50ms"),
        ("--call-graph lbr", 2, "branch records", "`auto`"),
        ("--call-graph dwraf", 2, "--call-graph", "`dwarf`"),
        ("--call-graph dwarf,big", 2, "--call-graph", "such as 8192"),
        ("--tree", 2, "--pid", "--help"),
        ("-a 0", 2, "above zero", "Ctrl-C"),
        ("-a 99999999999999999999999", 2, "at most a year", "Ctrl-C"),
        ("-a 1 2", 2, "both read as durations", "give one"),
        ("-o missing/out.json", 1, "cannot write missing/out.json", "folder"),
        ("-o .", 1, "cannot write .: is a directory", "name of a file"),
        ("-o new/", 1, "cannot write new/", "name of a file"),
        ("-o /proc/out.txt", 1, "cannot write /proc/out.txt", "folder"),
    ] {
        assert_refused(
            &lab,
            lab.run(&format!("rperf profile {flags} touch ran")),
            status,
            cause,
            way_out,
        );
    }
}

#[test]
fn a_second_pid_is_not_taken_for_a_duration() {
    let lab = Lab::new();
    lab.build("spin");
    let [mut first, mut second] = [(); 2].map(|()| lab.start("./spin 1000"));
    let (first, second) = (first.announcement(), second.announcement());
    let run = lab.run(&format!("rperf profile -p {first} {second}"));
    assert_refused(&lab, run, 2, "could be a duration", &format!("`-p {first},{second}`"));
    // As one word, the same list is plain.
    assert!(lab.profile(&format!("-p '{first} {second}' 0.2")).has("hot_loop"));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn an_event_that_the_machine_lacks() {
    let lab = Lab::new();
    // No processor has them all, and perf tells which this one lacks.
    let events =
        ["instructions", "bus-cycles", "stalled-cycles-backend", "stalled-cycles-frontend"];
    let is_lacking = |event: &&str| {
        lab.run(&format!("perf stat -e {event} true")).stderr.contains("not supported")
    };
    let run = lab.run(&format!(
        "rperf profile -e {} touch ran",
        events.into_iter().find(is_lacking).unwrap()
    ));
    assert_refused(&lab, run, 1, "no counter", "-e cpu-clock");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs setpriv")]
fn a_root_without_its_capabilities() {
    let lab = Lab::new();
    let run = lab.run("setpriv --bounding-set -bpf,-perfmon,-sys_admin rperf profile -a touch ran");
    assert_refused(&lab, run, 1, "CAP_PERFMON", "privileged container");
}
