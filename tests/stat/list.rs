//! `rperf list` shows what can be counted.

use serde_json::Value;

use super::sysfs;
use crate::harness::Lab;

fn names(lab: &Lab, line: &str) -> Vec<String> {
    let text = lab.run(line).succeeds().stdout;
    text.lines().map(|line| line.split(" [").next().unwrap().trim().to_owned()).collect()
}

#[test]
fn all_that_it_lists_can_be_counted_and_all_that_it_hides_cannot() {
    let lab = Lab::new();
    let all = lab.run("rperf list --all --json hw sw cache pmu").succeeds().stdout;
    let mut all: Vec<Value> = serde_json::from_str(&all).unwrap();
    // A vendor has hundreds.
    let mut of_vendor = 0..;
    all.retain(|it| it["EventType"] != "Vendor event" || of_vendor.next().unwrap() % 50 == 0);
    let listed = names(&lab, "rperf list hw sw cache pmu");
    assert!(
        all.iter().any(|it| it["Available"] == false)
            && listed.contains(&"context-switches OR cs".to_owned())
    );
    for entry in all {
        let name = entry["EventName"].as_str().unwrap();
        let counts = lab
            .stat(&format!("-e {name} true"))
            .column("counter-value")
            .iter()
            .any(|value| value != "<not supported>");
        assert_eq!(
            listed.iter().any(|line| line.split(' ').next() == Some(name)),
            counts,
            "{name}"
        );
        assert_eq!(entry["Available"], counts);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn software_events_and_tracepoints_are_perfs() {
    let lab = Lab::new();
    for wanted in ["sw", "'sched:*'"] {
        let [ours, theirs] = ["rperf", "perf"].map(|tool| {
            // perf mounts tracefs.
            let mut names = names(&lab, &format!("unshare --mount {tool} list {wanted}"));
            names.retain(|name| !name.is_empty());
            names.sort();
            names
        });
        assert!(ours.len() > 10);
        assert_eq!(ours, theirs);
    }
}

#[test]
fn a_kind_a_glob_or_a_word_chooses() {
    let lab = Lab::new();
    assert_eq!(names(&lab, "rperf list tool"), ["duration_time", "user_time", "system_time"]);
    assert_eq!(names(&lab, "rperf list 'm??or-f*'"), ["major-faults", "minor-faults"]);
    assert_eq!(names(&lab, "rperf list ENTER_GETPPID"), ["syscalls:sys_enter_getppid"]);
    assert_eq!(names(&lab, "rperf list --all cache").len(), 32);
    assert!(
        names(&lab, "rperf list")
            .iter()
            .filter(|name| ["rNNN", "sched:sched_switch", "task-clock"].contains(&name.as_str()))
            .count()
            == 3
    );
    assert_eq!(lab.run("rperf list --raw-dump migrations").stdout, "cpu-migrations migrations\n");
    lab.run("rperf list no-such-thing").succeeds().says("no event matches");
}

#[test]
fn details_give_encodings_fields_and_meanings() {
    let lab = Lab::new();
    let tree = sysfs::make(&lab, "intel");
    let text = lab
        .run(&format!(
            "{tree} rperf list --all --details LLC-load-misses energy-pkg sched:sched_switch raw"
        ))
        .succeeds()
        .stdout;
    for wanted in [
        "type=3,config=0x10002",
        "missed the last-level cache",
        "Each vendor maps",
        "power/event=0x02/",
        "e-10 Joules",
        "pid_t prev_pid",
        "umask (config:8-15)",
    ] {
        assert!(text.contains(wanted), "no `{wanted}` in:\n{text}");
    }
}

#[test]
fn without_privilege_it_says_that_tracepoints_are_left_out() {
    let lab = Lab::new();
    let run = lab.run_as_nobody("./rperf list").succeeds().says("tracepoints are left out");
    assert!(run.stdout.contains("duration_time") && !run.stdout.contains("sched:"));
}
