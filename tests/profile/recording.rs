//! Go's pprof reads the recording.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::{Lab, assert_near};

/// Each function's own weight, from `go tool pprof -top`.
fn top(lab: &Lab, flags: &str) -> BTreeMap<String, u64> {
    let run = lab
        .run(&format!("go tool pprof -top -noinlines -nodefraction=0 -unit=ns {flags} rperf.data"))
        .succeeds();
    assert_eq!(run.stderr, "");
    let rows = run.stdout.lines().skip_while(|line| !line.contains("flat%")).skip(1);
    let row = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        (fields[5..].join(" "), fields[0].trim_end_matches("ns").parse().unwrap())
    };
    rows.map(row).filter(|(_, weight)| *weight > 0).collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs pprof")]
fn pprof_agrees_with_the_report_on_every_row() {
    let lab = Lab::new();
    lab.build("shares").compile("g++", "overloads.cpp", "-o overloads").compile(
        "gcc",
        "spin.c",
        "-s -o stripped",
    );
    let line =
        "./shares 0.5; ./overloads; ./stripped 0.1; dd if=/dev/urandom of=/dev/null bs=1M count=20";
    let report = lab.profile(&format!("sh -c '{line}'"));
    lab.run("rm shares overloads stripped").succeeds();
    let mut expected = BTreeMap::new();
    for row in report.rows.iter().filter(|row| row.self_weight > 0) {
        *expected.entry(row.symbol.clone()).or_default() += row.self_weight;
    }
    assert!(expected.contains_key("sixty"));
    assert_eq!(top(&lab, ""), expected);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs pprof")]
fn samples_carry_their_labels_and_frames_their_build_id_and_line() {
    let lab = Lab::new();
    let run = lab.build("spin").run("rperf profile taskset -c 0 ./spin 0.2").succeeds();
    let pid = run.stdout.lines().next().unwrap();
    let id = lab.run("readelf -n spin | sed -n 's/.*Build ID: //p'").succeeds().stdout;
    let raw = lab.run("go tool pprof -raw rperf.data").succeeds().stdout;
    let (pid, tid, mapping) =
        (format!("pid:[{pid} id]"), format!("tid:[{pid} id]"), format!("/spin {}", id.trim()));
    for wanted in
        [&pid, &tid, &mapping, "comm:[spin]", "cpu:[0 id]", "slice:[0 nanoseconds]", "spin.c:16"]
    {
        assert!(raw.contains(wanted), "no `{wanted}` in:\n{raw}");
    }
    assert!(!raw.contains("0xffff"), "a kernel address is in:\n{raw}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs pprof")]
fn slices_tell_when_the_samples_were_taken() {
    let lab = Lab::new();
    lab.build("shares");
    let starts = |function: &str| {
        let raw = lab
            .run(&format!("go tool pprof -raw -focus='^{function}$' rperf.data"))
            .succeeds()
            .stdout;
        let labels = raw.split("slice:[").skip(1);
        labels
            .map(|rest| rest.split(' ').next().unwrap().parse().unwrap())
            .collect::<BTreeSet<u64>>()
    };
    for (flag, length) in [("", 1e9), ("--slice 50ms", 5e7)] {
        let report = lab.profile(&format!("{flag} ./shares 2.5"));
        let (first, last) = (starts("sixty"), starts("ten"));
        assert!(first.last() < last.first());
        let slices = report.duration_ns as f64 / length;
        assert_near("slices", starts("main").len() as f64, slices, slices * 0.3 + 1.0);
    }
}
