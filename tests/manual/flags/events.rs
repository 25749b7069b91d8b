//! What belongs to one `-e`: its filters and its terms.

use serde_json::Value;

use crate::harness::Lab;

const ENTER: &str = "syscalls:sys_enter_read";
const EXIT: &str = "syscalls:sys_exit_read";

#[test]
fn a_profiles_filter_belongs_to_the_event_before_it() {
    let lab = Lab::new();
    lab.build("reads");
    let samples = |flags: &str, events: [&str; 2]| {
        let report = lab.profile(&format!("{flags} ./reads 5"));
        events.map(|name| report.of_event(name).samples)
    };
    let both = format!(
        "-e {ENTER} --filter 'fd == 99' --filter 'count > 1' -e {EXIT} --filter 'ret == -EBADF'"
    );
    assert_eq!(samples(&both, [ENTER, EXIT]), [10, 5]);
    let first = format!(
        "--filter 'comm == reads' -e {ENTER} --filter 'fd == 98' -e {EXIT} --filter 'ret == 1'"
    );
    assert_eq!(samples(&first, [ENTER, EXIT]), [5, 5]);
    assert_eq!(
        lab.profile(&format!("--filter 'comm == x' -e {ENTER} -e {EXIT} ./reads")).samples,
        0
    );
    for (flags, words) in [
        (format!("-e {ENTER} -e cpu-clock --filter 'fd == 1'"), "before it has none"),
        (format!("-e {ENTER} --filter 'fd == 1' -e {ENTER} --filter 'fd == 2'"), "in two `-e`"),
        (
            format!("-e 'syscalls:sys_enter_get*' -e {ENTER} --filter 'fd == 1'"),
            "different filters",
        ),
    ] {
        lab.run(&format!("rperf record {flags} true")).exits_with(2).says(words);
    }
}

#[test]
fn a_traces_filter_belongs_to_the_event_before_it() {
    let lab = Lab::new();
    lab.build("reads");
    let lines = |flags: &str, names: [&str; 2]| {
        let run = lab.run(&format!("rperf trace --format json {flags} ./reads 5")).succeeds();
        let all: Vec<Value> =
            run.stdout.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        names.map(|name| all.iter().filter(|line| line["name"] == name).count())
    };
    let points = format!("-e {ENTER} --filter 'fd == 99' -e {EXIT} --filter 'ret == -EBADF'");
    assert_eq!(lines(&points, [ENTER, EXIT]), [15, 5]);
    let calls = "-e read --filter 'fd == 98' -e exit_group --filter 'args[0] == 0'";
    assert_eq!(lines(calls, ["read", "exit_group"]), [5, 1]);
    let mixed = format!("-e exit_group -e {ENTER} --filter 'fd == 98'");
    assert_eq!(lines(&mixed, [ENTER, "exit_group"]), [5, 1]);
    lab.run("rperf trace -e read --filter 'fd == 1' -e read true")
        .exits_with(2)
        .says("in two `-e`");
}

#[test]
fn an_events_terms_limit_its_stacks() {
    let lab = Lab::new();
    lab.build("faults");
    let folded = |flags: &str| {
        lab.run(&format!("rperf profile --format folded -c 1 {flags} ./faults")).succeeds().stdout
    };
    // The loader's faults differ from run to run, and so do the functions that are inlined there.
    let touching = |flags: &str| {
        let folded = folded(flags);
        folded.lines().find(|line| line.contains("touch_pages")).unwrap().matches(';').count()
    };
    assert_eq!(touching("-e page-faults/call-graph=no/u"), 1);
    assert_eq!(touching("-e page-faults:u --call-graph none"), 1);
    let limited = touching("-e page-faults/max-stack=2/u");
    assert_eq!(limited, touching("-e page-faults:u --call-graph auto,2"));
    assert!(limited < touching("-e page-faults:u"));
    let deepest = |flags: &str| folded(flags).lines().map(|line| line.matches(';').count()).max();
    assert!(deepest(&format!("-e {EXIT}/max-stack=2/")) < deepest(&format!("-e {EXIT}")));
    lab.run("rperf record -e cs/call-graph=no/,faults true").exits_with(2).says("`--call-graph");
}

#[test]
fn a_frequency_leaves_a_tracepoints_count_exact() {
    let lab = Lab::new();
    let line =
        format!("rperf profile --format json -F 99 -e {ENTER} --filter 'fd == 99' ./reads 5");
    let run = lab.build("reads").run(&line).succeeds().says("`-F` changes nothing");
    assert_eq!(run.report().samples, 15);
}

#[test]
fn perfs_habits_that_cannot_work_get_the_nearest_thing() {
    let lab = Lab::new();
    for (line, words) in [
        ("script report flamegraph", "report -o out.html"),
        ("script record flamegraph", "report -o out.html"),
        ("trace record true", "no `trace record`"),
        ("record -d true", "no data addresses"),
    ] {
        lab.run(&format!("rperf {line}")).exits_with(2).says(words);
    }
    lab.run("rperf record -o perf.data true").succeeds().says("perf cannot read");
}
